//! The policies on public load traces, at a lag of 5 minutes and a delay of 2, after a week of
//! warm-up. With `--nocapture` these print the figures of `docs/performance.md`.

use std::fs;

use autobus_advisor::backtest::{Backtest, Conditions, Figures};
use autobus_advisor::tune::Tuning;
use autobus_advisor::{History, import};
use autobus_engine::{Billing, Policy, Setting};
use rayon::prelude::*;

use crate::backtest::{DAY, guide, minutes};

const TRACES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/traces");

/// One trace's figures, or the sums of several: a policy's, Azure's and the optimum's.
struct Score {
    name: String,
    figures: [Figures; 3],
}

impl Score {
    /// The bill above the optimum's, and the overload, in percent of Azure's.
    fn shares(&self) -> (f64, f64) {
        let [ours, azure, optimum] = self.figures;
        let waste = |figures: Figures| figures.billed_unit_hours - optimum.billed_unit_hours;
        let overload = ours.overload_minutes as f64 / azure.overload_minutes as f64;
        (100.0 * waste(ours) / waste(azure), 100.0 * overload)
    }
}

/// Runs the setting that `choose` makes for each trace under `policy`, and sums the figures. No
/// trace may be clearly worse than under Azure on both bill and overload.
fn pooled(policy: Policy, billing: Billing, scale: f64, choose: fn(&History) -> Setting) -> Score {
    let overload_price = billing.overload_price();
    let conditions =
        Conditions { warmup: minutes(7 * DAY), billing, overload_price, ..Conditions::default() };
    let mut paths: Vec<_> =
        fs::read_dir(TRACES).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "csv"));
    let scores = paths.par_iter().map(|path| {
        let mut history =
            import::read(&fs::read(path).unwrap(), &Default::default()).unwrap().history;
        history.demand.iter_mut().flatten().for_each(|it| *it = (*it * scale * 1e3).round() / 1e3);
        let (guide, setting) = (guide(), choose(&history));
        let azure = Backtest::run(&guide, &history, &conditions, &[Policy::Azure]).unwrap();
        let ours = Backtest::run(&setting, &history, &conditions, &[policy]).unwrap();
        let figures =
            [&ours.runs[0].outcome, &azure.runs[0].outcome, &azure.optimum].map(|it| it.figures);
        Score { name: path.display().to_string(), figures }
    });

    let mut total = Score {
        name: format!("{policy}, {billing:?}, demand x{scale}"),
        figures: Default::default(),
    };
    for Score { name, figures: figures @ [ours, azure, _] } in scores.collect::<Vec<_>>() {
        let dearer = ours.billed_unit_hours > 1.05 * azure.billed_unit_hours;
        assert!(
            !dearer || ours.overload_minutes <= azure.overload_minutes + 30,
            "{name}: {figures:?}"
        );
        for (sum, figures) in total.figures.iter_mut().zip(figures) {
            sum.billed_unit_hours += figures.billed_unit_hours;
            sum.overload_minutes += figures.overload_minutes;
            sum.scale_actions += figures.scale_actions;
        }
    }
    let (waste, overload) = total.shares();
    let [ours, azure, _] = total.figures.map(totals);
    println!(
        "{}: {ours:?} against {azure:?}; waste {waste:.1}%, overload {overload:.1}%",
        total.name
    );
    total
}

fn totals(figures: Figures) -> (f64, usize, usize) {
    (figures.billed_unit_hours.round(), figures.overload_minutes, figures.scale_actions)
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_rules_match_an_independent_simulation() {
    let [rules, azure, optimum] =
        pooled(Policy::Rules, Billing::HourlyPeak, 1.0, |_| guide()).figures;
    assert_eq!(totals(azure), (59_099.0, 12_929, 11_351));
    assert_eq!(totals(rules), (53_279.0, 10_660, 4_927));
    assert_eq!(totals(optimum), (45_310.0, 29, 1_370));
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_forecast_leaves_little_of_azures_waste_and_overload() {
    for (scale, most) in [(1.0, 15.0), (0.8, 20.0), (0.6, 15.0)] {
        let (waste, overload) =
            pooled(Policy::Predictive, Billing::HourlyPeak, scale, |_| guide()).shares();
        assert!(waste <= 15.0 && overload <= most);
    }
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_forecast_wins_under_prorated_billing_too() {
    let [ours, azure, _] = pooled(Policy::Predictive, Billing::Prorated, 1.0, |_| guide()).figures;
    assert!(ours.billed_unit_hours <= 0.9 * azure.billed_unit_hours);
    assert!(2 * ours.overload_minutes <= azure.overload_minutes);
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn rules_tuned_on_one_week_beat_the_guides_on_the_rest() {
    let tune = |history: &History| {
        let week = History::of_demand(history.start, history.demand[..7 * DAY].to_vec());
        Tuning::run(&guide(), &week, &Conditions::default(), Policy::Azure, drop).unwrap().setting
    };
    let (waste, overload) = pooled(Policy::Azure, Billing::HourlyPeak, 1.0, tune).shares();
    assert!(waste <= 40.0 && overload <= 40.0);
}
