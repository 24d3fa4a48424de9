//! The engine from outside: settings are built in code and the clock is an argument.

mod forecast;
mod guards;
mod properties;
mod rules;
mod schedule;

use std::collections::HashMap;

use autobus_engine::{
    Action, Aggregation, CPU, Capacity, Direction, Ladder, Metric, Operator, Options, Point,
    Policy, Predictive, Profile, Record, Rule, Sampling, ScaleType, Schedule, Setting, Signal,
    State, Statistic, Trigger, Units, decide,
};
use jiff::{SignedDuration, Timestamp};

/// A Wednesday noon.
const NOW: Timestamp = Timestamp::constant(1_768_392_000, 0);

fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

/// A rule as in Microsoft's guide: one step on a 10-minute mean, with a cooldown of 5.
fn rule(direction: Direction, metric: &str, threshold: f64) -> Rule {
    let out = direction == Direction::Increase;
    Rule {
        trigger: Trigger {
            metric: Metric::named(metric),
            grain: minutes(1),
            statistic: Statistic::Average,
            window: minutes(10),
            aggregation: Aggregation::Average,
            operator: if out { Operator::GreaterThan } else { Operator::LessThan },
            threshold,
            divide_per_instance: false,
        },
        action: Action {
            direction,
            kind: ScaleType::ServiceAllowedNextValue,
            value: 1,
            cooldown: minutes(5),
        },
    }
}

/// The guide's rules, over 1 to 16 units.
fn profile(name: &str, schedule: Schedule) -> Profile {
    Profile {
        name: name.to_owned(),
        capacity: Capacity { minimum: Units(1), maximum: Units(16), default: Units(2) },
        rules: vec![rule(Direction::Increase, CPU, 75.0), rule(Direction::Decrease, CPU, 25.0)],
        schedule,
    }
}

fn setting(profiles: Vec<Profile>) -> Setting {
    Setting { enabled: true, profiles, predictive: Predictive::default() }
}

/// All that goes into one decision at [`NOW`], with no lag.
struct Scene {
    setting: Setting,
    state: State,
    metrics: HashMap<Metric, Vec<Point>>,
    options: Options,
}

impl Scene {
    fn on(units: u32) -> Self {
        Self {
            setting: setting(vec![profile("always", Schedule::Default)]),
            state: State::new(Units(units), Ladder::SERVICE_BUS),
            metrics: HashMap::new(),
            options: Options::new(Policy::Rules, Sampling::azure(SignedDuration::ZERO)),
        }
    }

    /// Gives a metric one value for the last hour, measured on `units`.
    fn measured(mut self, metric: &str, value: f64, units: u32) -> Self {
        let point = |back: i64| Point::single(NOW.as_second() - 60 * back, value, Units(units));
        self.metrics.insert(Metric::named(metric), (1..=60).rev().map(point).collect());
        self
    }

    /// Has this share of the last hour's requests throttled, on `units`.
    fn throttled(self, share: f64, units: u32) -> Self {
        let all = self.measured(Signal::Requests.name(), 1000.0, units);
        all.measured(Signal::Throttled.name(), 1000.0 * share, units)
    }

    fn cpu(self, value: f64) -> Self {
        let units = self.state.units.0;
        self.measured(CPU, value, units)
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn rules(&mut self) -> &mut Vec<Rule> {
        &mut self.setting.profiles[0].rules
    }

    fn record(&self) -> Record {
        let decision = decide(&self.setting, &self.state, &self.metrics, NOW, &self.options);
        Record::new(decision, &self.setting, &self.options)
    }

    fn units(&self) -> u32 {
        self.record().decision.to.0
    }
}
