//! All that a pilot can touch. Local namespaces, Azure and the fault simulation stand behind it.

use std::collections::HashMap;

use autobus_arm::ResourceId;
use autobus_azure::{Observation, Receipt};
use autobus_engine::{Metric, Point, Rule, Sampling, Units};
use jiff::{SignedDuration, Timestamp};

use super::{Load, Sizes, State};
use crate::event::{Event, Happening};
use crate::notify::Letter;
use crate::{Failure, StoreError};

/// A namespace that can be looked at and resized.
pub(crate) trait Namespace {
    /// Its size and whether it is at rest. Unless `fresh`, the answer may be a minute old.
    async fn observe(&mut self, fresh: bool) -> Result<Observation, Failure>;

    /// Another autoscale setting that is enabled for it.
    async fn rival(&mut self, _fresh: bool) -> Result<Option<ResourceId>, Failure> {
        Ok(None)
    }

    /// The least size whose quota holds its queues and topics.
    async fn floor(&mut self, fresh: bool) -> Result<Units, Failure>;

    async fn measure(&mut self, request: Request<'_>) -> Readings;

    /// Waits until a resize could leave at once.
    async fn await_turn(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Asks for an absolute size, so that asking twice is harmless.
    async fn resize(&mut self, units: Units) -> Result<Receipt, Failure>;
}

/// The clock, and the place where a pilot writes things down.
pub(crate) trait Ledger {
    fn now(&self) -> Timestamp;

    /// Saves all or nothing. Answers `false` if this replica may no longer act on the target, or
    /// if it has been edited after the revision `unless_edited_after`.
    async fn save(
        &mut self,
        state: &State,
        entries: &[Entry],
        unless_edited_after: Option<i64>,
    ) -> Result<bool, StoreError>;
}

/// What a decision needs to be measured.
pub(crate) struct Request<'a> {
    pub(crate) rules: &'a [Rule],
    pub(crate) now: Timestamp,
    pub(crate) sizes: &'a Sizes,
    /// The second from which a forecast wants each minute's CPU.
    pub(crate) minutes_from: Option<i64>,
}

/// The answer to a [`Request`].
pub(crate) struct Readings {
    pub(crate) sampling: Sampling,
    /// How long a resize of this namespace is expected to take.
    pub(crate) delay: SignedDuration,
    /// A metric that could not be read is left out.
    pub(crate) points: HashMap<Metric, Vec<Point>>,
    /// CPU for whole minutes, oldest first.
    pub(crate) minutes: Vec<Point>,
    pub(crate) load: Option<Load>,
    pub(crate) failure: Option<Failure>,
}

impl Readings {
    pub(crate) fn new(sampling: Sampling, delay: SignedDuration) -> Self {
        Self {
            sampling,
            delay,
            points: HashMap::new(),
            minutes: Vec::new(),
            load: None,
            failure: None,
        }
    }
}

impl Request<'_> {
    /// Each metric that the rules read, once, with the longest window and the finest grain on it.
    pub(crate) fn metrics(&self) -> Vec<Wanted<'_>> {
        let mut wanted: Vec<Wanted<'_>> = Vec::new();
        for Rule { trigger, .. } in self.rules {
            let (window_secs, grain_secs) = (trigger.window.as_secs(), trigger.grain.as_secs());
            match wanted.iter_mut().find(|wanted| *wanted.metric == trigger.metric) {
                Some(wanted) => {
                    wanted.window_secs = wanted.window_secs.max(window_secs);
                    wanted.grain_secs = wanted.grain_secs.min(grain_secs);
                }
                None => wanted.push(Wanted { metric: &trigger.metric, window_secs, grain_secs }),
            }
        }
        wanted
    }
}

/// One metric of a [`Request`].
pub(crate) struct Wanted<'a> {
    pub(crate) metric: &'a Metric,
    pub(crate) window_secs: i64,
    pub(crate) grain_secs: i64,
}

/// An event with the notifications that it causes.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) event: Event,
    pub(crate) letters: Vec<Letter>,
}

impl Entry {
    pub(crate) fn new(id: i64, time: Timestamp, what: Happening, letters: Vec<Letter>) -> Self {
        Self { event: Event { id, time, what, deliveries: Vec::new() }, letters }
    }
}
