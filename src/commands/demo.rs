//! `autobus demo`: the whole loop in under a minute, in a folder that is thrown away.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Context;
use autobus_arm::ResourceId;
use autobus_broker::load::{self, Plan};
use autobus_control::{
    Control, DeployOptions, Deployment, Happening, HistoryQuery, Kind, ROOT_RULE,
};
use autobus_engine::{Units, words};
use autobus_server::Connection;
use autobus_server::wire::Entry;
use clap::{Args as _, FromArgMatches};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::serve;
use crate::output::{self, Format, Refusal, Status};

const TEMPLATE: &str = include_str!("../../examples/demo.json");
const NAMESPACE: &str = "orders";
const QUEUE: &str = "incoming";
/// Long enough for three steps up, each with its window and cooldown.
const WAVE: Duration = Duration::from_secs(16);
const EBB: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep serving afterwards, to look at the portal, until Ctrl+C
    #[arg(long)]
    stay: bool,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let data = tempfile::Builder::new().prefix("autobus-demo-").tempdir()?;
    let deployment = Deployment {
        group: "default".to_owned(),
        name: "demo".to_owned(),
        text: TEMPLATE.to_owned(),
        arguments: Default::default(),
        options: DeployOptions { create_group: true, ..DeployOptions::default() },
    };
    let options = serve_options(data.path().as_os_str())?;
    serve::run_until(options, Some(deployment), async |control, connection| {
        show(control, connection, format).await?;
        if args.stay {
            eprintln!("Still serving from {}. Ctrl+C stops it.", data.path().display());
            std::future::pending::<()>().await;
        }
        Ok(())
    })
}

/// `serve`'s defaults on free ports. No variable is read: one may name a production database.
fn serve_options(data: &OsStr) -> anyhow::Result<serve::Args> {
    let command = serve::Args::augment_args(clap::Command::new("serve"));
    let ports = ["--api=127.0.0.1:0", "--portal=127.0.0.1:0"];
    // The guide's single steps make the better show. The guards would jump to the top at once, and
    // wait a minute to come down.
    let line = ["serve", ports[0], ports[1], "--policy=azure", "--log-level=error", "--data"];
    let line = line.map(OsStr::new).into_iter().chain([data]);
    let matches = command.mut_args(|option| option.env(None)).try_get_matches_from(line)?;
    Ok(serve::Args::from_arg_matches(&matches)?)
}

async fn show(control: &Control, connection: &Connection, format: Format) -> anyhow::Result<()> {
    let id = control.namespace(NAMESPACE).await?.id;
    let keys = control.keys(&Kind::NamespaceRule.id(&id, ROOT_RULE)).await?;
    let mut story = Story { control, id, format, began: Instant::now(), changes: Vec::new() };
    story.say(&format!(
        "Deployed examples/demo.json: the namespace `{NAMESPACE}`, a real broker held to its units' CPU."
    ))?;
    if io::stdout().is_terminal() {
        story.say(&format!("Watch it in the portal: {}", connection.portal_url))?;
    }

    story.say(&format!("\nSending and receiving at full speed for {} seconds.", WAVE.as_secs()))?;
    let wave = load::run(Plan {
        connection_string: keys.primary_connection_string,
        queue: QUEUE.to_owned(),
        rate: None,
        duration: WAVE,
        message_bytes: 256,
    });
    let outcome = tokio::select! {
        outcome = wave => outcome.context("the load failed")?,
        Err(error) = story.follow_until(|_| false) => return Err(error),
    };
    let [sent, received] = [outcome.sent, outcome.received].map(|n| words::number(n as f64, 0));
    story.say(&format!("\nThe load has ended: {sent} messages sent, {received} received."))?;

    let ebb = timeout(EBB, story.follow_until(|units| units == Some(Units(1)))).await;
    ebb.map_err(|_| Refusal("the namespace did not come back to 1 unit".to_owned()))??;
    let summary =
        json!({"sent": outcome.sent, "received": outcome.received, "changes": story.changes});
    format.print(&summary, |_| {
        "\nBack at 1 unit. Next: `autobus check` and `autobus backtest` on a setting of your own."
            .to_owned()
    })
}

/// Tells of each change as it happens.
struct Story<'a> {
    control: &'a Control,
    id: ResourceId,
    format: Format,
    began: Instant,
    changes: Vec<Entry>,
}

impl Story<'_> {
    /// Prints changes until the latest size satisfies `done`.
    async fn follow_until(&mut self, done: impl Fn(Option<Units>) -> bool) -> anyhow::Result<()> {
        loop {
            let query = HistoryQuery { changes_only: true, ..HistoryQuery::default() };
            for event in
                self.control.history(&self.id, query).await?.iter().skip(self.changes.len())
            {
                if let Happening::Changed(change) = &event.what {
                    let (seconds, bar) =
                        (self.began.elapsed().as_secs(), "█".repeat(change.to.0 as usize));
                    self.say(&format!("{seconds:>3} s  {bar:<8}  {}", change.reason()))?;
                }
                self.changes.push(event.into());
            }
            if done(self.changes.last().map_or(Some(Units(1)), |change| change.to)) {
                return Ok(());
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// With `--format json`, standard output is kept for the one document.
    fn say(&self, line: &str) -> anyhow::Result<()> {
        if self.format == Format::Text {
            return output::print(line);
        }
        eprintln!("{line}");
        Ok(())
    }
}
