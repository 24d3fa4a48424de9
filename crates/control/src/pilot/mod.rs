//! Flies one target: look, measure, decide, write it down, and only then act.
//!
//! A pilot touches nothing but a [`Namespace`] and a [`Ledger`], so the fault simulation runs the
//! code that ships. A step may be cut short at any `await`, which is no different from a crash:
//! the next one starts by looking at the namespace again.

mod brief;
mod decision;
mod journal;
mod operation;
#[cfg(test)]
mod simulation;
mod state;
mod world;

use std::sync::Arc;

pub(crate) use autobus_azure::{Activity, Observation, Receipt, Sizes, floor_for};
use autobus_engine::{DemandHistory, Limit, Reason, Record, Units};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::brief::Brief;
use self::journal::Doing;
pub(crate) use self::state::{Load, State};
pub(crate) use self::world::{Entry, Ledger, Namespace, Readings, Request, Wanted};
use crate::event::{Cause, Change, Happening};
use crate::orders::Manual;
use autobus_azure::{Failure, FailureKind};

/// A `Retry-After` up to this long is waited out before metrics count as missing.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(30);
/// So many tries are made after a server error, which takes about a quarter of a minute.
const METRIC_RETRIES: u32 = 3;
const SAVE_AGAIN: SignedDuration = SignedDuration::from_secs(2);

pub(crate) struct Pilot {
    brief: Arc<Brief>,
    pub(crate) state: State,
    /// Events that are not saved yet. While there are any, neither is the state.
    unsaved: Vec<Entry>,
    state_unsaved: bool,
    /// Whether the brief is new, so that the next decision is news whatever it says.
    newly_briefed: bool,
    /// Since when the namespace has been busy with somebody else's operation.
    busy_since: Option<Timestamp>,
    demand: Option<DemandHistory>,
    /// From 0 to 1, and different for each target.
    jitter: f64,
}

/// When to look again, if sooner than the next regular evaluation.
type Wake = Option<Timestamp>;

impl Pilot {
    pub(crate) fn new(brief: Arc<Brief>, state: State, jitter: f64) -> Self {
        Self {
            brief,
            state,
            unsaved: Vec::new(),
            state_unsaved: false,
            newly_briefed: false,
            busy_since: None,
            demand: None,
            jitter,
        }
    }

    pub(crate) fn brief(&self) -> &Arc<Brief> {
        &self.brief
    }

    /// Takes new orders. Whoever gave them may have mended something, so no back-off stands.
    pub(crate) fn rebrief(&mut self, brief: Arc<Brief>) {
        if brief.may_act(&self.state) && !self.brief.may_act(&self.state) {
            // A watcher tells nobody, so what is still wrong is news to them.
            self.state.metrics_missing = false;
            self.state.read_trouble = None;
        }
        self.brief = brief;
        self.newly_briefed = true;
        if let Some(trouble) = &mut self.state.resize_trouble {
            trouble.retry_at = trouble.since;
        }
    }

    /// Says that older minutes have been stored, so the forecast must read them all again.
    pub(crate) fn forget_demand(&mut self) {
        self.demand = None;
    }

    /// Evaluates once. Returns when to do so again, if that is before the next regular time.
    pub(crate) async fn step(
        &mut self,
        namespace: &mut impl Namespace,
        ledger: &mut impl Ledger,
    ) -> Wake {
        let wake = match self.evaluate(namespace, ledger).await {
            Ok(wake) => {
                self.recover(Doing::Reading, ledger.now());
                wake
            }
            Err(failure) => {
                self.state.load = Load::default();
                Some(self.suffer(Doing::Reading, failure, ledger.now()))
            }
        };
        let saved = self.unsaved.is_empty() && !self.state_unsaved || self.save(ledger, None).await;

        let now = ledger.now();
        let pin_ends = self.brief.target.orders.pin_at(now).map(|pin| pin.until);
        [wake, pin_ends, self.brief.setting.next_switch(now), (!saved).then(|| now + SAVE_AGAIN)]
            .into_iter()
            .flatten()
            .min()
    }

    async fn evaluate(
        &mut self,
        namespace: &mut impl Namespace,
        ledger: &mut impl Ledger,
    ) -> Result<Wake, Failure> {
        self.prepare(ledger.now());
        let fresh = self.newly_briefed || self.state.operation.is_some();
        let seen = self.look(namespace, ledger, fresh).await?;
        if let Some(poll) = self.poll_at(&seen, ledger.now())? {
            return Ok(Some(poll));
        }

        let readings = self.measure(namespace, ledger.now()).await;
        let mut record = self.decide(&seen, &readings, None, ledger.now());
        if let Some(failure) = readings.failure.as_ref().filter(|it| self.is_blip(it, &record)) {
            return Err(failure.clone());
        }

        // `None` unless a write is to be tried now.
        let mut readiness = None;
        if let Some(wanted) = self.wanted(&record) {
            let writing = self.brief.may_act(&self.state)
                && self.held_back_until(&wanted, ledger.now()).is_none();
            let floor = self.get_ready(namespace, &wanted, writing).await;
            record = self.decide(&seen, &readings, floor.clone().unwrap_or(None), ledger.now());
            readiness = (writing && self.wanted(&record).is_some()).then_some(floor);
        }
        if let Some(Ok(_)) = readiness {
            // What was read above may be a minute old, and ARM has no way to write conditionally.
            let latest = self.look(namespace, ledger, true).await?;
            let poll = self.poll_at(&latest, ledger.now())?;
            if poll.is_some() || latest.units != seen.units {
                return Ok(poll.or(Some(ledger.now())));
            }
        }

        let now = ledger.now();
        let wanted = self.wanted(&record).filter(|_| self.brief.may_act(&self.state));
        let cooled = match record.decision.reason {
            Reason::CoolingDown { until, .. } => Some(until),
            _ => None,
        };
        let retry_metrics = readings.failure.as_ref().map(|it| now + it.backoff(4, self.jitter));
        self.keep(record, readings.failure, wanted.is_some());
        Ok(match (wanted, readiness) {
            (Some(change), Some(Ok(_))) => self.resize(change, namespace, ledger).await?,
            (Some(change), Some(Err(failure))) => {
                Some(self.suffer(Doing::Resizing(change.to), failure, now))
            }
            (Some(change), None) => self.held_back_until(&change, now).or(Some(now)),
            (None, _) => cooled.into_iter().chain(retry_metrics).min(),
        })
    }

    /// Whether a failed query for metrics is worth another try before they count as missing, which
    /// would raise the size to the default and tell people.
    fn is_blip(&self, failure: &Failure, record: &Record) -> bool {
        let streak = self.state.read_trouble.as_ref().map_or(0, |trouble| trouble.streak) + 1;
        let is_needed = matches!(record.decision.reason, Reason::MetricsMissing { .. });
        (is_needed && self.manual().is_none() && !self.state.metrics_missing)
            && failure.kind.passes()
            && failure.backoff(streak, self.jitter) <= SHORT_WAIT
            && (streak <= METRIC_RETRIES || failure.kind == FailureKind::RateLimited)
    }

    /// Does all that may be slow about a resize, so that the last look at the namespace can be the
    /// last thing before it. For a scale-in, returns the least size that the quota allows.
    async fn get_ready(
        &self,
        namespace: &mut impl Namespace,
        change: &Change,
        writing: bool,
    ) -> Result<Option<Units>, Failure> {
        let mut floor = None;
        if change.to < change.from {
            // A namespace that its quota holds would list thousands of queues every minute.
            let last_limit = self.state.latest.as_ref().and_then(|latest| latest.decision.limit);
            let is_held = matches!(last_limit, Some(Limit::Floor { .. })) && !self.newly_briefed;
            floor = Some(namespace.floor(writing && !is_held).await?);
        }
        if writing && floor.is_none_or(|floor| floor < change.from) {
            namespace.await_turn().await?;
        }
        Ok(floor)
    }

    /// Mends what a new setting, or a clock that jumped back, has made untrue.
    fn prepare(&mut self, now: Timestamp) {
        // "Understand autoscale settings in Azure Monitor": an update clears the cooldown.
        if self.state.setting_revision != self.brief.setting_revision {
            self.state.setting_revision = self.brief.setting_revision;
            self.state.last_change = None;
        }
        self.state.last_change = self.state.last_change.map(|time| time.min(now));
        if let Some(operation) = &mut self.state.operation {
            operation.sent = operation.sent.min(now);
        }
        if let Some(trouble) = &mut self.state.resize_trouble {
            trouble.retry_at = trouble.retry_at.min(now + SignedDuration::from_hours(1));
        }
        if !self.brief.may_act(&self.state) {
            self.state.resize_trouble = None;
        }
        self.state.sizes.trim(now.as_second());
    }

    /// Looks at the namespace, and takes in what has happened to it.
    async fn look(
        &mut self,
        namespace: &mut impl Namespace,
        ledger: &impl Ledger,
        fresh: bool,
    ) -> Result<Observation, Failure> {
        // The list of settings is the slower read, so the size is read after it.
        if let Some(permission) = self.brief.target.orders.apply
            && self.brief.may_act(&self.state)
            && self.state.operation.is_none()
        {
            match namespace.rival(fresh).await {
                Ok(None) => {}
                Ok(Some(rival)) => {
                    self.state.yielded = Some((permission, rival.clone()));
                    self.alert(Happening::Yielded(rival), ledger.now());
                }
                // An outage of Azure Monitor is just when a person needs their order carried out.
                Err(failure) if failure.kind.passes() && self.is_ordered(ledger.now()) => {}
                Err(failure) => return Err(failure),
            }
        }
        let seen = namespace.observe(fresh).await?;
        self.reconcile(&seen, ledger.now());
        Ok(seen)
    }

    /// The manual scale that is still to be carried out.
    fn manual(&self) -> Option<Manual> {
        self.brief
            .target
            .orders
            .manual
            .filter(|order| Some(order.ordered) != self.state.manual_done)
    }

    /// Whether a person, and not the setting, says what the size is to be.
    fn is_ordered(&self, now: Timestamp) -> bool {
        self.manual().is_some() || self.brief.target.orders.pin_at(now).is_some()
    }

    /// The change to make: one ordered by hand, or else the one decided.
    fn wanted(&self, record: &Record) -> Option<Change> {
        let from = record.decision.from;
        let (to, cause) = match self.manual() {
            Some(order) => (order.units, Cause::Manual),
            None => (record.decision.to, Cause::Decision(Box::new(record.clone()))),
        };
        (from != to).then_some(Change { from, to, cause })
    }
}
