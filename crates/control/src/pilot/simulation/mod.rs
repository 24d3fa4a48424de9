//! The real pilot on a fake clock, against faults that a seed picks.
//!
//! A run suffers six hours of faults while the world checks every write. Then the faults stop, and
//! it must settle at a fitting size with everyone told. `AUTOBUS_SEEDS=7..8` replays one seed.

mod parity;
mod world;

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use autobus_arm::{NAMESPACE_TYPE, ResourceId, autoscale};
use autobus_engine::{Ladder, Policy, Units};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use self::world::{COOLDOWN_SECS, Update, World};
use super::{Brief, Ledger, Pilot, State};
use crate::event::Happening;
use crate::notify::Audience;
use crate::options::MailOptions;
use crate::store::Target;

const HOUR: i64 = 3_600;

#[test]
fn no_fault_makes_it_unsafe_and_it_settles_when_they_stop() {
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
    pilot: Pilot,
    /// Counts attaches, which gives each permission a time of its own.
    attaches: i64,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let ladder = Ladder::ServiceBus { partitions: [1, 1, 2, 4][rng.usize(..4)] };
        let sizes = ladder.sizes().unwrap();
        let world = World {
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
            may_write: true,
            saved: State::default(),
            entries: Default::default(),
            had_data: false,
            writes: 0,
            cooling_since: None,
            owed: Vec::new(),
            rng,
        };
        let pilot = Pilot::new(brief(ladder, world.maximum, Some(0)).into(), State::default(), 0.5);
        Self { world: RefCell::new(world), pilot, attaches: 0 }
    }

    /// Returns how many resizes Azure took.
    fn play(mut self) -> usize {
        self.run_for(6 * HOUR, Self::disturb);

        let world = self.world.get_mut();
        if world.skew != 0 {
            world.lose_track();
        }
        (world.fault_rate, world.skew, world.metrics_late_secs, world.rival) = (0.0, 0, 0, false);
        self.attach(true);
        self.run_for(3 * HOUR, |_| {});
        let writes = self.world.get_mut().writes;
        self.run_for(HOUR, |_| {});

        let world = self.world.get_mut();
        assert_eq!(world.writes, writes, "it has not settled");
        assert_eq!((&world.saved.operation, world.saved.sizes.now()), (&None, Some(world.units)));
        assert_eq!(self.pilot.state.trouble(), None);
        let cpu = world.demand / f64::from(world.units);
        assert!(cpu <= 0.75 || world.units >= world.maximum, "too small, at {cpu}");
        assert!(cpu >= 0.25 || world.units <= world.floor, "too large, at {cpu}");

        let mut told = world.entries.values().filter_map(|entry| match &entry.event.what {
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
        writes
    }

    fn run_for(&mut self, seconds: i64, between_steps: impl Fn(&mut Self)) {
        let end = self.world.get_mut().second + seconds;
        while self.world.get_mut().second < end {
            let (mut namespace, mut ledger) = (&self.world, &self.world);
            let step = pin!(self.pilot.step(&mut namespace, &mut ledger))
                .poll(&mut Context::from_waker(Waker::noop()));
            let now = (&self.world).now().as_second();
            let wait = match step {
                Poll::Ready(wake) => wake.map_or(60, |wake| (wake.as_second() - now).clamp(1, 60)),
                Poll::Pending => self.restart(),
            };
            self.world.get_mut().advance(wait);
            between_steps(self);
        }
    }

    /// Starts again from what the database holds. Returns how long the process was down.
    fn restart(&mut self) -> i64 {
        let world = self.world.get_mut();
        let state = serde_json::from_str(&serde_json::to_string(&world.saved).unwrap()).unwrap();
        self.pilot = Pilot::new(Arc::clone(self.pilot.brief()), state, 0.5);
        world.rng.i64(1..600)
    }

    fn disturb(&mut self) {
        let world = self.world.get_mut();
        let sizes = world.ladder.sizes().unwrap();
        match world.rng.u32(..400) {
            0..16 => world.demand = f64::from(sizes[4]) * world.rng.f64().powi(3) * 1.2,
            16..20 => world.metrics_late_secs = [0, 0, 480, HOUR][world.rng.usize(..4)],
            20..23 if world.update.is_none() => {
                world.lose_track();
                let (to, ends) =
                    (sizes[world.rng.usize(..5)], world.second + world.rng.i64(1..300));
                world.update = Some(Update { to, ends, fails: false, traceable: false });
            }
            23 => {
                world.lose_track();
                world.skew = [0, world.rng.i64(-2 * HOUR..2 * HOUR)][world.rng.usize(..2)];
            }
            24 => world.rival = true,
            25 => self.attach(false),
            26..32 => {
                world.rival = false;
                self.attach(true);
            }
            32..35 => {
                let down_for = self.restart();
                self.world.get_mut().advance(down_for);
            }
            _ => {}
        }
    }

    fn attach(&mut self, apply: bool) {
        self.attaches += 1;
        let world = self.world.get_mut();
        world.may_write = apply;
        self.pilot
            .rebrief(brief(world.ladder, world.maximum, apply.then_some(self.attaches)).into());
    }
}

/// The rules in Microsoft's guide, with one address to notify.
fn brief(ladder: Ladder, maximum: Units, apply: Option<i64>) -> Brief {
    let id = ResourceId::resource("s", "g", NAMESPACE_TYPE, "orders");
    let rule = |operator, threshold, direction| {
        json!({
            "metricTrigger": {
                "metricName": "NamespaceCpuUsage", "metricResourceUri": id, "timeGrain": "PT1M",
                "statistic": "Average", "timeWindow": "PT10M", "timeAggregation": "Average",
                "operator": operator, "threshold": threshold,
            },
            "scaleAction": {
                "direction": direction, "type": "ServiceAllowedNextValue",
                "cooldown": format!("PT{COOLDOWN_SECS}S"),
            },
        })
    };
    let [least, second, ..]: [Units; 5] = ladder.sizes().unwrap();
    let parsed = autoscale::parse(&json!({
        "enabled": true,
        "targetResourceUri": id,
        "profiles": [{
            "name": "always",
            "capacity": {"minimum": least, "maximum": maximum, "default": second},
            "rules": [rule("GreaterThan", 75, "Increase"), rule("LessThan", 25, "Decrease")],
        }],
        "notifications": [{"operation": "Scale", "email": {"customEmails": ["on-call@example.com"]}}],
    }))
    .unwrap();

    let mut target = Target::new(id, None);
    target.orders.apply = apply.map(|second| Timestamp::from_second(second).unwrap());
    Brief {
        target,
        audience: Audience::new(&parsed.notifications, &MailOptions::default()),
        setting: parsed.setting,
        setting_revision: 1,
        policy: Policy::Rules,
        overload_price: 1.0,
    }
}
