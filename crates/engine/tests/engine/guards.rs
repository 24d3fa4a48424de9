//! The guards: single decisions, and stories on a namespace that answers to its units.

use autobus_engine::{
    CPU, Direction, MEMORY, Notice, Point, Policy, Record, Sampling, ScaleType, Signal, Units,
    decide,
};
use jiff::{SignedDuration, Timestamp};

use crate::{NOW, Scene, minutes, rule};

#[test]
fn every_guard_reads_as_a_sentence() {
    let working = Signal::WorkingMemory.name();
    let spike = |scene: &mut Scene| {
        let point = &mut scene.metrics.get_mut(Signal::Cpu.metric()).unwrap()[20];
        *point = Point::single(point.second, 60.0, point.units);
    };
    let scenes = [
        Scene::on(1).cpu(100.0).throttled(0.9, 1),
        Scene::on(1).cpu(100.0),
        Scene::on(2).cpu(30.0).throttled(0.2, 2),
        Scene::on(2).cpu(30.0).measured(MEMORY, 97.0, 2),
        Scene::on(16).cpu(100.0),
        Scene::on(16).cpu(10.0).throttled(0.2, 16),
        Scene::on(1).cpu(100.0).with(|it| it.options.single_steps = true),
        Scene::on(4).cpu(100.0).with(|it| it.state.pause.scale_out = true),
        Scene::on(4).cpu(100.0).with(|it| it.state.pinned = Some(Units(4))),
        Scene::on(4).cpu(100.0).with(|it| _ = it.rules().remove(0)),
        Scene::on(4).cpu(100.0).with(|it| it.options.policy = Policy::Azure),
        Scene::on(4).cpu(10.0).with(spike),
        Scene::on(4).cpu(10.0).measured(MEMORY, 91.0, 4),
        Scene::on(4).cpu(10.0).measured(MEMORY, 80.0, 4).measured(working, 45.0, 4),
    ];
    let told = scenes.map(|scene| {
        let record = scene.record();
        record.headline()
            + &record.notice().map(|it| format!("\n  Notice: {it}")).unwrap_or_default()
    });
    insta::assert_snapshot!(told.join("\n"));
}

#[test]
fn an_overload_goes_to_the_size_that_it_needs_whatever_the_cooldown() {
    let units = |share| {
        let cooling = |it: &mut Scene| it.state.last_change = Some(NOW - minutes(2));
        Scene::on(1).cpu(100.0).throttled(share, 1).with(cooling).units()
    };
    assert_eq!([0.2, 0.7, 0.85, 1.0].map(units), [2, 4, 8, 16]);
    assert_eq!(units(0.0), 4, "counts that show no throttling at 100% CPU tell nothing");
}

#[test]
fn only_two_minutes_that_overload_the_present_size_make_it_climb() {
    let calm = |scene: Scene| scene.with(|it| it.rules()[0].trigger.threshold = 101.0).units();
    assert_eq!(calm(Scene::on(4).measured(CPU, 100.0, 1)), 4);
    assert_eq!(calm(Scene::on(4).measured(CPU, 100.0, 1).throttled(0.7, 1)), 4);
    assert_eq!(
        calm(Scene::on(4).measured(CPU, 100.0, 1).throttled(0.8, 1)),
        8,
        "5 units are proven"
    );
    assert_eq!(calm(Scene::on(4).cpu(50.0).throttled(0.009, 4)), 4);
    let blip = Scene::on(4).cpu(50.0).with(|it| {
        let newest = it.metrics.get_mut(Signal::Cpu.metric()).unwrap().last_mut().unwrap();
        *newest = Point::single(newest.second, 100.0, newest.units);
    });
    assert_eq!(calm(blip), 4);
}

#[test]
fn a_stored_decision_of_the_first_release_still_reads() {
    let stored = r#"{"version":1,"profile":"always","rules":[],"zone":"UTC","decision":{
        "time":"2026-01-14T12:00:00Z","policy":"predictive","profile":0,"capacity":null,"from":2,"to":4,
        "reason":{"kind":"forecast"},"limit":null,"readings":[{"kind":"replaced"}],"fallback":null,
        "forecast":{"units":4,"from":"2026-01-14T12:00:00Z","until":"2026-01-14T13:00:00Z",
        "demand":2.6,"basis":{"kind":"saturated","minutes":6}}}}"#;
    let headline = serde_json::from_str::<Record>(stored).unwrap().headline();
    assert!(headline.ends_with("CPU has been saturated for 6 minutes."), "{headline}");
}

/// A namespace that is measured and decided on once a beat, with no lag, and resized at once.
struct Story {
    scene: Scene,
    now: Timestamp,
    beat: SignedDuration,
    sizes: Vec<u32>,
    notices: Vec<Notice>,
}

impl Story {
    fn of(scene: Scene) -> Self {
        let (beat, sizes) = (scene.setting.profiles[0].beat(), vec![scene.state.units.0]);
        Self { scene, now: NOW, beat, sizes, notices: Vec::new() }
    }

    /// Runs for some beats. `measure` gives the signals for the units in force.
    fn run<const N: usize>(&mut self, beats: usize, measure: impl Fn(f64) -> [(Signal, f64); N]) {
        let Scene { setting, state, metrics, options } = &mut self.scene;
        for _ in 0..beats {
            for (signal, value) in measure(state.units.into()) {
                let point = Point::single(self.now.as_second(), value, state.units);
                metrics.entry(signal.metric().clone()).or_default().push(point);
            }
            self.now += self.beat;
            let decision = decide(setting, state, metrics, self.now, options);
            state.lessons.adopt(&decision);
            // As after a restart.
            state.lessons = serde_json::from_value(serde_json::json!(state.lessons)).unwrap();
            self.notices.extend(decision.notice);
            if decision.is_change() {
                (state.units, state.last_change) = (decision.to, Some(self.now));
                self.sizes.push(decision.to.0);
            }
        }
    }
}

/// A namespace that asks for `demand` units, and reads `full` percent CPU when it is full.
fn serving(demand: f64, full: f64) -> impl Fn(f64) -> [(Signal, f64); 3] {
    move |units| {
        let served = demand.min(units);
        let [all, throttled] = [demand, demand - served].map(|it| 1000.0 * it);
        [
            (Signal::Cpu, full * served / units),
            (Signal::Requests, all),
            (Signal::Throttled, throttled),
        ]
    }
}

#[test]
fn throttling_that_a_step_does_not_lessen_is_left_alone_for_a_day() {
    let quota = |work: f64| {
        move |units| {
            [(Signal::Cpu, work / units), (Signal::Requests, 1000.0), (Signal::Throttled, 200.0)]
        }
    };
    let mut story = Story::of(Scene::on(4));
    story.run(60, quota(120.0));
    assert_eq!(story.sizes, [4, 8, 4]);
    assert!(matches!(story.notices[..], [Notice::Quota { tried: Units(8), .. }]));

    story.run(22 * 60, quota(10.0));
    assert_eq!(story.sizes, [4, 8, 4, 2, 1]);
    story.run(2 * 60, quota(10.0));
    assert_eq!(story.sizes[5..], [2, 1], "after a day it tries again");
}

#[test]
fn throttling_that_a_step_lessens_shows_how_much_cpu_is_too_much() {
    let mut story = Story::of(Scene::on(1));
    story.run(5 * 60, serving(7.0, 25.0));
    // At 22% CPU the rule would scale in, into the same throttling.
    assert_eq!((&story.sizes[..], &story.notices[..]), (&[1, 2, 8][..], &[][..]));
    story.run(3 * 60, serving(0.5, 25.0));
    assert_eq!(story.sizes.last(), Some(&1));
}

#[test]
fn a_size_on_which_memory_ran_out_waits_until_the_messages_have_fallen() {
    let holding = |stored: f64| {
        move |units: f64| {
            let memory = if stored > 1000.0 * units { 99.0 } else { 78.0 };
            [(Signal::Cpu, 2.0), (Signal::Memory, memory), (Signal::Stored, stored)]
        }
    };
    let mut story = Story::of(Scene::on(1));
    story.run(30 * 60, holding(1500.0));
    assert_eq!(story.sizes, [1, 4, 2]);
    story.run(10, holding(200.0));
    assert_eq!(story.sizes, [1, 4, 2, 1]);

    let mut story = Story::of(Scene::on(1));
    story.run(5, holding(1500.0));
    let dead_letters = |_| [(Signal::Cpu, 2.0), (Signal::Memory, 20.0), (Signal::Stored, 1500.0)];
    story.run(6 * 24 * 60, dead_letters);
    assert_eq!(story.sizes, [1, 4, 2]);
    story.run(25 * 60, dead_letters);
    assert_eq!(story.sizes, [1, 4, 2, 1], "or for a week");
}

#[test]
fn a_step_is_not_taken_back_while_a_scale_out_rule_fires() {
    let mut story =
        Story::of(Scene::on(8).with(|it| it.rules().push(rule(Direction::Increase, MEMORY, 75.0))));
    story.run(60, |_| {
        [
            (Signal::Cpu, 15.0),
            (Signal::Memory, 80.0),
            (Signal::Requests, 1000.0),
            (Signal::Throttled, 200.0),
        ]
    });
    assert_eq!(story.sizes, [8, 16]);
}

#[test]
fn the_cpu_of_an_idle_namespace_is_not_learned_as_its_ceiling() {
    let mut story = Story::of(Scene::on(1));
    story.run(20, serving(1.5, 3.0));
    assert_eq!((story.sizes[1], story.scene.state.lessons.ceiling()), (2, 95.0));
}

#[test]
fn memory_that_is_not_cache_is_given_room_before_it_runs_out() {
    let mut story = Story::of(Scene::on(1));
    story.run(180, |units| {
        [(Signal::Cpu, 2.0), (Signal::Memory, 82.0), (Signal::WorkingMemory, 82.0 / units)]
    });
    assert_eq!(story.sizes, [1, 2]);

    let paged_out = |units| [(Signal::Cpu, 2.0), (Signal::WorkingMemory, 60.0 / units)];
    story.run(50, paged_out);
    assert_eq!(story.sizes, [1, 2], "a dip is not trusted");
    story.run(15, paged_out);
    assert_eq!(story.sizes, [1, 2, 1]);
}

#[test]
fn people_are_told_once_that_it_cannot_grow_and_once_that_it_has_recovered() {
    for policy in Policy::ALL {
        let mut story = Story::of(Scene::on(16).with(|it| it.options.policy = policy));
        for demand in [20.0, 10.0, 20.0] {
            story.run(5, serving(demand, 100.0));
        }
        assert_eq!(story.notices, [Notice::CannotGrow], "{policy}");
        story.run(30, serving(10.0, 100.0));
        assert_eq!(story.notices, [Notice::CannotGrow, Notice::Recovered], "{policy}");
    }
}

#[test]
fn a_setting_in_seconds_behaves_as_one_in_minutes() {
    let sizes = |scene: Scene| {
        let mut story = Story::of(scene);
        story.run(3, serving(6.0, 100.0));
        story.run(55, serving(0.1, 100.0));
        let held = story.sizes.clone();
        story.run(30, serving(0.1, 100.0));
        (held, story.sizes)
    };
    let in_seconds = Scene::on(1).with(|it| {
        it.options.sampling = Sampling::LOCAL;
        for rule in it.rules() {
            let (trigger, action) = (&mut rule.trigger, &mut rule.action);
            for time in [&mut trigger.grain, &mut trigger.window, &mut action.cooldown] {
                *time /= 60;
            }
        }
    });
    let expected = (vec![1, 2, 8], vec![1, 2, 8, 4, 2, 1]);
    assert_eq!((sizes(Scene::on(1)), sizes(in_seconds)), (expected.clone(), expected));
}

#[test]
fn a_rule_on_a_queue_cannot_scale_in_a_busy_namespace() {
    let scene = Scene::on(4).cpu(60.0).measured("ActiveMessages", 0.0, 4).with(|it| {
        let rules = [(Direction::Increase, 1000.0), (Direction::Decrease, 10.0)];
        *it.rules() = rules.map(|(way, at)| rule(way, "ActiveMessages", at)).to_vec();
    });
    assert_eq!(scene.units(), 4);
    assert_eq!(scene.with(|it| it.options.policy = Policy::Azure).units(), 2);
}

#[test]
fn single_steps_never_cut_what_a_rule_asks_for() {
    let scene = Scene::on(1).cpu(100.0).throttled(0.85, 1).with(|it| {
        it.options.single_steps = true;
        (it.rules()[0].action.kind, it.rules()[0].action.value) = (ScaleType::ExactCount, 4);
    });
    assert_eq!(scene.units(), 4);
}

#[test]
fn what_a_forecast_may_take_away_an_overload_gets_back_with_no_rule() {
    let units = |policy| {
        let scene = Scene::on(2).cpu(100.0).with(|it| it.rules().clear());
        scene.with(|it| it.options.policy = policy).units()
    };
    assert_eq!([Policy::Rules, Policy::Predictive].map(units), [2, 8]);
}
