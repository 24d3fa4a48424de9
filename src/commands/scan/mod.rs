//! `autobus azure scan`: what every namespace costs, what it could, and how to get there.

mod commands;
mod folder;
mod prices;
mod scanner;
mod text;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use autobus_advisor::advice::{self, Estate};
use autobus_advisor::backtest::Conditions;
use autobus_advisor::import::Invoice;
use autobus_arm::ResourceId;
use autobus_engine::{Billing, Units, Zone};
use jiff::Timestamp;

use self::folder::Folder;
use self::prices::{Price, Prices};
use self::scanner::{Scanner, Vouch};
use super::cloud::Cloud;
use super::fetched::RETENTION_DAYS;
use super::replay::{self, BillingArg};
use crate::client::Data;
use crate::output::{Format, Status};

const PRICES: &str = "Prices";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these subscriptions [default: all that the sign-in can see]
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',', value_parser = subscription)]
    subscription: Vec<ResourceId>,

    /// Only these namespaces
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    namespace: Vec<String>,

    /// How far back to go
    #[arg(long, default_value_t = 28, value_parser = 1..=RETENTION_DAYS)]
    days: i64,

    /// Write a self-contained page
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,

    /// Write the table, with every option's figures
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Keep each namespace's metrics, setting and tuned rules here. Scans reuse them for a day
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Fetch everything again, though --out has it
    #[arg(long, requires = "out")]
    refresh: bool,

    /// The units wherever nothing records them: a number or `present`, for one namespace or for all
    /// [default: leave those minutes out]
    #[arg(long, value_name = "[NAME=]N", value_parser = vouch)]
    recorded_units: Vec<Vouch>,

    /// The zone whose clocks the load follows [default: each setting's, or else UTC]
    #[arg(long, visible_alias = "timezone", value_name = "ZONE")]
    time_zone: Option<Zone>,

    /// A cost export from Azure, which gives your prices and shows how a part of an hour is billed
    #[arg(long, value_name = "CSV", help_heading = PRICES)]
    invoice: Option<PathBuf>,

    /// The price of one unit for one hour, in one region or in all [default: the invoice's, or 0.928]
    #[arg(long, value_name = "[REGION=]X", help_heading = PRICES)]
    price: Vec<Price>,

    /// The sign or the code of the prices' currency [default: the invoice's, or $]
    #[arg(long, value_name = "CODE", help_heading = PRICES)]
    currency: Option<String>,

    /// How a part of an hour is billed
    #[arg(long, value_enum, default_value_t, help_heading = PRICES)]
    billing: BillingArg,

    #[command(flatten)]
    cloud: Cloud,

    #[command(flatten)]
    data: Data,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    // A scan takes minutes, so what could spoil it is looked at first.
    let folder = args.out.map(|path| Folder::open(path, args.refresh)).transpose()?;
    let outputs = [args.report.as_deref(), args.csv.as_deref()].into_iter().flatten();
    replay::check_outputs(args.invoice.as_deref(), outputs)?;
    let invoice = args.invoice.as_deref().map(read_invoice).transpose()?;
    let prices = Prices::new(args.price, args.currency, invoice)?;
    let billing = Billing::from(args.billing);
    let conditions = Conditions {
        billing,
        overload_price: billing.overload_price(),
        currency: prices.currency.clone(),
        zone: args.time_zone,
        ..Conditions::default()
    };

    let (azure, lag) = args.cloud.connect()?;
    let scanner = Scanner {
        azure,
        runtime: tokio::runtime::Runtime::new()?,
        server: args.data.connect().ok(),
        lag,
        days: args.days,
        vouches: args.recorded_units,
        folder,
        prices,
        conditions,
    };
    let estate = scanner.scan(args.subscription, &args.namespace)?;

    if let Some(path) = &args.report {
        replay::write(path, &advice::page(&estate, Timestamp::now()))?;
    }
    if let Some(path) = &args.csv {
        let mut csv = Vec::new();
        estate.write_csv(&mut csv)?;
        replay::write(path, &String::from_utf8(csv)?)?;
    }
    format.print(&estate, text::summary)?;
    Ok(status(&estate))
}

fn status(estate: &Estate) -> Status {
    let was_read = estate.namespaces.iter().any(|row| row.monthly_cost.is_some());
    if was_read || estate.namespaces.is_empty() { Status::Fine } else { Status::Refused }
}

fn read_invoice(path: &Path) -> anyhow::Result<Invoice> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Invoice::read(file).with_context(|| path.display().to_string())
}

fn subscription(text: &str) -> anyhow::Result<ResourceId> {
    let id = text.trim().trim_start_matches("/subscriptions/");
    let is_id = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(is_id, "give a subscription's id, as `az account list` shows it");
    Ok(ResourceId::of_subscription(id))
}

fn vouch(text: &str) -> anyhow::Result<Vouch> {
    let (name, units) =
        text.split_once('=').map_or((None, text), |(name, units)| (Some(name), units));
    let units = match units {
        "present" => None,
        units => Some(units.parse::<Units>().context("write a number of units, or `present`")?),
    };
    Ok(Vouch { name: name.map(str::to_owned), units })
}
