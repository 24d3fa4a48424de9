//! What a decision is told beside the setting and the metrics.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{ForecastOptions, Ladder, Lessons, Policy, Sampling, Units};

/// What is true of the target now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    /// The units in force.
    pub units: Units,
    /// The sizes that the target can have.
    pub ladder: Ladder,
    /// When the last change by autoscale took effect. `None` if no cooldown can be running.
    pub last_change: Option<Timestamp>,
    /// The size that is on its way, while a change has not finished.
    pub resizing: Option<Units>,
    /// The least size whose quota holds the namespace's entities. It stops a scale-in, even one to
    /// the maximum, and never causes a scale-out.
    pub floor: Option<Units>,
    /// The directions in which nothing may move, bounds included.
    pub pause: Pause,
    /// A size to go to and keep, whatever the setting says.
    pub pinned: Option<Units>,
    /// What earlier decisions and resizes have shown about it.
    pub lessons: Lessons,
}

impl State {
    /// A target at rest, with nothing holding it back.
    pub fn new(units: Units, ladder: Ladder) -> Self {
        Self {
            units,
            ladder,
            last_change: None,
            resizing: None,
            floor: None,
            pause: Pause::default(),
            pinned: None,
            lessons: Lessons::default(),
        }
    }
}

/// Which directions are paused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    /// No scale-in.
    pub scale_in: bool,
    /// No scale-out.
    pub scale_out: bool,
}

/// How a setting is run for one target.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The policy. [`Setting::policy`] gives the one that the setting asks for.
    pub policy: Policy,
    /// How the target's metrics are measured.
    pub sampling: Sampling,
    /// What a forecast needs to know beyond the samples.
    pub forecast: ForecastOptions,
    /// Whether a guard or a forecast must go one size at a time, as Microsoft's guide advises.
    pub single_steps: bool,
}

impl Options {
    /// Options with the forecast's defaults.
    pub fn new(policy: Policy, sampling: Sampling) -> Self {
        Self { policy, sampling, forecast: ForecastOptions::default(), single_steps: false }
    }

    /// Whether the guards and the corrections for Service Bus apply.
    pub fn is_guarded(&self, ladder: Ladder) -> bool {
        self.policy != Policy::Azure && ladder != Ladder::Any
    }
}
