//! A hostile Azure and a flaky database, which check each thing that the pilot does to them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::pending;

use autobus_arm::ResourceId;
use autobus_engine::{CPU, Ladder, Metric, Point, Sampling, Units};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::StoreError;
use crate::pilot::{
    Activity, Entry, Ledger, Namespace, Observation, Readings, Receipt, Request, State,
};
use autobus_azure::{Failure, FailureKind};

pub(super) const COOLDOWN_SECS: i64 = 300;
const LAG: SignedDuration = SignedDuration::from_mins(3);
const REFUSALS: [FailureKind; 9] = {
    use FailureKind::*;
    [Busy, RateLimited, Throttled, NoCapacity, Secondary, Locked, Forbidden, SignIn, Transient]
};

pub(super) struct World {
    pub(super) rng: Rng,
    /// The chance that any one call goes wrong.
    pub(super) fault_rate: f64,
    /// The true time, in seconds.
    pub(super) second: i64,
    /// How far the controller's clock is ahead of it.
    pub(super) skew: i64,

    pub(super) ladder: Ladder,
    pub(super) maximum: Units,
    pub(super) floor: Units,
    pub(super) units: Units,
    pub(super) update: Option<Update>,
    pub(super) last_failed: bool,
    pub(super) demand: f64,
    /// Each minute's start, and its CPU.
    pub(super) cpu: Vec<(i64, f64)>,
    pub(super) metrics_late_secs: i64,
    pub(super) rival: bool,
    pub(super) may_write: bool,

    pub(super) saved: State,
    pub(super) entries: BTreeMap<i64, Entry>,

    pub(super) had_data: bool,
    pub(super) writes: usize,
    /// When the pilot's last resize took effect, while nothing excuses ignoring the cooldown.
    pub(super) cooling_since: Option<i64>,
    /// Resizes that took effect or will, and that people must therefore hear of.
    pub(super) owed: Vec<(Units, Units)>,
}

/// An operation that is running on the namespace.
pub(super) struct Update {
    pub(super) to: Units,
    pub(super) ends: i64,
    pub(super) fails: bool,
    /// It is the pilot's, and nothing has happened that could hide its outcome.
    pub(super) traceable: bool,
}

impl World {
    pub(super) fn advance(&mut self, seconds: i64) {
        let end = self.second + seconds;
        while self.second < end {
            self.second = end.min((self.second / 60 + 1) * 60);
            if let Some(update) = self.update.take_if(|update| update.ends <= self.second) {
                self.last_failed = update.fails;
                if !update.fails {
                    self.units = update.to;
                    self.cooling_since = update.traceable.then_some(update.ends);
                }
            }
            if self.second % 60 == 0 {
                let cpu = (100.0 * self.demand / f64::from(self.units)).min(100.0);
                self.cpu.push((self.second - 60, cpu));
            }
        }
    }

    /// Something has happened after which the pilot cannot know how its last resize went.
    pub(super) fn lose_track(&mut self) {
        let unannounced = self.saved.operation.as_ref().filter(|operation| !operation.announced);
        if let Some(operation) = unannounced {
            self.owed.pop_if(|owed| *owed == (operation.change.from, operation.change.to));
        }
        self.update.iter_mut().for_each(|update| update.traceable = false);
        self.cooling_since = None;
    }

    fn faulty(&mut self) -> bool {
        self.rng.f64() < self.fault_rate
    }

    fn refusal(&mut self) -> Result<(), Failure> {
        if !self.faulty() {
            return Ok(());
        }
        let kind = REFUSALS[self.rng.usize(..REFUSALS.len())];
        let asked = SignedDuration::from_secs(self.rng.i64(1..90));
        let retry_after = (kind == FailureKind::RateLimited).then_some(asked);
        Err(Failure { retry_after, ..Failure::new(kind, "simulated") })
    }

    /// What must hold of every write, whatever becomes of it.
    fn check_write(&self, to: Units) {
        assert!(self.may_write, "a write while watching");
        assert!(!self.rival, "a write while Azure's own autoscale is on");
        assert!(self.ladder.allows(to), "{to} is not an allowed size");
        assert!(self.update.is_none(), "a resize while another operation is running");
        let stored = self.saved.operation.as_ref().map(|operation| operation.change.to);
        assert_eq!(stored, Some(to), "a resize was sent before it was stored");

        let bound_demands_it = self.units > self.maximum;
        if to < self.units {
            assert!(self.had_data || bound_demands_it, "a scale-in without data");
            assert!(to >= self.floor, "a scale-in below the entity quota");
        }
        // Rising to the default for want of metrics does not wait either.
        if let Some(since) = self.cooling_since.filter(|_| self.had_data && !bound_demands_it) {
            assert!(self.second - since >= COOLDOWN_SECS, "a resize within the cooldown");
        }
    }
}

/// The process may die at any call, and the call then never returns.
async fn maybe_die(world: &RefCell<World>) {
    let dies = {
        let mut world = world.borrow_mut();
        world.faulty() && world.rng.u8(..4) == 0
    };
    if dies {
        pending().await
    }
}

impl Namespace for &RefCell<World> {
    async fn observe(&mut self, _fresh: bool) -> Result<Observation, Failure> {
        maybe_die(self).await;
        let world = &mut *self.borrow_mut();
        world.refusal()?;
        let (activity, units) = match &world.update {
            // Azure does not say which capacity an update shows.
            Some(update) if world.rng.bool() => (Activity::Updating, update.to),
            Some(_) => (Activity::Updating, world.units),
            None if world.last_failed => (Activity::Failed, world.units),
            None => (Activity::AtRest, world.units),
        };
        Ok(Observation {
            units,
            ladder: world.ladder,
            activity,
            region: "East US".into(),
            updated: None,
        })
    }

    async fn rival(&mut self, _fresh: bool) -> Result<Option<ResourceId>, Failure> {
        let mut world = self.borrow_mut();
        world.refusal()?;
        Ok(world.rival.then(|| ResourceId::resource("s", "g", autobus_arm::SETTING_TYPE, "own")))
    }

    async fn floor(&mut self, _fresh: bool) -> Result<Units, Failure> {
        let mut world = self.borrow_mut();
        world.refusal().map(|()| world.floor)
    }

    async fn measure(&mut self, request: Request<'_>) -> Readings {
        maybe_die(self).await;
        let mut world = self.borrow_mut();
        let mut readings = Readings::new(Sampling::azure(LAG), SignedDuration::from_mins(2));
        readings.failure = world.refusal().err();

        let end = readings.sampling.horizon(request.now);
        let window = end - request.metrics()[0].window_secs..end;
        let arrived = world.cpu.iter().rev().take(200).rev().filter(|(second, _)| {
            readings.failure.is_none() && second + world.metrics_late_secs < world.second
        });
        let points: Vec<_> = arrived
            .map(|&(second, cpu)| {
                // The newest buckets read zero, and change later.
                let cpu = if world.second - second < LAG.as_secs() { 0.0 } else { cpu };
                Point::single(second, cpu, request.sizes.at(second + 30).unwrap_or_default())
            })
            .collect();
        world.had_data = points.iter().any(|point| window.contains(&point.second));
        readings.points.insert(Metric::named(CPU), points);
        readings
    }

    async fn resize(&mut self, to: Units) -> Result<Receipt, Failure> {
        self.borrow().check_write(to);
        maybe_die(self).await;
        let reply_lost = {
            let world = &mut *self.borrow_mut();
            world.refusal()?;
            world.writes += 1;
            let (ignored, fails, hangs) = (world.faulty(), world.faulty(), world.faulty());
            let takes = if hangs { world.rng.i64(1_500..3_000) } else { world.rng.i64(1..240) };
            let traceable = !(ignored || fails || hangs);
            if traceable {
                world.owed.push((world.units, to));
            }
            if !ignored {
                world.update = Some(Update { to, ends: world.second + takes, fails, traceable });
            }
            world.faulty()
        };
        maybe_die(self).await;
        if reply_lost {
            Err(Failure::new(FailureKind::Transient, "the reply was lost"))
        } else {
            Ok(Receipt::Begun)
        }
    }
}

impl Ledger for &RefCell<World> {
    fn now(&self) -> Timestamp {
        let world = self.borrow();
        Timestamp::from_second(world.second + world.skew).unwrap()
    }

    async fn save(
        &mut self,
        state: &State,
        entries: &[Entry],
        _: Option<i64>,
    ) -> Result<bool, StoreError> {
        let down = || StoreError::Database(sqlx::Error::PoolTimedOut);
        maybe_die(self).await;
        let answer_lost = {
            let mut world = self.borrow_mut();
            if world.faulty() {
                return Err(down());
            }
            world.saved = state.clone();
            for entry in entries {
                world.entries.entry(entry.event.id).or_insert_with(|| entry.clone());
            }
            world.faulty()
        };
        maybe_die(self).await;
        if answer_lost { Err(down()) } else { Ok(true) }
    }
}
