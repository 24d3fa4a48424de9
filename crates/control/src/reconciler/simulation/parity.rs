//! The live loop and the backtest decide alike on the same samples, restarts and all.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use autobus_advisor::History;
use autobus_advisor::backtest::{Backtest, Conditions};
use autobus_arm::ResourceId;
use autobus_azure::{Activity, Failure, Observation, Receipt};
use autobus_engine::{CPU, Ladder, Load, Metric, Point, Policy, Sampling, Signal, Units};
use fastrand::Rng;
use jiff::Timestamp;

use super::people::spec;
use crate::model::{Authority, Entry, Method, Order, State};
use crate::reconciler::{
    Ledger, MetricsWanted, Namespace, Readings, Reconciler, Saving, TargetSpec, evaluate,
};

const START: i64 = 1_800_000_000;
const MINUTES: usize = 4 * 24 * 60;

/// A namespace that behaves just as a backtest assumes.
struct Replayed {
    conditions: Conditions,
    /// The units in each minute that has been served, and its demand.
    served: Vec<(Units, f64)>,
    units: Units,
    /// A size, and the minute in which it takes effect.
    pending: Option<(Units, usize)>,
    saved: State,
}

#[test]
fn the_live_loop_follows_the_backtests_timeline_under_every_policy() {
    let mut rng = Rng::with_seed(4);
    let demand: Vec<f64> = (0..MINUTES)
        .map(|minute| {
            let daytime = (minute as f64 / 1_440.0 * std::f64::consts::TAU).sin().max(0.0);
            let spike = if minute % 500 > 485 { 4.0 } else { 1.0 };
            // A backtest waits for its first window to fill, so no rule may fire before that.
            if minute < 15 { 1.0 } else { (0.4 + 7.0 * daytime) * spike * (0.8 + 0.4 * rng.f64()) }
        })
        .collect();
    let start = Timestamp::from_second(START).unwrap();
    let history = History::of_demand(start, demand.iter().copied().map(Some).collect());
    // Starting at the default spares the live loop a rise to it while there are no metrics yet.
    let conditions = Conditions { start_units: Some(Units(2)), ..Conditions::default() };

    for policy in Policy::ALL {
        let mut authority = Authority::new(false);
        authority.apply(Order::Apply).unwrap();
        let spec = spec(Ladder::SERVICE_BUS, Units(16), authority);
        let spec =
            Arc::new(TargetSpec { policy, overload_price: conditions.overload_price, ..spec });
        let backtest = Backtest::run(&spec.setting, &history, &conditions, &[policy]).unwrap();
        let expected = &backtest.runs[0].outcome;
        assert!(expected.steps().count() > 10);

        let live = run_live(&spec, &demand, &conditions);
        let differs =
            live.iter().zip(&expected.units).position(|(live, replayed)| live != replayed);
        assert_eq!(differs, None, "the first minute that differs under {policy}");
    }
}

/// The units in each minute, with a restart every seven hours.
fn run_live(spec: &Arc<TargetSpec>, demand: &[f64], conditions: &Conditions) -> Vec<Units> {
    let world = RefCell::new(Replayed {
        conditions: conditions.clone(),
        served: Vec::new(),
        units: Units(2),
        pending: None,
        saved: State::default(),
    });
    let mut reconciler = Reconciler::new(Arc::clone(spec), State::default());
    for (minute, demand) in demand.iter().enumerate() {
        if minute % 420 == 0 {
            reconciler = Reconciler::new(Arc::clone(spec), world.borrow().saved.clone());
        }
        let landed = world.borrow_mut().pending.take_if(|(_, from)| *from == minute);
        if let Some((units, _)) = landed {
            world.borrow_mut().units = units;
        }
        let (mut namespace, mut ledger) = (&world, &world);
        let step =
            pin!(evaluate(&mut reconciler, &mut namespace, &mut ledger, std::future::pending()));
        assert!(step.poll(&mut Context::from_waker(Waker::noop())).is_ready());

        let world = &mut *world.borrow_mut();
        world.served.push((world.units, *demand));
    }
    world.into_inner().served.into_iter().map(|(units, _)| units).collect()
}

impl Namespace for &RefCell<Replayed> {
    async fn observe(&mut self, _fresh: bool) -> Result<Observation, Failure> {
        let world = self.borrow();
        Ok(Observation {
            units: world.units,
            ladder: Ladder::SERVICE_BUS,
            activity: if world.pending.is_some() { Activity::Updating } else { Activity::AtRest },
            region: String::new(),
            regions: 1,
            updated: None,
        })
    }

    async fn floor(&mut self, _fresh: bool) -> Result<Units, Failure> {
        Ok(Units(1))
    }

    async fn measure(&mut self, request: MetricsWanted<'_>) -> Readings {
        let Replayed { conditions, served, .. } = &*self.borrow();
        let mut readings = Readings::new(Sampling::azure(conditions.lag), conditions.delay);
        let end = readings.sampling.horizon(request.now);
        let since = |signal: Signal, from: i64| -> Vec<Point> {
            let point = |second: i64| {
                let (units, demand) = served[(second - START) as usize / 60];
                let requests = 60_000.0 * demand;
                let value = match signal {
                    Signal::Requests => requests,
                    Signal::Throttled => requests * (1.0 - f64::from(units) / demand).max(0.0),
                    _ => (100.0 * demand / f64::from(units)).min(100.0),
                };
                Point::single(second, value, units)
            };
            (from.max(START)..end).step_by(60).map(point).collect()
        };
        let window = request.windows()[0].window_secs;
        readings.points.insert(Metric::named(CPU), since(Signal::Cpu, end - window));
        let signals = [Signal::Cpu, Signal::Requests, Signal::Throttled];
        for signal in signals {
            readings.signals[signal as usize] = since(signal, end - request.signal_secs());
        }
        if let Some(from) = request.minutes_from {
            let [cpu, requests, throttled] = signals.map(|signal| since(signal, from));
            readings.minutes = cpu.iter().map(|cpu| Load::of(cpu, &requests, &throttled)).collect();
        }
        readings
    }

    async fn resize(&mut self, units: Units, _: Method) -> Result<Receipt, Failure> {
        let world = &mut *self.borrow_mut();
        world.pending =
            Some((units, world.served.len() + world.conditions.delay.as_mins() as usize));
        Ok(Receipt::Begun)
    }
}

impl Ledger for &RefCell<Replayed> {
    fn now(&self) -> Timestamp {
        Timestamp::from_second(START + 60 * self.borrow().served.len() as i64).unwrap()
    }

    async fn save(&mut self, saving: Saving<'_>) -> bool {
        self.borrow_mut().saved = saving.state.clone();
        true
    }

    async fn give_way(&mut self, _: ResourceId, _: Entry, _: i64) -> bool {
        unreachable!("there is no rival")
    }
}
