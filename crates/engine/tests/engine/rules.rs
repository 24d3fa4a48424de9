//! Single decisions by the rules, and the sentences that they give.

use autobus_engine::{
    Aggregation, CPU, Direction, Flapping, Ladder, MEMORY, Metric, Point, Policy, Reading, Record,
    ScaleType, Statistic, Units,
};

use crate::{NOW, Scene, minutes, rule};

fn value(scene: &Scene) -> f64 {
    match scene.record().decision.readings[0] {
        Reading::Value { value, .. } => value,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_reason_reads_as_a_sentence() {
    let bounds = |scene: &mut Scene, minimum, maximum| {
        let capacity = &mut scene.setting.profiles[0].capacity;
        (capacity.minimum, capacity.maximum) = (Units(minimum), Units(maximum));
    };
    let scenes = [
        Scene::on(2).cpu(82.0),
        Scene::on(2).cpu(75.004),
        Scene::on(4).cpu(10.0),
        Scene::on(4).cpu(50.0),
        Scene::on(16).cpu(90.0),
        Scene::on(1).cpu(5.0),
        Scene::on(3).cpu(50.0),
        Scene::on(1),
        Scene::on(8),
        Scene::on(1).with(|it| bounds(it, 4, 8)),
        Scene::on(16).with(|it| bounds(it, 1, 2)),
        Scene::on(2).with(|it| bounds(it, 2, 2)),
        Scene::on(2).cpu(90.0).with(|it| it.state.last_change = Some(NOW - minutes(2))),
        Scene::on(4).cpu(45.0).with(|it| it.rules()[1].trigger.threshold = 50.0),
        Scene::on(4).cpu(5.0).measured("ActiveMessages", 12_000.0, 4).with(|it| {
            it.rules().push(rule(Direction::Decrease, "ActiveMessages", 100.0));
        }),
        Scene::on(4).cpu(10.0).with(|it| it.state.pause.scale_in = true),
        Scene::on(4).cpu(90.0).with(|it| it.state.pause.scale_out = true),
        Scene::on(4).cpu(10.0).with(|it| it.state.floor = Some(Units(3))),
        Scene::on(4).cpu(10.0).with(|it| it.state.pinned = Some(Units(8))),
        Scene::on(4).cpu(90.0).with(|it| it.state.resizing = Some(Units(8))),
        Scene::on(4).cpu(90.0).with(|it| it.setting.enabled = false),
        Scene::on(4).with(|it| it.setting.profiles.clear()),
    ];
    insta::assert_snapshot!(scenes.map(|scene| scene.record().headline()).join("\n"));
}

#[test]
fn a_stored_record_says_the_same_later() {
    let record = Scene::on(4).measured(CPU, 20.0, 2).record();
    let stored: Record = serde_json::from_value(serde_json::to_value(&record).unwrap()).unwrap();
    assert_eq!(stored, record);
    insta::assert_snapshot!(stored.reasons().join("\n"));
}

#[test]
fn a_key_ignores_the_numbers_but_not_the_reason() {
    let key = |cpu| Scene::on(1).cpu(cpu).record().decision.key();
    assert_eq!(key(40.0), key(60.0));
    assert_ne!(key(40.0), key(5.0));
}

#[test]
fn cpu_is_restated_unless_it_was_saturated_on_fewer_units() {
    assert_eq!(value(&Scene::on(4).measured(CPU, 80.0, 2)), 40.0);
    assert_eq!(value(&Scene::on(2).measured(CPU, 96.0, 4)), 192.0);
    assert_eq!(value(&Scene::on(4).measured(CPU, 96.0, 2)), 96.0);

    let counted = |throttled| Scene::on(8).measured(CPU, 96.0, 2).throttled(throttled, 2);
    assert_eq!((value(&counted(0.0)), value(&counted(0.5))), (24.0, 48.0));
    let azure = Scene::on(4).measured(CPU, 80.0, 2).with(|it| it.options.policy = Policy::Azure);
    assert_eq!(value(&azure), 80.0);
}

#[test]
fn only_azure_lets_memory_block_a_scale_in() {
    let flapping = |policy| {
        let scene = Scene::on(4).cpu(10.0).measured(MEMORY, 60.0, 4).with(|it| {
            it.rules().push(rule(Direction::Increase, MEMORY, 90.0));
            it.options.policy = policy;
        });
        (scene.units(), scene.record().decision.flapping())
    };
    assert_eq!(flapping(Policy::Azure), (4, Some(Flapping::Blocked)));
    assert_eq!(flapping(Policy::Rules), (2, None));
}

#[test]
fn flapping_shortens_a_jump() {
    let scene =
        Scene::on(16).cpu(15.0).with(|it| it.rules()[1].action.kind = ScaleType::ExactCount);
    assert_eq!((scene.units(), scene.record().decision.flapping()), (4, Some(Flapping::Shortened)));
}

#[test]
fn steps_land_on_the_ladder() {
    let step = |units, cpu, kind, value, partitions| {
        let scene = Scene::on(units).cpu(cpu).with(|it| {
            it.state.ladder = Ladder::ServiceBus { partitions };
            it.setting.profiles[0].capacity.maximum = Units(64);
            it.rules().iter_mut().for_each(|it| (it.action.kind, it.action.value) = (kind, value));
        });
        scene.units()
    };
    assert_eq!(step(4, 90.0, ScaleType::ChangeCount, 1, 1), 8);
    assert_eq!(step(8, 1.0, ScaleType::ChangeCount, 1, 1), 4);
    assert_eq!(step(4, 90.0, ScaleType::PercentChangeCount, 150, 1), 16);
    assert_eq!(step(8, 90.0, ScaleType::ExactCount, 2, 1), 8);
    assert_eq!(step(32, 90.0, ScaleType::ServiceAllowedNextValue, 1, 4), 64);
    assert_eq!(step(4, 1.0, ScaleType::ServiceAllowedNextValue, 1, 4), 4);
}

#[test]
fn grains_pool_their_points_and_gaps_are_skipped() {
    let point = |back: i64, min, max, sum, count| Point {
        second: NOW.as_second() - 60 * back,
        min,
        max,
        sum,
        count,
        units: Units(2),
    };
    // In grains of two minutes: one outside the window, one of two points, a gap, one of one
    // point, and one that has not ended yet.
    let points = vec![
        point(11, 99.0, 99.0, 99.0, 1),
        point(8, 1.0, 5.0, 9.0, 3),
        point(7, 7.0, 7.0, 7.0, 1),
        point(4, 0.0, 0.0, 0.0, 0),
        point(1, 8.0, 12.0, 20.0, 2),
        point(0, 99.0, 99.0, 99.0, 1),
    ];
    for (statistic, aggregation, expected) in [
        (Statistic::Average, Aggregation::Average, 7.0),
        (Statistic::Average, Aggregation::Last, 10.0),
        (Statistic::Average, Aggregation::Count, 2.0),
        (Statistic::Min, Aggregation::Maximum, 8.0),
        (Statistic::Max, Aggregation::Minimum, 7.0),
        (Statistic::Sum, Aggregation::Total, 36.0),
        (Statistic::Count, Aggregation::Average, 3.0),
    ] {
        let scene = Scene::on(2).with(|it| {
            it.metrics.insert(Metric::named(CPU), points.clone());
            let trigger = &mut it.rules()[0].trigger;
            (trigger.grain, trigger.statistic, trigger.aggregation) =
                (minutes(2), statistic, aggregation);
        });
        assert_eq!(value(&scene), expected, "{statistic} then {aggregation}");
    }
}

#[test]
fn a_missing_metric_stops_a_scale_in_but_not_a_scale_out() {
    let queue = |scene: &mut Scene| scene.rules().push(rule(Direction::Increase, "Size", 1.0));
    assert_eq!(Scene::on(4).cpu(1.0).with(queue).units(), 4);
    assert_eq!(Scene::on(4).cpu(90.0).with(queue).units(), 8);
    assert!(Scene::on(4).cpu(99.0).with(queue).record().decision.metrics_missing());
}
