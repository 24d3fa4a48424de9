//! Overload in a replay: what counts, what the policies make of it, and what it is compared with.
//! The fixtures are synthetic.

use autobus_advisor::backtest::{Backtest, BaselineKind, Conditions, Model};
use autobus_advisor::{History, import};
use autobus_engine::{Metric, Policy, Signal, Statistic, Units};

use crate::backtest::{DAY, guide, history, imported, minutes, office, run};

const GUARDED: [Policy; 2] = [Policy::Rules, Policy::Predictive];

fn fixture(name: &str) -> History {
    let path = format!("{}/tests/advisor/fixtures/{name}.csv", env!("CARGO_MANIFEST_DIR"));
    let options = import::Options { setting: Some(guide()), ..Default::default() };
    import::read(&std::fs::read(path).unwrap(), &options).unwrap().history
}

#[test]
fn a_day_that_runs_late_is_not_scaled_in() {
    let history = fixture("late-evening");
    let afternoon = history.minutes() - 10 * 60;
    let conditions = Conditions { warmup: minutes(afternoon), ..Conditions::default() };
    let outcome = run(&guide(), &history, &conditions, Policy::Predictive).outcome;
    assert_eq!(outcome.figures.overload_minutes, 0);
    let mut busy = (afternoon..history.minutes()).filter(|&it| history.demand[it] > Some(8.0));
    assert!(busy.all(|minute| outcome.units[minute] == Units(16)));
}

#[test]
fn a_surge_is_answered_in_one_jump() {
    for policy in GUARDED {
        let replay = run(&guide(), &fixture("surge"), &Conditions::default(), policy);
        let figures = replay.outcome.figures;
        assert!((1..=9).contains(&figures.overload_minutes), "{policy}: {figures:?}");
        let moves = replay.changes.iter().map(|it| (it.decision.from.0, it.decision.to.0));
        let jumps: Vec<_> = moves.filter(|&(_, to)| to == 16).collect();
        assert!(matches!(jumps[..], [(1 | 2, 16)]), "{policy}: {jumps:?}");
    }
    let single = Conditions { single_steps: true, ..Conditions::default() };
    let changes = run(&guide(), &fixture("surge"), &single, Policy::Rules).changes;
    assert!(changes.iter().all(|it| it.decision.to.0 <= 2 * it.decision.from.0));
}

#[test]
fn recorded_throttling_is_overload_on_that_size_and_below() {
    let (setting, history, conditions) =
        (guide(), fixture("throttled-at-45"), Conditions::default());
    let backtest = Backtest::run(&setting, &history, &conditions, &Policy::ALL).unwrap();
    let overload = |policy| backtest.of(policy).unwrap().outcome.figures.overload_minutes;
    assert_eq!(backtest.baseline.outcome.figures.overload_minutes, 3360);
    assert_eq!((backtest.fixed.units[0], overload(Policy::Azure)), (Units(16), 3360));
    assert!(GUARDED.iter().all(|&policy| overload(policy) < 200), "{}", overload(Policy::Rules));
    assert!(backtest.verdict().contains("CPU is not what limits this namespace"));
}

#[test]
fn full_memory_is_overload_and_a_little_throttling_is_not() {
    let (setting, conditions) = (guide(), Conditions::default());
    for (columns, values, overloaded) in [
        ("CPU,NamespaceMemoryUsage", "10,97", 60),
        ("CPU,NamespaceMemoryUsage", "10,81", 0),
        ("CPU,IncomingRequests,ThrottledRequests", "10,1000,9", 0),
        ("CPU,ThrottledRequests", "10,9", 60),
    ] {
        let history = imported(&setting, columns, &[values]);
        let backtest = Backtest::run(&setting, &history, &conditions, &[Policy::Rules]).unwrap();
        assert_eq!(backtest.baseline.outcome.figures.overload_minutes, overloaded, "{columns}");
        assert!(backtest.runs[0].outcome.figures.overload_minutes <= 9, "{columns}");
    }
}

#[test]
fn a_rule_on_throttling_reads_what_the_simulated_size_throttles() {
    let mut setting = guide();
    let trigger = &mut setting.profiles[0].rules[0].trigger;
    (trigger.metric, trigger.statistic) = (Metric::named(Signal::Throttled.name()), Statistic::Sum);
    let history = imported(&setting, "CPU,IncomingRequests,ThrottledRequests", &["75,1000,0"]);
    let conditions = Conditions { start_units: Some(Units(1)), ..Conditions::default() };
    assert!(run(&setting, &history, &conditions, Policy::Azure).outcome.units[20] > Units(1));
}

#[test]
fn the_verdict_starts_from_what_really_happened() {
    let (setting, history, conditions) = (guide(), fixture("fixed-8-units"), Conditions::default());
    let backtest = Backtest::run(&setting, &history, &conditions, &Policy::ALL).unwrap();
    assert_eq!(backtest.baseline.kind, BaselineKind::Recorded);
    let findings = backtest.findings();
    assert_eq!(
        findings[0],
        "Over 14 days, against the recorded $2,494 and 0 overloaded minutes, a fixed 4 units costs \
         50% less ($2,710 a month) with no overload."
    );
    assert!(findings[1].contains("but adds"), "{findings:?}");
}

#[test]
fn minutes_with_unknown_units_are_left_out_and_counted() {
    let (setting, mut history, conditions) =
        (guide(), history(DAY, |_| 1.0), Conditions::default());
    history.units = vec![Some(Units(4)); DAY];
    for unknown in [0..600, 720..780] {
        history.units[unknown.clone()].fill(None);
        history.demand[unknown].fill(None);
    }
    let backtest = Backtest::run(&setting, &history, &conditions, &[Policy::Rules]).unwrap();
    assert_eq!((backtest.unknown_minutes(), backtest.scored_minutes()), (660, 780));
    assert_eq!(backtest.baseline.outcome.figures.billed_unit_hours, 4.0 * 13.0);
    assert!(backtest.caveats()[0].starts_with("The units are not known for 660 minutes"));
}

#[test]
fn the_entity_quota_stops_every_scale_in() {
    let (setting, history) = (guide(), history(2 * DAY, |_| 0.1));
    let conditions = Conditions { floor: Some(Units::for_entities(2500)), ..Conditions::default() };
    let backtest = Backtest::run(&setting, &history, &conditions, &Policy::ALL).unwrap();
    for (name, outcome) in backtest.rows() {
        assert!(outcome.units.iter().all(|&units| units == Units(4)), "{name}");
    }
}

#[test]
fn a_backlog_makes_an_overload_last_until_it_is_worked_off() {
    let mut setting = guide();
    setting.profiles[0].rules.clear();
    let history = history(60, |minute| if minute < 10 { 4.0 } else { 1.0 });
    let overload = |backlog| {
        let conditions =
            Conditions { model: Model { backlog, ..Model::default() }, ..Conditions::default() };
        run(&setting, &history, &conditions, Policy::Azure).outcome.figures.overload_minutes
    };
    // On 2 units, 20 unit-minutes pile up and 1 is worked off each minute.
    assert_eq!((overload(false), overload(true)), (10, 29));
}

#[test]
fn the_guards_do_not_depend_on_the_model_being_kind() {
    let (mut setting, history, conditions) =
        (guide(), history(5 * DAY, office), Conditions::default());
    setting.profiles[0].rules[0].trigger.threshold = 90.0;
    let stress = Backtest::run(&setting, &history, &conditions, &Policy::ALL).unwrap().stress();
    assert_eq!(stress.len(), 4);
    for model in stress {
        let [(_, azure), guarded @ ..] = &model.policies[..] else { panic!() };
        for (policy, figures) in guarded {
            assert!(figures.overload_minutes < azure.overload_minutes, "{}: {policy}", model.name);
            assert!(figures.longest_overload_minutes <= 40, "{}: {policy} {figures:?}", model.name);
        }
    }
}

#[test]
fn money_has_its_currency_at_any_price() {
    let money = |currency: &str, amount| {
        Conditions { price: 0.8, currency: currency.to_owned(), ..Conditions::default() }
            .money(amount)
    };
    assert_eq!([money("$", 1250.0), money("EUR", -3.5)], ["$1,250", "-EUR 3.5"]);
}
