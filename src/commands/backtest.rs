//! `autobus backtest`: what a setting would have done, and cost, on a recorded history.

use std::collections::BTreeMap;

use anyhow::Context;
use autobus_advisor::backtest::{
    Assumptions, Backtest, BaselineKind, Conditions, Figures, LessHeadroom, Outcome, Run, Stress,
};
use autobus_advisor::report;
use autobus_engine::words::{self, count};
use autobus_engine::{Billing, Policy, Units};
use jiff::SignedDuration;
use serde::Serialize;

use super::replay::{self, ReplayArgs};
use crate::input::duration;
use crate::output::{Format, Status};

const GATE: &str = "Limits for --policy, or else for the setting's own";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this policy: azure, rules or predictive [default: all three, side by side]
    #[arg(long, value_name = "POLICY")]
    policy: Option<Policy>,

    /// Also show each policy on a namespace that throttles early, idles high, queues its work or
    /// resizes slowly
    #[arg(long)]
    stress: bool,

    /// Exit with 1 if the policy is overloaded for longer than this in all, such as 30m
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = GATE)]
    max_overload: Option<SignedDuration>,

    /// Exit with 1 if the policy costs more than this in all
    #[arg(long, value_name = "X", value_parser = replay::price, help_heading = GATE)]
    max_cost: Option<f64>,

    #[command(flatten)]
    replay: ReplayArgs,
}

#[derive(Serialize)]
struct Document {
    baseline: BaselineKind,
    policies: BTreeMap<Policy, Figures>,
    best_fixed: Fixed,
    safe_fixed: Option<Fixed>,
    optimum: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    less_headroom: Option<LessHeadroom>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stress: Vec<Stressed>,
    assumptions: Assumptions,
    billing: Billing,
    scored_minutes: usize,
    unknown_minutes: usize,
    saturated_minutes: usize,
    verdict: String,
    caveats: Vec<String>,
    exceeded: Vec<String>,
}

#[derive(Serialize)]
struct Fixed {
    units: Units,
    #[serde(flatten)]
    figures: Figures,
}

impl From<&Outcome> for Fixed {
    fn from(outcome: &Outcome) -> Self {
        Self { units: outcome.units[0], figures: outcome.figures }
    }
}

#[derive(Serialize)]
struct Stressed {
    name: &'static str,
    policies: BTreeMap<Policy, Figures>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let (loaded, history, conditions) = args.replay.load(None)?;
    let backtest = match args.policy {
        Some(policy) => Backtest::run(&loaded.setting, &history, &conditions, &[policy]),
        None => Backtest::run_all(&loaded.setting, &history, &conditions),
    }?;
    let stress = if args.stress { backtest.stress() } else { Vec::new() };

    let policy = args.policy.unwrap_or(loaded.setting.policy());
    let chosen = backtest.of(policy).context("the policy was not run")?;
    if args.policy.is_none() && args.replay.timeline.is_some() {
        eprintln!("note: the timeline is that of `{policy}`; name another with --policy");
    }
    args.replay.write_timeline(&history, &chosen.outcome)?;
    args.replay.write_report(|subject| report::backtest(&backtest, &stress, subject))?;

    let stressed = |Stress { name, policies }: &Stress| Stressed {
        name,
        policies: policies.iter().copied().collect(),
    };
    let document = Document {
        baseline: backtest.baseline.kind,
        policies: backtest.runs.iter().map(|run| (run.policy, run.outcome.figures)).collect(),
        best_fixed: Fixed::from(&backtest.fixed),
        safe_fixed: backtest.safe_fixed.as_ref().map(Fixed::from),
        optimum: backtest.optimum.figures,
        recorded: backtest.recorded.as_ref().map(|outcome| outcome.figures),
        less_headroom: backtest.less_headroom,
        stress: stress.iter().map(stressed).collect(),
        assumptions: backtest.assumptions(),
        billing: conditions.billing,
        scored_minutes: backtest.scored_minutes(),
        unknown_minutes: backtest.unknown_minutes(),
        saturated_minutes: history.saturated_minutes,
        verdict: backtest.verdict(),
        caveats: backtest.caveats(),
        exceeded: args.exceeded(chosen, &conditions),
    };
    format.print(&document, |document| text(&backtest, &stress, &document.caveats))?;
    document.exceeded.iter().for_each(|limit| eprintln!("error: {limit}"));
    Ok(if document.exceeded.is_empty() { Status::Fine } else { Status::Refused })
}

fn text(backtest: &Backtest<'_>, stress: &[Stress], caveats: &[String]) -> String {
    let (rows, conditions) = (backtest.rows(), backtest.conditions);
    let rows = rows.iter().map(|(name, outcome)| (name.as_str(), outcome.figures));
    let mut found = vec![backtest.findings().join("\n"), replay::table(rows, conditions)];
    if !stress.is_empty() {
        let rows: Vec<_> = stress.iter().flat_map(Stress::rows).collect();
        found.push("If Azure is less kind:".to_owned());
        found.push(replay::table(rows.iter().map(|(name, it)| (name.as_str(), *it)), conditions));
    }
    replay::summary(&found, conditions, caveats)
}

impl Args {
    /// The limits that a run goes past.
    fn exceeded(&self, Run { policy, outcome, .. }: &Run, conditions: &Conditions) -> Vec<String> {
        let Figures { overload_minutes, cost, .. } = outcome.figures;
        let overload = SignedDuration::from_mins(overload_minutes as i64);
        let too_long = self.max_overload.filter(|&most| overload > most).map(|most| {
            let (minutes, most) = (count(overload_minutes as f64, "minute"), words::duration(most));
            format!("the {policy} policy is overloaded for {minutes}; --max-overload is {most}")
        });
        let too_dear = self.max_cost.filter(|&most| cost > most).map(|most| {
            let [cost, most] = [cost, most].map(|amount| conditions.money(amount));
            format!("the {policy} policy costs {cost}; --max-cost is {most}")
        });
        too_long.into_iter().chain(too_dear).collect()
    }
}
