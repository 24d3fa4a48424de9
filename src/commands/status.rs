//! `autobus status`: each namespace's size, and why.

use autobus_engine::words;
use autobus_server::wire::{Namespace, Namespaces};
use comfy_table::ContentArrangement;

use super::history::{further, local_time};
use crate::client::{Data, Method};
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One namespace, to see the whole reasoning
    name: Option<String>,

    #[command(flatten)]
    data: Data,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let client = args.data.connect()?;
    match &args.name {
        Some(name) => show(client.namespace(name)?, format),
        None => {
            format.print(&client.own(Method::GET, &["namespaces"]).send()?, list)?;
            Ok(Status::Fine)
        }
    }
}

/// Prints one namespace. It is also the answer of each command that gives an order.
pub(super) fn show(namespace: Namespace, format: Format) -> anyhow::Result<Status> {
    format.print(&Namespaces { namespaces: vec![namespace], troubles: Vec::new() }, |one| {
        details(&one.namespaces[0])
    })?;
    Ok(Status::Fine)
}

fn list(Namespaces { namespaces, troubles }: &Namespaces) -> String {
    let troubles = troubles.iter().map(|trouble| format!("Trouble: {}\n\n", trouble.text));
    troubles.collect::<String>() + &table(namespaces)
}

fn table(namespaces: &[Namespace]) -> String {
    if namespaces.is_empty() {
        return "There is no namespace yet. `autobus deploy FILE` makes a local one, and \
                `autobus azure attach ID` watches one on Azure."
            .to_owned();
    }
    let row = |each: &Namespace| {
        [
            each.name.clone(),
            units(each),
            percent(each.cpu),
            mode(each),
            profile(each),
            other_troubles(each).chain([&each.reason]).cloned().collect::<Vec<_>>().join("\n"),
        ]
    };
    output::table(
        ["Namespace", "Units", "CPU", "Mode", "Profile", "Why"],
        namespaces.iter().map(row),
    )
    .set_content_arrangement(ContentArrangement::Dynamic)
    .trim_fmt()
}

fn details(namespace: &Namespace) -> String {
    let place = match (namespace.local, namespace.declared) {
        (true, _) => "local",
        (false, false) => "on Azure",
        (false, true) => "on Azure, declared in the configuration file",
    };
    let setting = namespace
        .setting
        .as_ref()
        .map(|id| format!("{}, under the {} policy", id.name(), namespace.policy));
    let facts = [
        ("Namespace", format!("{} ({place})", namespace.name)),
        ("Units", units(namespace)),
        ("Load", format!("CPU {}, memory {}", percent(namespace.cpu), percent(namespace.memory))),
        ("Cost", cost(namespace)),
        ("Mode", mode(namespace)),
        ("Setting", or_dash(setting)),
        ("Profile", profile(namespace)),
        ("Why", namespace.reason.clone()),
    ];
    let reasons =
        further(&namespace.reason, &namespace.reasons).map(|reason| ("", format!("- {reason}")));
    let trouble = other_troubles(namespace).map(|text| ("Trouble", text.clone()));
    facts
        .into_iter()
        .chain(reasons)
        .chain(trouble)
        .map(|(label, fact)| format!("{label:<10} {fact}\n"))
        .collect()
}

/// The troubles that the reason does not tell of already.
fn other_troubles(namespace: &Namespace) -> impl Iterator<Item = &String> {
    namespace
        .troubles
        .iter()
        .map(|trouble| &trouble.text)
        .filter(|&text| !namespace.reason.contains(text))
}

fn units(namespace: &Namespace) -> String {
    let coming = namespace.resizing_to.map(|units| format!(" -> {units}"));
    or_dash(namespace.units) + &coming.unwrap_or_default()
}

fn cost(namespace: &Namespace) -> String {
    let dollars = |amount: f64| format!("USD {}", words::number(amount.abs(), 2));
    let forecast = namespace.forecast_saving.map(|saving| {
        let verb = if saving < 0.0 { "added" } else { "saved" };
        format!("; the forecast would have {verb} {}", dollars(saving))
    });
    let since = namespace.cost_since.map(|since| since.strftime(" since %-d %b").to_string());
    format!(
        "{} this month{}, at Azure's price{}",
        dollars(namespace.cost),
        since.unwrap_or_default(),
        forecast.unwrap_or_default()
    )
}

fn mode(Namespace { mode, pause, pin, .. }: &Namespace) -> String {
    let paused = match (pause.scale_in, pause.scale_out) {
        (false, false) => "",
        (true, false) => ", scale-in paused",
        (false, true) => ", scale-out paused",
        (true, true) => ", paused",
    };
    let pinned = pin.map(|pin| format!(", pinned until {}", local_time(pin.until)));
    let waits = if mode == "watching" && !paused.is_empty() { " once applied" } else { "" };
    format!("{mode}{paused}{waits}{}", pinned.unwrap_or_default())
}

fn profile(namespace: &Namespace) -> String {
    or_dash(namespace.profile.as_deref().map(words::profile_label))
}

fn percent(value: Option<f64>) -> String {
    or_dash(value.map(|value| format!("{value:.0}%")))
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}
