//! What a reconciler asks for, and what it is told.

use std::collections::HashMap;

use autobus_arm::ResourceId;
use autobus_azure::{Failure, Observation, Receipt, Sizes};
use autobus_engine::{self as engine, Lessons, Metric, Point, Rule, Sampling, Signal, Units};
use jiff::{SignedDuration, Timestamp};

use crate::model::{Entry, Load, Method, State};

/// When to evaluate again, if sooner than the next regular time.
pub(crate) type Wake = Option<Timestamp>;

/// The next thing to do. Each but the last is answered by the [`Fact`] that it names.
pub(super) enum Action<'a> {
    /// Look for an enabled setting of Azure's own: [`Fact::Rival`]. An `urgent` look is given up
    /// after a few seconds.
    FindRival { fresh: bool, urgent: bool },
    /// Read the size, which unless `fresh` may be a minute old: [`Fact::Seen`].
    Observe { fresh: bool },
    /// [`Fact::Measured`].
    Measure(MetricsWanted<'a>),
    /// Find the least size whose quota holds the queues and topics: [`Fact::Floor`].
    CountEntities { fresh: bool },
    /// Wait until a resize could leave at once: [`Fact::Turn`].
    AwaitTurn,
    /// Ask for an absolute size, so that asking twice is harmless: [`Fact::Answer`].
    Resize(Units, Method),
    /// Find what the last resize changed beside the capacity: [`Fact::SideEffects`].
    CompareProperties,
    /// [`Fact::Saved`].
    Save(Saving<'a>),
    /// Go back to watching, with this entry in history, unless the target has been edited after
    /// `revision`: [`Fact::Saved`].
    GiveWay { rival: ResourceId, entry: Box<Entry>, revision: i64 },
    /// The evaluation is over.
    Wait(Wake),
}

impl Action<'_> {
    /// Whether it can be dropped half-way with no doubt left about what has happened.
    pub(super) fn only_reads(&self) -> bool {
        !matches!(self, Self::Resize(..) | Self::Save(_) | Self::GiveWay { .. })
    }
}

/// The outcome of an [`Action`].
pub(super) enum Fact {
    /// It is time to evaluate. Whatever was half done is forgotten.
    Woken,
    Rival(Result<Option<ResourceId>, Failure>),
    Seen(Result<Observation, Failure>),
    Measured(Readings),
    Floor(Result<Units, Failure>),
    Turn(Result<(), Failure>),
    Answer(Result<Receipt, Failure>),
    SideEffects(Result<Vec<String>, Failure>),
    /// False if the save was refused or failed, or if its outcome is unknown.
    Saved(bool),
}

/// A state and the events that led to it, to be stored all or nothing.
#[derive(Clone, Copy)]
pub(crate) struct Saving<'a> {
    pub(crate) state: &'a State,
    pub(crate) entries: &'a [Entry],
    /// It must be refused if the target has been edited after this revision.
    pub(crate) unless_edited_after: Option<i64>,
}

/// What a decision needs to be measured.
pub(crate) struct MetricsWanted<'a> {
    pub(crate) rules: &'a [Rule],
    /// The time that the guards count in: a minute, or a shorter grain.
    pub(crate) beat_secs: i64,
    pub(crate) now: Timestamp,
    pub(crate) sizes: &'a Sizes,
    /// The second from which a forecast wants each minute's load.
    pub(crate) minutes_from: Option<i64>,
}

/// One metric that rules read, with the longest window and the finest grain on it.
pub(crate) struct MetricWindow<'a> {
    pub(crate) metric: &'a Metric,
    pub(crate) window_secs: i64,
    pub(crate) grain_secs: i64,
}

impl MetricsWanted<'_> {
    /// How far back the guards read each [`Signal`].
    pub(crate) fn signal_secs(&self) -> i64 {
        self.beat_secs * Lessons::HOUR as i64
    }

    /// Each metric that the rules read, once.
    pub(crate) fn windows(&self) -> Vec<MetricWindow<'_>> {
        let mut windows: Vec<MetricWindow<'_>> = Vec::new();
        for Rule { trigger, .. } in self.rules {
            let metric = &trigger.metric;
            let (window_secs, grain_secs) = (trigger.window.as_secs(), trigger.grain.as_secs());
            match windows.iter_mut().find(|known| known.metric == metric) {
                Some(known) => {
                    known.window_secs = known.window_secs.max(window_secs);
                    known.grain_secs = known.grain_secs.min(grain_secs);
                }
                None => windows.push(MetricWindow { metric, window_secs, grain_secs }),
            }
        }
        windows
    }
}

/// The answer to [`MetricsWanted`].
pub(crate) struct Readings {
    pub(crate) sampling: Sampling,
    /// How long a resize of this namespace is expected to take.
    pub(crate) delay: SignedDuration,
    /// A metric that could not be read is left out.
    pub(crate) points: HashMap<Metric, Vec<Point>>,
    /// What the guards read, by [`Signal`]. One that could not be read is empty.
    pub(crate) signals: Box<[Vec<Point>; Signal::ALL.len()]>,
    /// Whole minutes for the forecast, oldest first.
    pub(crate) minutes: Vec<engine::Load>,
    pub(crate) load: Option<Load>,
    pub(crate) failure: Option<Failure>,
}

impl Readings {
    pub(crate) fn new(sampling: Sampling, delay: SignedDuration) -> Self {
        Self {
            sampling,
            delay,
            points: HashMap::new(),
            signals: Default::default(),
            minutes: Vec::new(),
            load: None,
            failure: None,
        }
    }
}
