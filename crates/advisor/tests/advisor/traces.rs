//! The policies on public load traces, at a lag of 5 minutes and a delay of 2, after a week of
//! warm-up. With `--nocapture` these print the figures of `docs/performance.md`.

use std::fs;
use std::sync::LazyLock;

use autobus_advisor::backtest::{Backtest, Conditions, Figures, Model};
use autobus_advisor::tune::Tuning;
use autobus_advisor::{History, import};
use autobus_engine::{Billing, Policy, Setting, Units};
use rayon::prelude::*;

use crate::backtest::{DAY, guide, minutes};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/traces");
const WARMUP: usize = 7 * DAY;

/// Kept out of the search for constants. They are the ten in `more/` whose names have the lowest
/// SHA-256.
const HELD_OUT: [&str; 10] = [
    "ec2-cpu-53ea38",
    "ec2-cpu-5f5533",
    "ec2-cpu-77c1ca",
    "ec2-cpu-825cc2",
    "ec2-network-in-257a54",
    "tweets-aapl",
    "tweets-fb",
    "tweets-ko",
    "tweets-pfe",
    "tweets-ups",
];

struct Trace {
    name: String,
    /// Whether it is one of the eleven that an independent simulation has figures for.
    has_reference: bool,
    history: History,
}

static TRACES: LazyLock<Vec<Trace>> = LazyLock::new(|| {
    let mut traces = Vec::new();
    for (folder, has_reference) in [(FOLDER.to_owned(), true), (format!("{FOLDER}/more"), false)] {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.extension().is_some_and(|it| it == "csv") {
                let name = path.file_stem().unwrap().to_string_lossy().into_owned();
                let imported = import::read(&fs::read(path).unwrap(), &Default::default());
                traces.push(Trace { name, has_reference, history: imported.unwrap().history });
            }
        }
    }
    assert_eq!(traces.len(), 30);
    traces
});

/// One trace under a policy, under Azure with the guide's rules, and at best.
struct Score {
    trace: &'static Trace,
    ours: Figures,
    azure: Figures,
    optimum: Figures,
    /// The longest overload that more units could have ended.
    longest: usize,
}

fn conditions() -> Conditions {
    Conditions { warmup: minutes(WARMUP), ..Conditions::default() }
}

fn score(
    trace: &'static Trace,
    setting: &Setting,
    policy: Policy,
    conditions: &Conditions,
) -> Score {
    let (guide, history) = (guide(), &trace.history);
    let azure = Backtest::run(&guide, history, conditions, &[]).unwrap();
    let ours =
        Backtest::run(setting, history, conditions, &[policy]).unwrap().runs.remove(0).outcome;
    let minutes = ours.units.iter().zip(&history.demand).skip(WARMUP);
    let short: Vec<_> =
        minutes.map(|(&size, &it)| size < Units(16) && it > Some(size.into())).collect();
    Score {
        trace,
        ours: ours.figures,
        azure: azure.baseline.outcome.figures,
        optimum: azure.optimum.figures,
        longest: short.split(|&is_short| !is_short).map(<[bool]>::len).max().unwrap(),
    }
}

fn scores(setting: &Setting, policy: Policy, conditions: &Conditions) -> Vec<Score> {
    TRACES.par_iter().map(|trace| score(trace, setting, policy, conditions)).collect()
}

/// Sums over traces, in percent of Azure's.
struct Pooled {
    bill: f64,
    /// The bill above the optimum's.
    waste: f64,
    overload: f64,
    longest: usize,
}

fn pool<'a>(name: &str, scores: impl IntoIterator<Item = &'a Score>) -> Pooled {
    let scores: Vec<_> = scores.into_iter().collect();
    let sums = |of: fn(&Score) -> Figures| {
        let each = || scores.iter().map(|score| of(score));
        let overload = each().map(|it| it.overload_minutes as f64).sum::<f64>();
        (each().map(|it| it.billed_unit_hours).sum::<f64>(), overload)
    };
    let (ours, azure, optimum) = (sums(|it| it.ours), sums(|it| it.azure), sums(|it| it.optimum));
    let pooled = Pooled {
        bill: 100.0 * ours.0 / azure.0,
        waste: 100.0 * (ours.0 - optimum.0) / (azure.0 - optimum.0),
        overload: 100.0 * ours.1 / azure.1,
        longest: scores.iter().map(|score| score.longest).max().unwrap(),
    };
    let Pooled { bill, waste, overload, longest } = pooled;
    println!(
        "{name}: {:.0} unit-hours ({bill:.1}%, waste {waste:.1}%, optimum {:.0}), \
         {} minutes ({overload:.1}%), longest {longest}",
        ours.0, optimum.0, ours.1
    );
    pooled
}

/// Pools all traces, and prints the two groups apart too.
fn pool_all(name: &str, scores: &[Score]) -> Pooled {
    let is_held_out = |score: &&Score| HELD_OUT.contains(&score.trace.name.as_str());
    pool(&format!("{name}, tuned on"), scores.iter().filter(|it| !is_held_out(it)));
    pool(&format!("{name}, held out"), scores.iter().filter(is_held_out));
    pool(&format!("{name}, all"), scores)
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn azure_matches_an_independent_simulation() {
    let scores = scores(&guide(), Policy::Azure, &conditions());
    pool_all("azure", &scores);
    let totals = |of: fn(&Score) -> Figures| {
        let each = scores.iter().filter(|it| it.trace.has_reference).map(of);
        each.fold((0.0, 0, 0), |(bill, overload, changes), it| {
            (
                bill + it.billed_unit_hours,
                overload + it.overload_minutes,
                changes + it.scale_actions,
            )
        })
    };
    assert_eq!(totals(|it| it.azure), (59_099.0, 12_929, 11_351));
    assert_eq!(totals(|it| it.optimum), (45_310.0, 29, 1_370));
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_guarded_policies_are_safer_than_azure_on_every_trace() {
    for (policy, bill, overload) in [(Policy::Rules, 100.0, 30.0), (Policy::Predictive, 97.0, 12.0)]
    {
        let scores = scores(&guide(), policy, &conditions());
        let pooled = pool_all(policy.name(), &scores);
        for Score { trace, ours, azure, .. } in &scores {
            let most = (azure.overload_minutes * 11 / 10).max(azure.overload_minutes + 30);
            assert!(ours.overload_minutes <= most, "{policy} on {}", trace.name);
        }
        assert!(pooled.bill <= bill && pooled.overload <= overload && pooled.longest <= 20);
    }
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_forecast_wins_when_the_model_is_wrong() {
    for (name, model) in Model::default().stresses() {
        let conditions = Conditions { model, ..conditions() };
        pool(&format!("rules, {name}"), &scores(&guide(), Policy::Rules, &conditions));
        let scores = scores(&guide(), Policy::Predictive, &conditions);
        let pooled = pool(&format!("predictive, {name}"), &scores);
        assert!(pooled.bill <= 105.0 && pooled.overload <= 25.0, "{name}");
    }
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn a_higher_threshold_lowers_the_forecasts_bill() {
    let mut setting = guide();
    setting.profiles[0].rules[0].trigger.threshold = 90.0;
    let pooled =
        pool_all("predictive at 90%", &scores(&setting, Policy::Predictive, &conditions()));
    assert!(pooled.bill <= 95.0 && pooled.overload <= 20.0);
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_forecast_is_safer_under_prorated_billing_too() {
    let billing = Billing::Prorated;
    let conditions =
        Conditions { billing, overload_price: billing.overload_price(), ..conditions() };
    pool("rules, prorated", &scores(&guide(), Policy::Rules, &conditions));
    let pooled = pool("predictive, prorated", &scores(&guide(), Policy::Predictive, &conditions));
    assert!(pooled.bill <= 105.0 && pooled.overload <= 30.0);
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn rules_tuned_on_one_week_beat_the_guides_on_the_rest() {
    let tune = |trace: &'static Trace| {
        let week = History::of_demand(trace.history.start, trace.history.demand[..WARMUP].to_vec());
        (
            trace,
            Tuning::run(&guide(), &week, &Conditions::default(), Policy::Azure, drop)
                .unwrap()
                .setting,
        )
    };
    let tuned: Vec<_> = TRACES.par_iter().map(tune).collect();
    let scores = |conditions: Conditions| -> Vec<_> {
        tuned.iter().map(|(trace, it)| score(trace, it, Policy::Azure, &conditions)).collect()
    };
    let kind = scores(conditions());
    pool_all("tuned", &kind);
    let eleven = pool("tuned, the first eleven", kind.iter().filter(|it| it.trace.has_reference));
    assert!(eleven.waste <= 40.0 && eleven.overload <= 40.0);
    for (name, model) in Model::default().stresses() {
        let pooled = pool(&format!("tuned, {name}"), &scores(Conditions { model, ..conditions() }));
        assert!(pooled.overload <= 50.0, "{name}");
    }
}
