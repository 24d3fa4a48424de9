//! Profiles and rules that know where they stand in their setting.

use std::fmt::{self, Display};

use autobus_arm::autoscale::{Draft, DraftProfile, DraftRule};
use autobus_arm::json::Lookup;
use autobus_engine::{Aggregation, Direction, Metric, Operator, Statistic, Units, words};

/// A profile and its place. It displays as a message names it.
#[derive(Clone, Copy)]
pub(super) struct ProfileAt<'a> {
    pub(super) index: usize,
    profile: &'a DraftProfile,
}

/// A rule and its place. It displays as a message names it.
#[derive(Clone, Copy)]
pub(super) struct RuleAt<'a> {
    pub(super) profile: ProfileAt<'a>,
    index: usize,
    rule: &'a DraftRule,
}

impl<'a> ProfileAt<'a> {
    pub(super) fn new(draft: &'a Draft, index: usize) -> Self {
        Self { index, profile: &draft.profiles[index] }
    }

    pub(super) fn all(draft: &'a Draft) -> impl Iterator<Item = Self> + Clone {
        (0..draft.profiles.len()).map(|index| Self::new(draft, index))
    }

    /// What the draft holds of it, for as long as the draft lives.
    pub(super) fn draft(self) -> &'a DraftProfile {
        self.profile
    }

    pub(super) fn path(self, rest: &str) -> String {
        format!("profiles[{}].{rest}", self.index)
    }

    pub(super) fn rules(self) -> impl Iterator<Item = RuleAt<'a>> + Clone {
        self.profile.rules.iter().enumerate().map(move |(index, rule)| RuleAt {
            profile: self,
            index,
            rule,
        })
    }

    /// Whether its bounds are known to leave the rules no room.
    pub(super) fn is_fixed(self) -> bool {
        self.minimum.zip(self.maximum).is_some_and(|(minimum, maximum)| minimum >= maximum)
    }

    /// Its minimum and maximum, if they are known and in order.
    pub(super) fn bounds(self) -> Option<(Units, Units)> {
        self.minimum.zip(self.maximum).filter(|(minimum, maximum)| minimum <= maximum)
    }

    /// Its minimum and maximum, if they are known to leave the rules room.
    pub(super) fn range(self) -> Option<(Units, Units)> {
        self.minimum.zip(self.maximum).filter(|(minimum, maximum)| minimum < maximum)
    }

    /// Its name in backticks. The copy of a profile that ends a recurrence says which one it ends.
    pub(super) fn quoted(self) -> String {
        let label = words::profile_label(&self.name);
        match self.ends() {
            Some(other) => format!("`{label:.80}` (after `{other:.80}`)"),
            None => format!("`{label:.80}`"),
        }
    }

    /// The profile whose end time this one is: the `for` in `{"name":"default","for":"weekend"}`.
    pub(super) fn ends(self) -> Option<String> {
        let name = autobus_arm::json::parse(&self.name).ok()?;
        name.member("for")?.as_str().map(str::to_owned)
    }
}

impl RuleAt<'_> {
    fn path(self, rest: &str) -> String {
        self.profile.path(&format!("rules[{}].{rest}", self.index))
    }

    pub(super) fn trigger_path(self, key: &str) -> String {
        self.path(&format!("metricTrigger.{key}"))
    }

    pub(super) fn action_path(self, key: &str) -> String {
        self.path(&format!("scaleAction.{key}"))
    }

    pub(super) fn goes(self, direction: Direction) -> bool {
        self.direction == Some(direction)
    }

    pub(super) fn reads(self, is_wanted: impl FnOnce(&Metric) -> bool) -> bool {
        self.metric.as_ref().is_some_and(is_wanted)
    }

    /// Its threshold, if it scales out above it.
    pub(super) fn out_above(self) -> Option<f64> {
        let is_so = self.goes(Direction::Increase) && self.fires_high() == Some(true);
        if is_so { self.threshold } else { None }
    }

    /// Its threshold, if it scales in below it.
    pub(super) fn in_below(self) -> Option<f64> {
        let is_so = self.goes(Direction::Decrease) && self.fires_high() == Some(false);
        if is_so { self.threshold } else { None }
    }

    /// Whether it fires on high values or on low ones, if it is either.
    pub(super) fn fires_high(self) -> Option<bool> {
        match self.operator? {
            Operator::GreaterThan | Operator::GreaterThanOrEqual => Some(true),
            Operator::LessThan | Operator::LessThanOrEqual => Some(false),
            Operator::Equals | Operator::NotEquals => None,
        }
    }

    /// Whether its value is known to be on the scale of a single sample.
    pub(super) fn is_level(self) -> bool {
        self.statistic.is_some_and(|it| !matches!(it, Statistic::Sum | Statistic::Count))
            && self
                .aggregation
                .is_some_and(|it| !matches!(it, Aggregation::Total | Aggregation::Count))
    }

    pub(super) fn reads_percentage(self) -> bool {
        self.reads(|metric| {
            metric.is_cpu() || metric.is_memory() || metric.name.to_lowercase().contains("percent")
        })
    }

    /// A value of its metric: `75%`, `1,000`.
    pub(super) fn amount(self, value: f64) -> String {
        format!("{}{}", words::number(value, 2), if self.reads_percentage() { "%" } else { "" })
    }
}

impl std::ops::Deref for ProfileAt<'_> {
    type Target = DraftProfile;

    fn deref(&self) -> &DraftProfile {
        self.profile
    }
}

impl std::ops::Deref for RuleAt<'_> {
    type Target = DraftRule;

    fn deref(&self) -> &DraftRule {
        self.rule
    }
}

impl Display for ProfileAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "profile {}", self.index + 1),
            _ => write!(f, "profile {}", self.quoted()),
        }
    }
}

impl Display for RuleAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rule {} of {}", self.index + 1, self.profile)
    }
}
