//! Rehearsals, with a function in place of the real namespace.

use std::convert::Infallible;

use autobus_advisor::History;
use autobus_advisor::backtest::{Backtest, Conditions, Cue, Measured, Rehearsal};
use autobus_engine::Policy;

use crate::backtest::{DAY, guide, minutes};

/// Three synthetic days with a surge each morning, framed to the third day's from 06:00 to 12:00.
fn framed() -> (History, Conditions) {
    let demand = |minute: usize| Some(if (480..600).contains(&(minute % DAY)) { 5.5 } else { 0.6 });
    let start = "2030-01-07T00:00Z".parse().unwrap();
    let mut history = History::of_demand(start, (0..3 * DAY).map(demand).collect());
    let (mut conditions, from) = (Conditions::default(), history.time(2 * DAY + 360));
    Rehearsal::frame(&mut history, &mut conditions, Some(from), minutes(360)).unwrap();
    (history, conditions)
}

/// A namespace on which work takes `cost` times the CPU that the history says.
fn serve(cue: Cue, cost: f64) -> Result<Measured, Infallible> {
    let load = cost * cue.demand / f64::from(cue.units);
    let refused = (1.0 - 1.0 / load).max(0.0);
    Ok(Measured { cpu: 100.0 * load.min(1.0), throttled_share: refused, unsent_share: refused })
}

#[test]
fn a_namespace_that_follows_the_model_gives_the_backtest() {
    let (setting, (history, conditions)) = (guide(), framed());
    for policy in Policy::ALL {
        let backtest = Backtest::run(&setting, &history, &conditions, &[policy]).unwrap();
        let Ok(rehearsal) = Rehearsal::run(backtest, |cue| serve(cue, 1.0));
        let [measured, simulated] = rehearsal.rows().map(|(_, run)| &run.outcome);
        assert_eq!(rehearsal.played.len(), 360);
        assert_eq!(measured.units, simulated.units, "{policy}");
        assert_eq!(measured.figures.cells(&conditions), simulated.figures.cells(&conditions));
        assert_eq!(rehearsal.findings()[2], "The units were the same in all 360 minutes.");
    }
}

#[test]
fn the_policy_and_the_figures_go_by_what_was_measured() {
    let (setting, (history, conditions)) = (guide(), framed());
    let backtest = Backtest::run(&setting, &history, &conditions, &[Policy::Azure]).unwrap();
    let Ok(rehearsal) = Rehearsal::run(backtest, |cue| serve(cue, 2.0));
    let [measured, simulated] = rehearsal.rows().map(|(_, run)| &run.outcome);
    assert!(measured.figures.unit_hours > 1.3 * simulated.figures.unit_hours);
    assert!(measured.figures.overload_minutes > simulated.figures.overload_minutes);
    let findings = rehearsal.findings().join(" ");
    assert!(findings.contains("whose demand fitted the units"), "{findings}");
}

#[test]
fn a_machine_that_cannot_send_the_load_is_named() {
    let (setting, (history, conditions)) = (guide(), framed());
    let backtest = Backtest::run(&setting, &history, &conditions, &[Policy::Azure]).unwrap();
    let starved = Measured { cpu: 50.0, throttled_share: 0.0, unsent_share: 0.5 };
    let Ok(rehearsal) = Rehearsal::run(backtest, |_| Ok::<_, Infallible>(starved));
    assert_eq!(rehearsal.measured.outcome.figures.overload_minutes, 0);
    assert!(rehearsal.caveats()[1].starts_with("In 360 minutes, this machine was too busy"));
}
