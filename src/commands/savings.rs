//! `autobus savings`: a month's bill under autobus, beside the bill without.

use autobus_advisor::backtest::Conditions;
use autobus_control::{Month, Saving, Savings};
use autobus_engine::words::number;
use comfy_table::CellAlignment;

use crate::client::{Data, Method};
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this namespace
    name: Option<String>,

    /// A month in UTC, up to 13 back [default: this one]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,

    #[command(flatten)]
    data: Data,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let client = args.data.connect()?;
    let request = client.own(Method::GET, &["savings"]);
    let savings = request.query(&[("name", args.name)]).query(&[("month", args.month)]).send()?;
    format.print(&savings, text)?;
    Ok(Status::Fine)
}

fn text(savings: &Savings) -> String {
    let Savings { month, namespaces, assumptions, .. } = savings;
    if namespaces.is_empty() {
        return format!(
            "There are no figures for {month}. They begin when a namespace on Azure is attached."
        );
    }
    let prices = Conditions::default();
    let row = |each: &Saving| {
        [
            each.name.clone(),
            if each.acting { "acting" } else { "watching" }.to_owned(),
            each.since.strftime("%F %H:%M UTC").to_string(),
            prices.money(each.baseline_cost),
            prices.money(each.cost),
            prices.money(each.amount()),
            number(each.baseline_overload_minutes as f64, 0),
            number(each.overload_minutes as f64, 0),
        ]
    };
    let headings = [
        "Namespace",
        "Mode",
        "Since",
        "Baseline",
        "autobus",
        "Saving",
        "Overloaded minutes:\nbaseline",
        "\nautobus",
    ];
    let mut table = output::table(headings, namespaces.iter().map(row));
    table.column_iter_mut().skip(3).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    format!("{}\n\n{}\n\n{assumptions}", savings.verdict(), table.trim_fmt())
}
