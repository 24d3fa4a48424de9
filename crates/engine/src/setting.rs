//! An autoscale setting in strict types: what is left of Azure's JSON once it has been understood.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::{Direction, Ladder, Rule, Schedule, Units};

/// The part of `Microsoft.Insights/autoscaleSettings` that decides capacity.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// A setting that is not enabled never scales.
    pub enabled: bool,
    /// The profiles in the order written, which breaks ties between them.
    pub profiles: Vec<Profile>,
    /// The `predictiveAutoscalePolicy`.
    pub predictive: Predictive,
}

/// Bounds and rules, and when they apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// The name as written, which the portal and `az` sometimes fill with JSON.
    pub name: String,
    /// The bounds and the default.
    pub capacity: Capacity,
    /// The rules in the order written.
    pub rules: Vec<Rule>,
    /// When the profile runs.
    pub schedule: Schedule,
}

impl Profile {
    /// The name as a person would say it.
    pub fn label(&self) -> &str {
        crate::words::profile_label(&self.name)
    }

    /// Whether it has a scale-out rule.
    pub fn scales_out(&self) -> bool {
        self.rules.iter().any(|rule| rule.action.direction == Direction::Increase)
    }

    /// The time that the guards count in: a minute, or the shortest grain if that is less, so that
    /// a rehearsal in seconds behaves alike.
    pub fn beat(&self) -> SignedDuration {
        let grains = self.rules.iter().map(|rule| rule.trigger.grain);
        grains.fold(SignedDuration::from_mins(1), Ord::min).max(SignedDuration::from_secs(1))
    }
}

/// A profile's inclusive bounds, and the size to rise to when metrics are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    /// The least the target may have.
    pub minimum: Units,
    /// The most the target may have.
    pub maximum: Units,
    /// The least the target may have while metrics are missing.
    pub default: Units,
}

impl Capacity {
    /// The same bounds in sizes that exist: minimum and default rounded up, maximum down.
    ///
    /// Azure does not document this. If no size lies between the bounds, the minimum wins.
    pub fn on(self, ladder: Ladder) -> Self {
        let minimum = ladder.round_up(self.minimum);
        let maximum = ladder.round_down(self.maximum).max(minimum);
        Self { minimum, maximum, default: ladder.round_up(self.default).clamp(minimum, maximum) }
    }
}

/// A setting's `predictiveAutoscalePolicy`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Predictive {
    /// The `scaleMode`.
    pub mode: PredictiveMode,
    /// The `scaleLookAheadTime`: the least time by which a forecast scale-out is early.
    pub look_ahead: Option<SignedDuration>,
}

azure_enum! {
    /// Whether a forecast is made, and whether it acts.
    #[derive(Default)]
    PredictiveMode {
        /// No forecast.
        #[default]
        Disabled,
        /// The rules act, and each decision records what the forecast would have done.
        ForecastOnly,
        /// The forecast acts, in the place of the scale-in rules on CPU.
        Enabled,
    }
}

/// How a setting is run. Profiles, schedules and bounds mean the same under all three.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// The rules as Azure runs them.
    Azure,
    /// The rules with guards against overload, and two corrections for Service Bus: CPU samples
    /// are restated for the units now in force, and the flapping estimate leaves memory alone.
    #[default]
    Rules,
    /// As [`Self::Rules`], with a forecast that scales out early and in the place of the scale-in
    /// rules on CPU.
    Predictive,
}

/// A name that is not a policy's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown policy `{0}`; the policies are azure, rules and predictive")]
pub struct UnknownPolicy(String);

impl Policy {
    /// Every policy, in the order in which they are compared.
    pub const ALL: [Self; 3] = [Self::Azure, Self::Rules, Self::Predictive];

    /// The name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Azure => "azure",
            Self::Rules => "rules",
            Self::Predictive => "predictive",
        }
    }
}

impl std::fmt::Display for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for Policy {
    type Err = UnknownPolicy;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|policy| policy.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| UnknownPolicy(name.to_owned()))
    }
}

impl Setting {
    /// The policy that the setting itself asks for, which applies when no other is named.
    pub fn policy(&self) -> Policy {
        match self.predictive.mode {
            PredictiveMode::Enabled => Policy::Predictive,
            PredictiveMode::Disabled | PredictiveMode::ForecastOnly => Policy::Rules,
        }
    }

    /// The rules of every profile.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.profiles.iter().flat_map(|profile| &profile.rules)
    }
}
