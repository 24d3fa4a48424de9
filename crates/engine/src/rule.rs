//! A rule: a condition on a metric, and the change that it asks for.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::{Ladder, Units};

/// The name of a namespace's CPU metric, in percent of its units.
pub const CPU: &str = "NamespaceCpuUsage";

/// The name of a namespace's memory metric, in percent of its units.
pub const MEMORY: &str = "NamespaceMemoryUsage";

/// A `metricTrigger` with its `scaleAction`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// When the rule fires.
    pub trigger: Trigger,
    /// What it then asks for.
    pub action: Action,
}

/// Which series a rule reads. Rules with equal metrics can share one query.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metric {
    /// The `metricName`, compared without regard to case.
    pub name: String,
    /// The `metricResourceUri` if it is another resource than the target; `None` for the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The `metricNamespace` of another resource's metric, without which a custom one is not found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Conditions that must all hold for a series to count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dimensions: Vec<Dimension>,
}

impl Metric {
    /// A metric of the target itself, over all dimensions.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), resource: None, namespace: None, dimensions: Vec::new() }
    }

    /// Whether this is the target's own CPU.
    pub fn is_cpu(&self) -> bool {
        self.is_own(CPU)
    }

    /// Whether this is the target's own memory.
    pub fn is_memory(&self) -> bool {
        self.is_own(MEMORY)
    }

    fn is_own(&self, name: &str) -> bool {
        self.resource.is_none() && (self.name == name || self.name.eq_ignore_ascii_case(name))
    }

    /// Whether a series counts, given a way to look up its value for a dimension's name.
    pub fn selects<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.dimensions.iter().all(|dimension| dimension.matches(value_of(&dimension.name)))
    }
}

/// A condition on one dimension of a metric, such as `EntityName`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dimension {
    /// The `DimensionName`.
    pub name: String,
    /// Whether the values are wanted or left out.
    pub operator: DimensionOperator,
    /// The `Values`, compared without regard to case.
    pub values: Vec<String>,
}

impl Dimension {
    /// Whether a series with this value, or with none for the dimension, meets the condition.
    pub fn matches(&self, value: Option<&str>) -> bool {
        let listed = value.is_some_and(|value| {
            self.values.iter().any(|listed| listed.eq_ignore_ascii_case(value))
        });
        listed == (self.operator == DimensionOperator::Equals)
    }
}

/// A `metricTrigger`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trigger {
    /// The series that is read.
    pub metric: Metric,
    /// The `timeGrain`.
    pub grain: SignedDuration,
    /// Reduces the samples of one grain to a number.
    pub statistic: Statistic,
    /// The `timeWindow`.
    pub window: SignedDuration,
    /// The `timeAggregation`, which reduces the grains of the window to a number.
    pub aggregation: Aggregation,
    /// Compares that number with the threshold.
    pub operator: Operator,
    /// The `threshold`.
    pub threshold: f64,
    /// Whether the number is first divided by the current capacity.
    pub divide_per_instance: bool,
}

impl Trigger {
    /// Whether the condition holds for the window's value.
    pub fn fires(&self, value: f64) -> bool {
        // A mean of decimal samples that is exactly the threshold can be off in its last bits.
        let equal = (value - self.threshold).abs() <= 1e-12 * self.threshold.abs();
        match self.operator {
            Operator::Equals => equal,
            Operator::NotEquals => !equal,
            Operator::GreaterThan => !equal && value > self.threshold,
            Operator::GreaterThanOrEqual => equal || value > self.threshold,
            Operator::LessThan => !equal && value < self.threshold,
            Operator::LessThanOrEqual => equal || value < self.threshold,
        }
    }
}

/// A `scaleAction`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    /// Out, in or neither.
    pub direction: Direction,
    /// The `type`, which says what `value` means.
    pub kind: ScaleType,
    /// A count or a percentage.
    pub value: u32,
    /// How long after the last change, in either direction, this rule may act again.
    pub cooldown: SignedDuration,
}

impl Action {
    /// The capacity that the action's arithmetic gives, which may not be a size that exists.
    ///
    /// Azure does not document how a percentage is rounded: here up going out and down going in,
    /// to at least one. An exact count on the wrong side of `current` changes nothing.
    pub fn asks_for(self, current: Units, ladder: Ladder) -> Units {
        let share = u64::from(current.0) * u64::from(self.value);
        let step = |step: u64| u32::try_from(step).unwrap_or(u32::MAX).max(1);
        Units(match (self.direction, self.kind) {
            (Direction::None, _) => current.0,
            (Direction::Increase, kind) => match kind {
                ScaleType::ChangeCount => current.0.saturating_add(self.value),
                ScaleType::PercentChangeCount => {
                    current.0.saturating_add(step(share.div_ceil(100)))
                }
                ScaleType::ExactCount => self.value.max(current.0),
                ScaleType::ServiceAllowedNextValue => ladder.above(current).0,
            },
            (Direction::Decrease, kind) => match kind {
                ScaleType::ChangeCount => current.0.saturating_sub(self.value),
                ScaleType::PercentChangeCount => current.0.saturating_sub(step(share / 100)),
                ScaleType::ExactCount => self.value.min(current.0),
                ScaleType::ServiceAllowedNextValue => ladder.below(current).0,
            },
        })
    }

    /// The size that the action leads to: what it asks for, rounded up to one that exists. A
    /// decrease that rounding would undo takes the next size down.
    pub fn result(self, current: Units, ladder: Ladder) -> Units {
        let asked = self.asks_for(current, ladder);
        let rounded = ladder.round_up(asked);
        if asked < current && rounded >= current { ladder.below(current) } else { rounded }
    }
}

azure_enum! {
    /// How the samples of one grain become a number.
    Statistic {
        /// Their mean.
        Average,
        /// The lowest.
        Min,
        /// The highest.
        Max,
        /// Their sum.
        Sum,
        /// How many there are.
        Count,
    }
}

azure_enum! {
    /// How the grains of a window become a number. Grains with no data are skipped.
    Aggregation {
        /// Their plain mean.
        Average,
        /// The lowest.
        Minimum,
        /// The highest.
        Maximum,
        /// Their sum.
        Total,
        /// How many there are.
        Count,
        /// The newest.
        Last,
    }
}

azure_enum! {
    /// How a value is compared with a threshold.
    Operator {
        /// `==`
        Equals,
        /// `!=`
        NotEquals,
        /// `>`
        GreaterThan,
        /// `>=`
        GreaterThanOrEqual,
        /// `<`
        LessThan,
        /// `<=`
        LessThanOrEqual,
    }
}

azure_enum! {
    /// How a dimension's value is compared with a list.
    DimensionOperator {
        /// It is one of them.
        Equals,
        /// It is none of them.
        NotEquals,
    }
}

azure_enum! {
    /// Which way a rule scales.
    Direction {
        /// Neither way: the rule does nothing.
        None,
        /// Out.
        Increase,
        /// In.
        Decrease,
    }
}

azure_enum! {
    /// What an action's value means.
    ScaleType {
        /// Add or remove that many.
        ChangeCount,
        /// Add or remove that percentage.
        PercentChangeCount,
        /// Go to that many.
        ExactCount,
        /// Go to the next size that exists, whatever the value.
        ServiceAllowedNextValue,
    }
}
