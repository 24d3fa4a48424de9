//! `autobus history`: what happened to a namespace, and why.

use autobus_control::{Delivery, DeliveryStatus};
use autobus_server::wire::{Entry, History};
use comfy_table::ContentArrangement;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::client::{Data, Method};
use crate::input;
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace [default: all of them, up to the newest 1,000 entries]
    name: Option<String>,

    /// Also show reasons for holding, decisions that were only watched, failures and orders
    #[arg(long)]
    all: bool,

    /// Only this far back, such as 2h or 7d
    #[arg(long, value_name = "TIME", value_parser = input::duration)]
    since: Option<SignedDuration>,

    /// Only the newest so many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    last: Option<u32>,

    /// Show the whole reasoning of each decision
    #[arg(long)]
    why: bool,

    #[command(flatten)]
    data: Data,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let from = args.since.and_then(|since| Timestamp::now().checked_sub(since).ok());
    let client = args.data.connect()?;
    let (all, request) = match &args.name {
        Some(name) => {
            // What a namespace that is only watched would have done is all that there is to see of it.
            let all = args.all || client.namespace(name)?.mode == "watching";
            (all, client.own(Method::GET, &["namespaces", name, "history"]))
        }
        None => (args.all, client.own(Method::GET, &["history"])),
    };
    let history: History = request
        .query(&[("all", all)])
        .query(&[("from", from)])
        .query(&[("last", args.last)])
        .send()?;
    format.print(&history, |History { changes, events }| {
        table(events.as_ref().unwrap_or(changes), &args)
    })?;
    Ok(Status::Fine)
}

fn table(entries: &[Entry], args: &Args) -> String {
    let when = if args.since.is_some() { " in that time" } else { "" };
    let rows = entries.iter().map(|entry| row(entry, args.why));
    let mut table = match &args.name {
        Some(name) if entries.is_empty() => {
            return format!("The size of `{name}` has not changed{when}; --all shows why.");
        }
        None if entries.is_empty() => {
            return format!("No size has changed{when}; --all shows what else happened.");
        }
        Some(_) => output::table(["Time", "Units", "Why"], rows),
        None => {
            let named = |(entry, [time, units, why]): (&Entry, [String; 3])| {
                [time, entry.namespace.as_ref().map_or("", |id| id.name()).to_owned(), units, why]
            };
            output::table(
                ["Time", "Namespace", "Units", "Why"],
                entries.iter().zip(rows).map(named),
            )
        }
    };
    table.set_content_arrangement(ContentArrangement::Dynamic).trim_fmt()
}

fn row(entry: &Entry, why: bool) -> [String; 3] {
    let units = match (entry.from.zip(entry.to), entry.kind.as_str()) {
        (Some((from, to)), "changed") => format!("{from} -> {to}"),
        (Some((from, to)), "watched") => format!("({from} -> {to})"),
        (Some((from, to)), _) => format!("{from} -> {to}..."),
        (None, _) => String::new(),
    };
    let reasons = further(&entry.reason, &entry.reasons).filter(|_| why).cloned();
    let author = entry.by.iter().map(|author| format!("By {author}"));
    let differences = entry.differences.iter().map(ToString::to_string);
    let details = (reasons.chain(author).chain(differences))
        .chain(entry.deliveries.iter().map(delivery))
        .map(|line| format!("\n- {line}"));
    [local_time(entry.time), units, entry.reason.clone() + &details.collect::<String>()]
}

/// The reasons that `said` has not given already.
pub(super) fn further<'a>(
    said: &'a str,
    reasons: &'a [String],
) -> impl Iterator<Item = &'a String> {
    reasons.iter().filter(move |reason| !said.contains(*reason))
}

pub(super) fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

/// How one notification went.
pub(super) fn delivery(Delivery { to, status, problem, .. }: &Delivery) -> String {
    let problem = problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
    match status {
        DeliveryStatus::Delivered => format!("Told {to}"),
        DeliveryStatus::Pending => format!("Still trying to tell {to}{problem}"),
        DeliveryStatus::Failed => format!("Could not tell {to}{problem}"),
    }
}
