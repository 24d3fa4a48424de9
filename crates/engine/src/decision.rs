//! What the engine answers: a size, why, and the numbers behind it.

use std::mem::{Discriminant, discriminant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Advice, Capacity, Lessons, Notice, Overload, Policy, Strain, Units};

/// The outcome of one evaluation. Holding still is a decision too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// When it was made.
    pub time: Timestamp,
    /// The policy that was asked for.
    pub policy: Policy,
    /// The index of the profile that ran.
    pub profile: Option<usize>,
    /// That profile's bounds, in sizes that exist.
    pub capacity: Option<Capacity>,
    /// The units in force.
    pub from: Units,
    /// The units to have. The same as `from` for a hold.
    pub to: Units,
    /// Why the setting wanted what it did.
    pub reason: Reason,
    /// What kept the setting from having its way, if anything.
    pub limit: Option<Limit>,
    /// What each rule of the profile saw, in the profile's order.
    pub readings: Vec<Reading>,
    /// What the forecast advised. Under `ForecastOnly` nothing came of it.
    pub forecast: Option<Advice>,
    /// Why there is no forecast, although one was asked for.
    pub fallback: Option<Fallback>,
    /// The overload that the newest metrics show, under any policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overload: Option<Overload>,
    /// What people should be told. Each is given once, if [`Lessons::adopt`] is called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<Notice>,
    /// The lessons to keep from now on, if they have changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learned: Option<Box<Lessons>>,
}

/// What one rule saw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reading {
    /// The rule has direction `None`, so it is not read.
    Inert,
    /// The forecast took the place of this rule on CPU.
    Replaced,
    /// The window held no sample.
    Missing,
    /// The window's value.
    Value {
        /// The number that was compared with the threshold.
        value: f64,
        /// Whether samples taken on other units were restated.
        restated: bool,
        /// Whether the condition held.
        fires: bool,
        /// When the rule's cooldown ends, if it is still running.
        cooling_until: Option<Timestamp>,
    },
}

/// Why a setting wants the size that it does. A `rule` is an index into the profile's rules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reason {
    /// An earlier change has not finished.
    Resizing {
        /// The size that is on its way.
        to: Units,
    },
    /// Someone pinned the size.
    Pinned,
    /// The setting is not enabled.
    Disabled,
    /// No profile applies at this time.
    NoProfile,
    /// The units were below the profile's minimum.
    BelowMinimum,
    /// The units were above the profile's maximum.
    AboveMaximum,
    /// The units were not a size that the target can have.
    NotASize,
    /// The profile's minimum is its maximum.
    FixedSize,
    /// A rule has no data: rise to the default, and never scale in.
    MetricsMissing {
        /// The first rule with no data.
        rule: usize,
    },
    /// A scale-out rule fired.
    ScaleOut {
        /// The rule that asked for the most.
        rule: usize,
    },
    /// Every scale-in rule fired.
    ScaleIn {
        /// The rule that asked for the smallest cut.
        rule: usize,
    },
    /// A scale-out rule fired at the maximum.
    AtMaximum {
        /// That rule.
        rule: usize,
    },
    /// Every scale-in rule fired at the minimum, or at the least that they ask for.
    AtMinimum {
        /// One of those rules.
        rule: usize,
    },
    /// A rule fired, but the last change is too recent.
    CoolingDown {
        /// That rule.
        rule: usize,
        /// When it may act.
        until: Timestamp,
    },
    /// A scale-in is wanted, but not every scale-in rule fired.
    ScaleInVetoed {
        /// A rule that did not.
        rule: usize,
    },
    /// No rule fired.
    Steady,
    /// The forecast chose the size: see [`Decision::forecast`].
    Forecast,
    /// The namespace is overloaded: see [`Decision::overload`]. It grows if it may, and is not
    /// scaled in.
    Overloaded,
    /// A step that was tried against throttling did not lessen it, and is taken back.
    StepDidNotHelp,
}

/// What cut short or stopped the change that the setting wanted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Limit {
    /// At the wanted size a scale-out rule would fire at once.
    Flapping {
        /// The size that was wanted.
        wanted: Units,
        /// The scale-out rule.
        rule: usize,
        /// What its value would be at that size.
        projected: f64,
    },
    /// Scaling in that direction is paused.
    Paused {
        /// The size that was wanted.
        wanted: Units,
    },
    /// The namespace has too many entities for the wanted size.
    Floor {
        /// The size that was wanted.
        wanted: Units,
    },
    /// A recent load would have overloaded the wanted size.
    RecentLoad {
        /// The size that was wanted.
        wanted: Units,
        /// When that load was last seen.
        seen: Timestamp,
    },
    /// The memory that is not cache would not fit the wanted size.
    WorkingMemory {
        /// The size that was wanted.
        wanted: Units,
        /// The percentage of its memory that it would take.
        projected: f64,
    },
    /// Memory is nearly full, and nobody knows how much of it is cache.
    FullMemory {
        /// The size that was wanted.
        wanted: Units,
        /// The percentage in use.
        used: f64,
    },
    /// Memory ran out on the wanted size or a larger one, and the stored messages have not fallen.
    MemoryRanOut {
        /// The size that was wanted.
        wanted: Units,
        /// The size on which it ran out.
        on: Units,
    },
    /// The option of single steps forbids skipping a size.
    SingleStep {
        /// The size that was wanted.
        wanted: Units,
    },
}

impl Limit {
    /// The size that the setting wanted.
    pub fn wanted(self) -> Units {
        let (Self::Flapping { wanted, .. }
        | Self::Paused { wanted }
        | Self::Floor { wanted }
        | Self::RecentLoad { wanted, .. }
        | Self::WorkingMemory { wanted, .. }
        | Self::FullMemory { wanted, .. }
        | Self::MemoryRanOut { wanted, .. }
        | Self::SingleStep { wanted }) = self;
        wanted
    }
}

/// What the flapping guard did to a scale-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flapping {
    /// It was refused: Azure's `Flapping` event.
    Blocked,
    /// It was made smaller: Azure's `FlappingOccurred` event.
    Shortened,
}

/// Why the rules decided in place of a forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fallback {
    /// There is too little history to learn from.
    HistoryTooShort,
    /// Recent samples are missing.
    MetricsMissing,
    /// The target is not a Service Bus namespace.
    NotServiceBus,
}

/// A decision with its measurements left out: equal keys mean that there is nothing new to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    profile: Option<usize>,
    sizes: (Units, Units),
    reason: (Discriminant<Reason>, Option<usize>),
    limit: Option<Discriminant<Limit>>,
    advised: Option<Units>,
    fallback: Option<Fallback>,
    metrics_missing: bool,
    strain: Option<Strain>,
}

impl Reason {
    /// The index of the rule that this reason rests on.
    pub fn rule(self) -> Option<usize> {
        match self {
            Self::MetricsMissing { rule }
            | Self::ScaleOut { rule }
            | Self::ScaleIn { rule }
            | Self::AtMaximum { rule }
            | Self::AtMinimum { rule }
            | Self::CoolingDown { rule, .. }
            | Self::ScaleInVetoed { rule } => Some(rule),
            _ => None,
        }
    }
}

impl Decision {
    /// Whether the target should be resized.
    pub fn is_change(&self) -> bool {
        self.from != self.to
    }

    /// Whether the rules' cooldowns count from its change. A scale-in that no rule asked for must
    /// not hold back a scale-out that Azure would have made.
    pub fn starts_cooldown(&self) -> bool {
        self.to > self.from || !matches!(self.reason, Reason::Forecast | Reason::StepDidNotHelp)
    }

    /// Whether any rule had no data.
    pub fn metrics_missing(&self) -> bool {
        self.readings.contains(&Reading::Missing)
    }

    /// Whether the flapping guard blocked or shortened a scale-in.
    pub fn flapping(&self) -> Option<Flapping> {
        let outcome = if self.is_change() { Flapping::Shortened } else { Flapping::Blocked };
        matches!(self.limit, Some(Limit::Flapping { .. })).then_some(outcome)
    }

    /// What to compare with the last decision's, to keep only new reasons for holding.
    pub fn key(&self) -> Key {
        Key {
            profile: self.profile,
            sizes: (self.from, self.to),
            reason: (discriminant(&self.reason), self.reason.rule()),
            limit: self.limit.as_ref().map(discriminant),
            advised: self.forecast.map(|advice| advice.units),
            fallback: self.fallback,
            metrics_missing: self.metrics_missing(),
            strain: self.overload.map(|overload| overload.strain),
        }
    }
}

/// A size and the reason for it, on its way to being a decision.
#[derive(Clone, Copy)]
pub(crate) struct Wish {
    pub(crate) units: Units,
    pub(crate) reason: Reason,
    pub(crate) limit: Option<Limit>,
}

impl Wish {
    pub(crate) fn new(units: Units, reason: Reason) -> Self {
        Self { units, reason, limit: None }
    }
}
