//! `autobus backtest`: what a setting would have done, and cost, on a recorded history.

use std::collections::BTreeMap;

use autobus_advisor::backtest::{Backtest, Figures};
use autobus_advisor::report;
use autobus_engine::{Billing, Policy, Units};
use serde::Serialize;

use super::replay::{self, ReplayArgs};
use crate::output::{Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this policy: azure, rules or predictive [default: all three, side by side]
    #[arg(long, value_name = "POLICY")]
    policy: Option<Policy>,

    #[command(flatten)]
    replay: ReplayArgs,
}

#[derive(Serialize)]
struct Document {
    policies: BTreeMap<Policy, Figures>,
    best_fixed: Fixed,
    optimum: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<Figures>,
    billing: Billing,
    scored_minutes: usize,
    saturated_minutes: usize,
    verdict: String,
    caveats: Vec<String>,
}

#[derive(Serialize)]
struct Fixed {
    units: Units,
    #[serde(flatten)]
    figures: Figures,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let (loaded, history, conditions) = args.replay.load(None)?;
    let policies = args.policy.map_or(Policy::ALL.to_vec(), |policy| vec![policy]);
    let backtest = Backtest::run(&loaded.setting, &history, &conditions, &policies)?;

    if let Some(run) = backtest.of(args.policy.unwrap_or(loaded.setting.policy())) {
        if args.policy.is_none() && args.replay.timeline.is_some() {
            eprintln!("note: the timeline is that of `{}`; name another with --policy", run.policy);
        }
        args.replay.write_timeline(&history, &run.outcome)?;
    }
    args.replay.write_report(|subject| report::backtest(&backtest, subject))?;

    let document = Document {
        policies: backtest.runs.iter().map(|run| (run.policy, run.outcome.figures)).collect(),
        best_fixed: Fixed { units: backtest.fixed.units[0], figures: backtest.fixed.figures },
        optimum: backtest.optimum.figures,
        recorded: backtest.recorded.as_ref().map(|outcome| outcome.figures),
        billing: conditions.billing,
        scored_minutes: backtest.scored_minutes(),
        saturated_minutes: history.saturated_minutes,
        verdict: backtest.verdict(),
        caveats: backtest.caveats(),
    };
    format.print(&document, |document| {
        let rows = backtest.rows();
        let rows = rows.iter().map(|(name, outcome)| (name.as_str(), outcome.figures));
        replay::summary(&document.verdict, rows, &conditions, &document.caveats)
    })?;
    Ok(Status::Fine)
}
