//! What holds for any setting and any metrics.

use autobus_engine::{
    Aggregation, CPU, Capacity, Direction, Ladder, MEMORY, Metric, Operator, Point, Policy, Reason,
    Rule, ScaleType, Statistic, Units,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{NOW, Scene, minutes, rule};

prop_compose! {
    fn any_rule()(
        direction in select(Direction::ALL),
        metric in select(&[CPU, MEMORY, "Size"][..]),
        (statistic, aggregation) in (select(Statistic::ALL), select(Aggregation::ALL)),
        (operator, threshold) in (select(Operator::ALL), 0.0..120.0),
        divide_per_instance in any::<bool>(),
        kind in select(ScaleType::ALL),
        value in prop_oneof![1..20_u32, 1..300_u32, Just(u32::MAX)],
    ) -> Rule {
        let mut rule = rule(direction, metric, threshold);
        (rule.trigger.statistic, rule.trigger.aggregation) = (statistic, aggregation);
        (rule.trigger.operator, rule.trigger.divide_per_instance) = (operator, divide_per_instance);
        (rule.action.kind, rule.action.value) = (kind, value);
        rule
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_result_is_an_allowed_size_within_the_bounds(
        rules in prop::collection::vec(any_rule(), 0..6),
        ladder in select(vec![Ladder::Any, Ladder::SERVICE_BUS, Ladder::ServiceBus { partitions: 4 }]),
        mut bounds in [1..40_u32, 1..40, 1..40],
        (units, earlier) in (0..70_u32, 1..64_u32),
        (cpu, memory) in (0.0..100.0, 0.0..100.0),
        since in 0..10_i64,
        policy in select(&Policy::ALL[..]),
    ) {
        bounds.sort_unstable();
        let [minimum, default, maximum] = bounds.map(Units);
        prop_assume!((minimum.0..=maximum.0).any(|size| ladder.allows(Units(size))));
        let scene = Scene::on(units).measured(CPU, cpu, earlier).measured(MEMORY, memory, units);
        let scene = scene.with(|it| {
            *it.rules() = rules;
            it.setting.profiles[0].capacity = Capacity { minimum, maximum, default };
            (it.state.ladder, it.state.last_change) = (ladder, Some(NOW - minutes(since)));
            it.options.policy = policy;
        });

        let record = scene.record();
        let to = record.decision.to;
        prop_assert!(ladder.allows(to) && (minimum..=maximum).contains(&to), "{:?}", record.reasons());
        prop_assert!(!record.headline().contains(": ."));
    }

    #[test]
    fn no_scale_in_goes_to_a_size_that_the_newest_demand_would_overload(
        rules in prop::collection::vec(any_rule(), 0..4),
        (step, earlier_step) in (1..5_u32, 0..5_u32),
        (usual, newest) in (0.0..30.0, 0.0..100.0),
        throttled in prop_oneof![3 => Just(0.0), 1 => 0.0..0.9],
        maximum in select(&[4, 16][..]),
        policy in select(&[Policy::Rules, Policy::Predictive][..]),
    ) {
        let (units, measured_on) = (1 << step, 1 << earlier_step);
        let scene = Scene::on(units).measured(CPU, usual, measured_on).throttled(throttled, measured_on);
        let scene = scene.measured(MEMORY, 10.0, units).measured("Size", 1.0, units).with(|it| {
            let cpu = it.metrics.get_mut(&Metric::named(CPU)).unwrap().last_mut().unwrap();
            *cpu = Point::single(cpu.second, newest, cpu.units);
            it.rules().truncate(0);
            it.rules().extend(rules.into_iter().chain([rule(Direction::Decrease, "Size", 9.0)]));
            it.setting.profiles[0].capacity.maximum = Units(maximum);
            it.options.policy = policy;
        });

        let record = scene.record();
        let (to, measured_on) = (f64::from(record.decision.to), f64::from(measured_on));
        if to < f64::from(units) && record.decision.reason != Reason::AboveMaximum {
            prop_assert!(newest * measured_on / to < 95.0, "{:?}", record.reasons());
            prop_assert!(throttled < 0.01 || to > measured_on, "{:?}", record.reasons());
        }
    }
}
