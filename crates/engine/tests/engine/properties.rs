//! What holds for any setting and any metrics.

use autobus_engine::{
    Aggregation, CPU, Capacity, Direction, Ladder, MEMORY, Operator, Policy, Rule, ScaleType,
    Statistic, Units,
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
}
