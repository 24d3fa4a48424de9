//! `autobus tune`: better rules for those who stay on Azure's own autoscale.

use std::path::PathBuf;

use autobus_advisor::History;
use autobus_advisor::backtest::{Assumptions, BaselineKind, Conditions, Figures};
use autobus_advisor::lint::{self, Severity};
use autobus_advisor::report;
use autobus_advisor::tune::{Aim, Tuning};
use autobus_arm::autoscale::Found;
use autobus_engine::{Policy, Predictive, PredictiveMode, Setting};
use autobus_terraform::FileFormat;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::replay::{self, ReplayArgs};
use crate::output::{Format, Status};

/// The steps of the progress bar.
const STEPS: u64 = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write the tuned setting, or the original if it is not beaten: a .tf, .bicep or .json file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Who will run the setting: azure, or rules for `autobus serve`
    #[arg(long, value_name = "POLICY", default_value = "azure")]
    policy: Policy,

    /// Let maximums, fixed sizes and a weekly schedule that forces jumps change too
    #[arg(long)]
    reshape: bool,

    #[command(flatten)]
    replay: ReplayArgs,
}

#[derive(Serialize)]
struct Document {
    baseline: BaselineKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    recorded: Option<Figures>,
    before: Figures,
    after: Figures,
    validation: Figures,
    improved: bool,
    changes: Vec<String>,
    assumptions: Assumptions,
    unknown_minutes: usize,
    verdict: String,
    caveats: Vec<String>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let file_format = FileFormat::of_path(&args.out)?;
    let (loaded, history, conditions) = args.replay.load(Some(&args.out))?;
    loaded.ensure_not_input(&args.out)?;
    let frontier = args.replay.report.is_some();
    let aim = Aim { reshape: args.reshape, frontier, ..Aim::new(args.policy) };
    let tuning = search(&loaded.setting, &history, &conditions, aim)?;

    let mut setting = tuning.setting.clone();
    if loaded.found.draft.enabled != Some(true) {
        eprintln!("note: the setting that is written is enabled, unlike the original");
    }
    if args.policy == Policy::Azure && setting.predictive.mode != PredictiveMode::Disabled {
        setting.predictive = Predictive::default();
        eprintln!("note: the predictive mode is left out, since Azure has none for Service Bus");
    }
    let resource = loaded.found.revised(&setting);
    let write =
        if has_webhooks(&resource.to_value()) { replay::write_private } else { replay::write };
    write(&args.out, &loaded.export(&resource, file_format)?)?;
    let written = Found { ladder: loaded.found.ladder, ..Found::alone(&resource) };
    for finding in lint::check(&written).iter().filter(|it| it.severity != Severity::Note) {
        eprintln!("note: `check` still finds {}: {}", finding.code, finding.message);
    }
    args.replay.write_timeline(&history, &tuning.after.outcome)?;
    args.replay.write_report(|subject| report::tuning(&tuning, subject))?;

    let changes = tuning.changes();
    let changes =
        (!changes.is_empty()).then(|| format!("What changes:\n  - {}", changes.join("\n  - ")));
    print(&tuning, changes, format)?;
    Ok(Status::Fine)
}

/// Searches, with a progress bar.
pub(super) fn search<'a>(
    setting: &'a Setting,
    history: &'a History,
    conditions: &'a Conditions,
    aim: Aim,
) -> anyhow::Result<Tuning<'a>> {
    let style = ProgressStyle::with_template("Searching {bar:40} {percent}%")?;
    let bar = ProgressBar::new(STEPS).with_style(style);
    let progress = |done: f64| bar.set_position((done * STEPS as f64) as u64);
    let tuning = Tuning::search(setting, history, conditions, aim, progress);
    bar.finish_and_clear();
    Ok(tuning?)
}

/// Prints what a search found. As text, a paragraph on the `rules` follows the figures.
pub(super) fn print(
    tuning: &Tuning<'_>,
    rules: Option<String>,
    format: Format,
) -> anyhow::Result<()> {
    let conditions = tuning.before.conditions;
    let document = Document {
        baseline: tuning.before.baseline.kind,
        recorded: tuning.before.recorded.as_ref().map(|outcome| outcome.figures),
        before: tuning.original().outcome.figures,
        after: tuning.after.outcome.figures,
        validation: tuning.validation,
        improved: tuning.improved,
        changes: tuning.changes(),
        assumptions: tuning.before.assumptions(),
        unknown_minutes: tuning.before.unknown_minutes(),
        verdict: tuning.verdict(),
        caveats: tuning.caveats(),
    };
    format.print(&document, |document| {
        let table = replay::table(tuning.rows().into_iter(), conditions);
        let mut found = vec![tuning.findings().join("\n"), table];
        found.extend(rules);
        replay::summary(&found, conditions, &document.caveats)
    })
}

/// Whether a setting calls a webhook, whose address and properties are often a secret.
fn has_webhooks(resource: &serde_json::Value) -> bool {
    let mut notifications =
        resource["properties"]["notifications"].as_array().into_iter().flatten();
    notifications.any(|it| it["webhooks"].as_array().is_some_and(|webhooks| !webhooks.is_empty()))
}
