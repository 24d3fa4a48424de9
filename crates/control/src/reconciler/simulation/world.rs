//! A hostile Azure and a flaky database, which check each thing that the reconciler does to them.

use std::cell::RefCell;
use std::future::pending;

use autobus_arm::ResourceId;
use autobus_azure::{Activity, Failure, FailureKind, Observation, Receipt};
use autobus_engine::{CPU, Ladder, Load, Metric, Pause, Point, Sampling, Signal, Units};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::people::{COOLDOWN_SECS, People};
use crate::model::{Entry, Method, Order, State};
use crate::reconciler::{Ledger, MetricsWanted, Namespace, Readings, Saving, TargetSpec};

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
    /// The largest size that the region has room for.
    pub(super) room: Units,

    pub(super) people: People,
    pub(super) has_lost_lease: bool,
    pub(super) saved: State,
    pub(super) entries: Vec<Entry>,

    pub(super) had_data: bool,
    /// Whether the two newest minutes that the reconciler last read were saturated.
    saw_overload: bool,
    /// Whether that was on the present size. A smaller one's says nothing of this one.
    is_overloaded: bool,
    pub(super) writes: usize,
    /// When the reconciler's last resize took effect, while nothing excuses ignoring the cooldown.
    pub(super) cooling_since: Option<i64>,
    /// Resizes that took effect or will, and that people must therefore hear of.
    pub(super) owed: Vec<(Units, Units)>,
}

/// An operation that is running on the namespace.
pub(super) struct Update {
    pub(super) to: Units,
    pub(super) ends: i64,
    pub(super) fails: bool,
    /// It is the reconciler's, and nothing has happened that could hide its outcome.
    pub(super) traceable: bool,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let ladder = Ladder::ServiceBus { partitions: [1, 1, 2, 4][rng.usize(..4)] };
        let sizes = ladder.sizes().unwrap();
        Self {
            fault_rate: rng.f64() * 0.15,
            second: 1_800_000_000,
            skew: 0,
            ladder,
            maximum: sizes[rng.usize(3..5)],
            floor: sizes[rng.usize(..2)],
            units: sizes[rng.usize(..5)],
            update: None,
            last_failed: false,
            demand: 1.0,
            cpu: Vec::new(),
            metrics_late_secs: 0,
            rival: false,
            room: sizes[4],
            people: People::new(),
            has_lost_lease: false,
            saved: State::default(),
            entries: Vec::new(),
            had_data: false,
            saw_overload: false,
            is_overloaded: false,
            writes: 0,
            cooling_since: None,
            owed: Vec::new(),
            rng,
        }
    }

    /// The time by the controller's clock. Like a real one, it never shows the same microsecond
    /// twice, even after it has been set back.
    pub(super) fn clock(&self) -> Timestamp {
        let micros = self.second % 1_000_000;
        Timestamp::from_microsecond((self.second + self.skew) * 1_000_000 + micros).unwrap()
    }

    /// The target as it is stored now.
    pub(super) fn spec(&self) -> TargetSpec {
        self.people.spec(self.ladder, self.maximum)
    }

    /// Ends every fault, and any pin that a wrong clock has made long. Other orders stand.
    pub(super) fn heal(&mut self) {
        if self.skew != 0 {
            self.lose_track();
        }
        (self.fault_rate, self.skew, self.metrics_late_secs) = (0.0, 0, 0);
        self.room = self.ladder.sizes().unwrap()[4];
        self.people.pin(None);
    }

    pub(super) fn forget_cooldown(&mut self) {
        self.update.iter_mut().for_each(|update| update.traceable = false);
        self.cooling_since = None;
    }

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

    /// Something has happened after which the reconciler cannot know how its last resize went.
    pub(super) fn lose_track(&mut self) {
        if let Some(resize) = self.saved.resize_in_flight().filter(|resize| !resize.announced) {
            self.owed.pop_if(|owed| *owed == (resize.change.from, resize.change.to));
        }
        self.forget_cooldown();
    }

    pub(super) fn is_faulty(&mut self) -> bool {
        self.rng.f64() < self.fault_rate
    }

    fn refusal(&mut self) -> Result<(), Failure> {
        if !self.is_faulty() {
            return Ok(());
        }
        let kind = REFUSALS[self.rng.usize(..REFUSALS.len())];
        let asked = SignedDuration::from_secs(self.rng.i64(1..90));
        let retry_after = (kind == FailureKind::RateLimited).then_some(asked);
        let mut failure = Failure::new(kind, "simulated");
        failure.retry_after = retry_after;
        Err(failure)
    }

    /// What must hold of every write, whatever becomes of it.
    fn check_write(&self, to: Units) {
        assert!(self.people.have_applied, "a write while watching");
        assert!(!self.has_lost_lease, "a write without the lease");
        assert!(self.ladder.allows(to), "{to} is not an allowed size");
        assert!(self.update.is_none(), "a resize while another operation is running");
        let stored = self.saved.resize_in_flight().map(|resize| resize.change.to);
        assert_eq!(stored, Some(to), "a resize was sent before it was stored");
        assert!(to >= self.floor || to > self.units, "a scale-in below the entity quota");

        // An order is carried out even while Azure's own settings cannot be read.
        if let Some(ordered) = self.people.ordered_units(self.clock()) {
            assert!(
                to == ordered || (self.units..ordered).contains(&to),
                "{ordered} was ordered, not {to}"
            );
            return;
        }
        assert!(!self.rival, "a write while Azure's own autoscale is on");
        assert!(self.people.is_enabled, "a write while autoscale is off");
        let Pause { scale_in, scale_out } = self.people.pause;
        assert!(!(if to < self.units { scale_in } else { scale_out }), "a write against a pause");

        let bound_demands_it = self.units > self.maximum;
        assert!(to > self.units || self.had_data || bound_demands_it, "a scale-in without data");
        assert!(
            to > self.units || !self.is_overloaded || bound_demands_it,
            "a scale-in while overloaded"
        );
        // Rising to the default for want of metrics does not wait either, nor does an overload.
        let must_wait = self.had_data && !bound_demands_it && !self.saw_overload;
        if let Some(since) = self.cooling_since.filter(|_| must_wait) {
            assert!(self.second - since >= COOLDOWN_SECS, "a resize within the cooldown");
        }
    }

    /// Storing an entry twice stores it once.
    fn store(&mut self, entry: &Entry) {
        if self.entries.iter().rev().all(|stored| stored.event.id != entry.event.id) {
            self.entries.push(entry.clone());
        }
    }
}

/// The process may die at any call, and the call then never returns.
async fn maybe_die(world: &RefCell<World>) {
    let dies = {
        let mut world = world.borrow_mut();
        world.is_faulty() && world.rng.u8(..4) == 0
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
            regions: 1,
            updated: None,
        })
    }

    async fn find_rival(
        &mut self,
        _fresh: bool,
        _urgent: bool,
    ) -> Result<Option<ResourceId>, Failure> {
        let mut world = self.borrow_mut();
        world.refusal()?;
        Ok(world.rival.then(|| ResourceId::resource("s", "g", autobus_arm::SETTING_TYPE, "own")))
    }

    async fn floor(&mut self, _fresh: bool) -> Result<Units, Failure> {
        let mut world = self.borrow_mut();
        world.refusal().map(|()| world.floor)
    }

    async fn measure(&mut self, request: MetricsWanted<'_>) -> Readings {
        maybe_die(self).await;
        let mut world = self.borrow_mut();
        let mut readings = Readings::new(Sampling::azure(LAG), SignedDuration::from_mins(2));
        readings.failure = world.refusal().err();

        let end = readings.sampling.horizon(request.now);
        let window = end - request.windows().first().map_or(0, |it| it.window_secs)..end;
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
        let newest = points.iter().rev().filter(|point| point.second < end).take(2);
        let saturated: Vec<_> = newest.filter(|point| point.mean() >= Load::SATURATED).collect();
        world.saw_overload = saturated.len() == 2;
        world.is_overloaded =
            world.saw_overload && saturated.iter().all(|it| it.units >= world.units);
        readings.signals[Signal::Cpu as usize] = points.clone();
        readings.points.insert(Metric::named(CPU), points);
        readings
    }

    async fn resize(&mut self, to: Units, _: Method) -> Result<Receipt, Failure> {
        self.borrow().check_write(to);
        maybe_die(self).await;
        let reply_lost = {
            let world = &mut *self.borrow_mut();
            world.refusal()?;
            if to > world.units.max(world.room) {
                return Err(Failure::new(FailureKind::NoCapacity, "simulated"));
            }
            world.writes += 1;
            let (ignored, fails, hangs) = (world.is_faulty(), world.is_faulty(), world.is_faulty());
            let takes = if hangs { world.rng.i64(1_500..3_000) } else { world.rng.i64(1..240) };
            let traceable = !(ignored || fails || hangs);
            // The PUT that follows an ignored PATCH is not announced again.
            if traceable && world.saved.resize.as_ref().is_some_and(|resize| !resize.announced) {
                world.owed.push((world.units, to));
            }
            // A manual scale starts no cooldown.
            let traceable = traceable && world.people.manual.is_none();
            if !ignored {
                world.update = Some(Update { to, ends: world.second + takes, fails, traceable });
            }
            world.is_faulty()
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
        self.borrow().clock()
    }

    async fn save(&mut self, saving: Saving<'_>) -> bool {
        write(self, saving.unless_edited_after, |world| {
            world.saved = saving.state.clone();
            saving.entries.iter().for_each(|entry| world.store(entry));
        })
        .await
    }

    async fn give_way(&mut self, rival: ResourceId, entry: Entry, revision: i64) -> bool {
        write(self, Some(revision), |world| {
            world.people.stop_acting(Order::GiveWay(rival));
            world.store(&entry);
        })
        .await
    }
}

/// A write to the database may be refused, may fail, or may happen with its answer lost.
async fn write(
    world: &RefCell<World>,
    unless_edited_after: Option<i64>,
    change: impl FnOnce(&mut World),
) -> bool {
    maybe_die(world).await;
    let is_answered = {
        let world = &mut *world.borrow_mut();
        let is_edited =
            unless_edited_after.is_some_and(|revision| world.people.revision > revision);
        if world.has_lost_lease || is_edited || world.is_faulty() {
            return false;
        }
        change(world);
        !world.is_faulty()
    };
    maybe_die(world).await;
    is_answered
}
