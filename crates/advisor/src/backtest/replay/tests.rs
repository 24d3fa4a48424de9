//! The shortcuts of a replay and of a search change how fast they run, and nothing else.

use autobus_engine::{
    Action, Aggregation, Billing, CPU, Capacity, Direction, MEMORY, Metric, Operator, Predictive,
    Profile, Recurrence, Rule, ScaleType, Schedule, Signal, Statistic, Trigger, Zone,
};
use jiff::Timestamp;
use jiff::civil::Weekday;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Series;

const MINUTES: usize = 900;

fn span(minutes: i64) -> SignedDuration {
    SignedDuration::from_mins(minutes)
}

prop_compose! {
    fn any_rule(direction: Direction)(
        metric in select(vec![CPU, CPU, CPU, CPU, MEMORY, Signal::Throttled.name()]),
        aggregation in select(&Aggregation::ALL[..4]),
        is_backwards in prop::bool::weighted(0.1),
        threshold in (1..10).prop_map(|tens| f64::from(tens) * 10.0),
        (window, cooldown) in (1..40_i64, 1..20_i64),
        kind in select(ScaleType::ALL),
    ) -> Rule {
        let is_out = direction == Direction::Increase;
        let trigger = Trigger {
            metric: Metric::named(metric),
            grain: span(1),
            statistic: Statistic::Average,
            window: span(window),
            aggregation,
            operator: if is_out != is_backwards { Operator::GreaterThan } else { Operator::LessThanOrEqual },
            threshold: if is_out { threshold } else { threshold / 2.0 },
            divide_per_instance: false,
        };
        Rule { trigger, action: Action { direction, kind, value: 2, cooldown: span(cooldown) } }
    }
}

prop_compose! {
    fn any_profile()(
        outs in prop::collection::vec(any_rule(Direction::Increase), 0..3),
        ins in prop::collection::vec(any_rule(Direction::Decrease), 0..3),
        (minimum, maximum) in (1..3_u32, 4..20_u32),
        hour in 0..15_u8,
    ) -> Profile {
        let days = Weekday::Monday.cycle_forward().take(7).collect();
        let starts = Recurrence { zone: Zone::utc(), days, hours: vec![hour], minutes: vec![7] };
        Profile {
            name: String::new(),
            capacity: Capacity { minimum: Units(minimum), maximum: Units(maximum), default: Units(4) },
            rules: [outs, ins].concat(),
            schedule: Schedule::Recurrence(starts),
        }
    }
}

/// A column that holds each value for a while, with a few gaps.
fn any_column(most: f64) -> impl Strategy<Value = Vec<Option<f64>>> {
    let value = (0.0..1.0_f64).prop_map(move |it| (it.powi(3) * most * 4.0).round() / 4.0);
    prop::collection::vec((prop::option::weighted(0.97, value), 1..60_usize), 40).prop_map(|runs| {
        let values = runs.into_iter().flat_map(|(value, length)| vec![value; length]);
        values.chain(std::iter::repeat(Some(1.0))).take(MINUTES).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn skipping_quiet_minutes_gives_the_same_timeline_and_figures(
        profiles in prop::collection::vec(any_profile(), 1..3),
        (demand, memory, throttled) in (any_column(12.0), any_column(100.0), any_column(30.0)),
        recorded_units in prop::option::of(select(&[2, 8][..])),
        (lag, delay, stress) in (0..7_i64, 0..4_i64, 0..6_usize),
        (warmup, billing) in (0..150_i64, select(&[Billing::HourlyPeak, Billing::Prorated][..])),
        policy in select(&[Policy::Azure, Policy::Rules][..]),
    ) {
        let setting = Setting { enabled: true, profiles, predictive: Predictive::default() };
        let mut history = History::of_demand(Timestamp::UNIX_EPOCH, demand);
        history.units = recorded_units.map_or(Vec::new(), |it| vec![Some(Units(it)); MINUTES]);
        let requests = vec![Some(1000.0); MINUTES];
        let columns = [(Signal::Memory, memory), (Signal::Throttled, throttled), (Signal::Requests, requests)];
        history.series.extend(columns.map(|(signal, values)| {
            Series { name: signal.name().to_owned(), dimensions: Vec::new(), values }
        }));
        let model = Model::default().stresses().get(stress).map(|it| it.1).unwrap_or_default();
        let [lag, delay, warmup] = [lag, delay, warmup].map(span);
        let conditions = Conditions { lag, delay, warmup, billing, model, ..Conditions::default() };

        let quick = Replay::new(&setting, &history, &conditions).unwrap();
        let thorough = quick.thorough();
        let [units, expected] = [&quick, &thorough].map(|it| it.run(&setting, policy, drop));
        let differs = units.iter().zip(&expected).position(|(a, b)| a != b);
        prop_assert_eq!(differs, None, "the first minute that differs");
        prop_assert_eq!(quick.score(&units), thorough.score(&units));
    }

    #[test]
    fn no_setting_gets_below_an_hours_least_objective(
        profiles in prop::collection::vec(any_profile(), 1..3),
        demand in any_column(20.0),
        recorded_units in prop::option::of(select(&[1, 3, 8][..])),
        (warmup, delay, backlog) in (0..150_i64, 0..90_i64, any::<bool>()),
        billing in select(&[Billing::HourlyPeak, Billing::Prorated][..]),
        price in select(&[0.01, 0.2, 2.0][..]),
    ) {
        let mut setting = Setting { enabled: true, profiles, predictive: Predictive::default() };
        setting.profiles.iter_mut().for_each(|it| it.rules.retain(|it| it.trigger.metric.is_cpu()));
        let mut history = History::of_demand(Timestamp::UNIX_EPOCH, demand);
        history.units = recorded_units.map_or(Vec::new(), |it| vec![Some(Units(it)); MINUTES]);
        let (model, [warmup, delay]) = (Model { backlog, ..Model::default() }, [warmup, delay].map(span));
        let conditions = Conditions { warmup, delay, billing, model, ..Conditions::default() };

        let replay = Replay::new(&setting, &history, &conditions).unwrap();
        let units = replay.run(&setting, Policy::Azure, drop);
        for (tally, least) in replay.tallies(&units).zip(replay.least_objectives(price)) {
            let objective = tally.billed_unit_hours + price * tally.weighted_overload_minutes as f64;
            prop_assert!(least <= objective + 1e-9, "{least} is above {objective}");
        }
    }
}
