//! `autobus rehearse`: a recorded history as real messages through a local namespace, sped up.

mod calibration;
mod stage;

use anyhow::{Context, ensure};
use autobus_advisor::backtest::{Assumptions, Backtest, Cue, Figures, Played, Rehearsal};
use autobus_advisor::report;
use autobus_broker::Budget;
use autobus_engine::words::{self, number};
use autobus_engine::{Ladder, Policy, Units};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tokio::runtime::Runtime;

use self::stage::{Player, Stage};
use super::replay::{self, ReplayArgs};
use super::serve::stop_signal;
use crate::input::duration;
use crate::output::{Format, Refusal, Status};

const LARGEST: Units = Units(16);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// azure, rules or predictive [default: the setting's own]
    #[arg(long, value_name = "POLICY")]
    policy: Option<Policy>,

    /// Where in the history to start: RFC 3339 (UTC if it has no offset). All before it is simulated
    /// as the warm-up [default: the start]
    #[arg(long, value_name = "TIME", value_parser = super::explain::time, conflicts_with = "warmup")]
    from: Option<Timestamp>,

    /// How much of the history to play
    #[arg(long = "for", default_value = "6h", value_name = "TIME", value_parser = duration)]
    length: SignedDuration,

    /// How many times faster than it happened: 60, or a number that divides 60
    #[arg(long, default_value_t = 60, value_name = "N", value_parser = speed)]
    speed: u32,

    /// The share of a core in one messaging unit. Make it smaller on a busy machine
    #[arg(long, default_value_t = Budget::UNIT.cores, value_name = "CORES", value_parser = unit_cores)]
    unit_cores: f64,

    #[command(flatten)]
    replay: ReplayArgs,
}

#[derive(Serialize)]
struct Document<'a> {
    policy: Policy,
    measured: Figures,
    simulated: Figures,
    messages: u64,
    findings: Vec<String>,
    assumptions: Assumptions,
    caveats: Vec<String>,
    minutes: &'a [Played],
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let (loaded, mut history, mut conditions) = args.replay.load(None)?;
    ensure!(
        conditions.ladder == Ladder::SERVICE_BUS,
        "only a namespace's setting can be rehearsed"
    );
    ensure!(args.length >= SignedDuration::from_mins(1), "--for must be at least a minute");
    Rehearsal::frame(&mut history, &mut conditions, args.from, args.length)?;
    let policy = args.policy.unwrap_or(loaded.setting.policy());
    let backtest = Backtest::run(&loaded.setting, &history, &conditions, &[policy])?;
    let played = &history.demand[history.minutes() - backtest.scored_minutes()..];
    let peak = played.iter().flatten().copied().reduce(f64::max);
    let peak = peak.context("the history has no CPU in that time, so there is no load to play")?;

    let (rehearsal, messages) = args.perform(backtest, peak.min(LARGEST.into()))?;
    args.replay.write_timeline(&history, &rehearsal.measured.outcome)?;
    args.replay.write_report(|subject| report::rehearsal(&rehearsal, subject))?;
    let document = Document {
        policy,
        measured: rehearsal.measured.outcome.figures,
        simulated: rehearsal.simulated().outcome.figures,
        messages,
        findings: rehearsal.findings(),
        assumptions: conditions.assumptions(),
        caveats: rehearsal.caveats(),
        minutes: &rehearsal.played,
    };
    format.print(&document, |document| {
        let rows = rehearsal.rows().map(|(name, run)| (name, run.outcome.figures));
        let found = [document.findings.join("\n"), replay::table(rows.into_iter(), &conditions)];
        replay::summary(&found, &conditions, &document.caveats)
    })?;
    Ok(Status::Fine)
}

impl Args {
    /// Plays the scored minutes, and tells of each change on standard error. Also gives the count
    /// of messages.
    fn perform<'a>(
        &self,
        backtest: Backtest<'a>,
        peak: f64,
    ) -> anyhow::Result<(Rehearsal<'a>, u64)> {
        let folder = tempfile::Builder::new().prefix("autobus-rehearsal-").tempdir()?;
        let runtime = Runtime::new()?;
        let mut stop = Box::pin(runtime.block_on(async { stop_signal() })?);
        let seconds_per_minute = 60 / self.speed;

        eprintln!("Measuring what a message costs on this machine.");
        let mut player = runtime.block_on(unless_stopped(&mut stop, async {
            let unit = Budget { cores: self.unit_cores, ..Budget::UNIT };
            let stage = Stage::start(folder.path(), unit).await?;
            Player::new(stage, peak, seconds_per_minute, backtest.conditions.model.backlog).await
        }))?;
        let seconds = backtest.scored_minutes() as i64 * i64::from(seconds_per_minute);
        eprintln!(
            "The peak of {} units is about {} messages a second. Playing {} in {}.",
            number(peak, 1),
            number(player.calibration.rate(peak), 0),
            words::span(backtest.scored_minutes()),
            words::duration(SignedDuration::from_secs(seconds)),
        );

        let mut last_units = None;
        let rehearsal = Rehearsal::run(backtest, |cue| {
            if last_units.replace(cue.units) != Some(cue.units) {
                eprintln!("{}", progress(cue));
            }
            runtime.block_on(unless_stopped(&mut stop, player.play(cue)))
        });
        let messages = player.stage.messages;
        runtime.block_on(player.stage.stop());
        eprintln!("{} messages went through.\n", number(messages as f64, 0));
        Ok((rehearsal?, messages))
    }
}

/// A signal ends the work with an error, so that the messages' folder is removed.
async fn unless_stopped<T>(
    stop: impl Future<Output = ()>,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = stop => Err(anyhow::anyhow!("the rehearsal was stopped")),
    };
    outcome.map_err(|error| Refusal(format!("{error:#}")).into())
}

fn progress(Cue { time, units, demand }: Cue) -> String {
    let (time, bar) = (time.strftime("%d %b %H:%M"), "█".repeat(units.0 as usize));
    format!("{time}  {bar:<16}  {units:#}, for a demand of {}", number(demand, 1))
}

/// A namespace reports once a second, so a minute must take whole seconds.
fn speed(text: &str) -> Result<u32, &'static str> {
    let speed = text.parse().ok().filter(|&speed| speed > 0 && 60 % speed == 0);
    speed.ok_or("expected 60, or a number that divides it: 30, 20, 15, 12, 10, 6, 5, 4, 3, 2 or 1")
}

/// A namespace has one thread, so its 16 units cannot be more than a core.
fn unit_cores(text: &str) -> Result<f64, &'static str> {
    let cores = text.parse().ok().filter(|cores| (0.001..=Budget::UNIT.cores).contains(cores));
    cores.ok_or("expected a number from 0.001 to 0.0625")
}
