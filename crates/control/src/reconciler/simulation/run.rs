//! One seed's run, and what must hold at its end.

use std::cell::RefCell;
use std::future::pending;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use autobus_engine::Pause;
use jiff::SignedDuration;

use super::world::{Update, World};
use crate::model::{Happening, Pin, TroubleKind};
use crate::reconciler::{Reconciler, evaluate};

const HOUR: i64 = 3_600;

#[test]
fn no_fault_or_order_makes_it_unsafe_or_silent_and_it_settles_when_they_stop() {
    let seeds = std::env::var("AUTOBUS_SEEDS").unwrap_or_else(|_| "0..300".to_owned());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..10000");
    let seeds: Range<u64> = first.parse().unwrap()..end.parse().unwrap();
    let mut writes = 0;
    for seed in seeds.clone() {
        let outcome = catch_unwind(AssertUnwindSafe(|| Run::new(seed).play()));
        writes +=
            outcome.unwrap_or_else(|_| panic!("replay with AUTOBUS_SEEDS={seed}..{}", seed + 1));
    }
    println!("{writes} resizes were checked");
    assert!(writes >= seeds.count() - 1, "too quiet to prove anything");
}

struct Run {
    world: RefCell<World>,
    reconciler: Reconciler,
}

impl Run {
    fn new(seed: u64) -> Self {
        let world = World::new(seed);
        Self {
            reconciler: Reconciler::new(Arc::new(world.spec()), world.saved.clone()),
            world: RefCell::new(world),
        }
    }

    /// Returns how many resizes Azure took.
    fn play(mut self) -> usize {
        self.run_for(6 * HOUR, Self::disturb);
        self.world.get_mut().heal();
        self.run_for(3 * HOUR, |_| {});
        self.check_attended();

        let world = self.world.get_mut();
        world.rival = false;
        world.people.pause(Pause::default());
        if world.people.have_applied {
            world.people.write_setting(true);
        } else {
            world.people.apply();
        }
        world.cooling_since = None;
        self.run_for(2 * HOUR, |_| {});
        let writes = self.world.get_mut().writes;
        self.run_for(HOUR, |_| {});
        assert_eq!(self.world.get_mut().writes, writes, "it has not settled");
        self.check_attended();
        self.check_at_rest();
        writes
    }

    /// Somebody is scaling, or the last that people have heard is that nobody is.
    fn check_attended(&mut self) {
        let world = self.world.get_mut();
        let mut told = world.entries.iter().rev().filter(|entry| !entry.letters.is_empty());
        let heard_of_nobody = told.find_map(|entry| match &entry.event.what {
            Happening::Alerted(trouble) if trouble.kind == TroubleKind::Unattended => Some(true),
            Happening::Cleared(trouble) if trouble.kind == TroubleKind::Unattended => Some(false),
            _ => None,
        });
        if world.rival {
            assert!(!world.people.have_applied, "it has not given way to Azure's autoscale");
        } else if world.people.rely_on_autoscale() {
            let cpu = world.demand / f64::from(world.units);
            assert!(cpu <= 0.75 || world.units >= world.maximum, "too small, at {cpu}");
            assert_ne!(heard_of_nobody, Some(true), "people still think that nobody is scaling");
        } else {
            assert_eq!(heard_of_nobody, Some(true), "nobody is scaling, and nobody was told");
        }
    }

    fn check_at_rest(&mut self) {
        let world = self.world.get_mut();
        assert_eq!(
            (world.saved.resize_in_flight(), world.saved.sizes.now()),
            (None, Some(world.units))
        );
        assert_eq!(self.reconciler.state().failures(), None);
        let cpu = world.demand / f64::from(world.units);
        assert!(cpu >= 0.25 || world.units <= world.floor, "too large, at {cpu}");

        let mut told = world.entries.iter().filter_map(|entry| match &entry.event.what {
            Happening::Started(change) | Happening::Changed(change)
                if !entry.letters.is_empty() =>
            {
                Some((change.from, change.to))
            }
            _ => None,
        });
        for owed in &world.owed {
            assert!(told.any(|told| told == *owed), "nobody was told of {owed:?}");
        }
    }

    fn run_for(&mut self, seconds: i64, between_evaluations: impl Fn(&mut Self)) {
        let end = self.world.get_mut().second + seconds;
        while self.world.get_mut().second < end {
            let world = self.world.get_mut();
            // An edit takes a moment to reach the reconciler, whose saves are refused meanwhile.
            if world.people.revision != self.reconciler.spec().target.revision && !world.is_faulty()
            {
                self.reconciler.set_spec(Arc::new(world.spec()));
            }
            let (mut namespace, mut ledger) = (&self.world, &self.world);
            let outcome =
                pin!(evaluate(&mut self.reconciler, &mut namespace, &mut ledger, pending()))
                    .poll(&mut Context::from_waker(Waker::noop()));
            let now = self.world.get_mut().clock().as_second();
            match outcome {
                Poll::Ready(wake) => {
                    let wait = wake.map_or(60, |wake| (wake.as_second() - now).clamp(1, 60));
                    self.world.get_mut().advance(wait);
                }
                Poll::Pending => self.restart(),
            }
            // The fleet cuts its tasks off when the lease goes, and some replica starts afresh.
            if self.world.get_mut().has_lost_lease {
                self.restart();
            }
            between_evaluations(self);
        }
    }

    /// Starts again from what the database holds, after a while.
    fn restart(&mut self) {
        let world = self.world.get_mut();
        let state = serde_json::from_str(&serde_json::to_string(&world.saved).unwrap()).unwrap();
        self.reconciler = Reconciler::new(Arc::new(world.spec()), state);
        world.has_lost_lease = false;
        let down_for = world.rng.i64(1..600);
        world.advance(down_for);
    }

    fn disturb(&mut self) {
        let world = self.world.get_mut();
        let sizes = world.ladder.sizes().unwrap();
        let (now, any_size) = (world.clock(), sizes[world.rng.usize(..5)]);
        let setting_revision = world.people.setting_revision;
        match world.rng.u32(..400) {
            0..16 => world.demand = f64::from(sizes[4]) * world.rng.f64().powi(3) * 1.2,
            16..20 => world.metrics_late_secs = [0, 0, 480, HOUR][world.rng.usize(..4)],
            20..23 if world.update.is_none() => {
                world.lose_track();
                let ends = world.second + world.rng.i64(1..300);
                world.update = Some(Update { to: any_size, ends, fails: false, traceable: false });
            }
            23 => {
                world.lose_track();
                world.skew = [0, world.rng.i64(-2 * HOUR..2 * HOUR)][world.rng.usize(..2)];
            }
            24 => world.rival = true,
            25 => world.rival = false,
            26 => world.room = any_size,
            27..30 => self.restart(),
            30..32 => world.has_lost_lease = true,

            32 => world.people.watch(),
            33..38 => {
                world.rival = false;
                world.people.apply();
            }
            38..41 => world.people.scale(any_size.max(world.floor), now),
            41..45 => world.people.write_setting(true),
            45 => world.people.write_setting(false),
            46..48 => {
                let until = now + SignedDuration::from_mins(world.rng.i64(1..40));
                world.people.pin(Some(Pin { units: any_size.max(world.floor), until }));
            }
            48 => world.people.pin(None),
            49 => world
                .people
                .pause(Pause { scale_in: world.rng.bool(), scale_out: world.rng.bool() }),
            50..53 => world.people.pause(Pause::default()),
            53 => world.people.attach(),
            _ => {}
        }
        // An edit of the setting clears the cooldown, as on Azure.
        let world = self.world.get_mut();
        if world.people.setting_revision != setting_revision {
            world.forget_cooldown();
        }
    }
}
