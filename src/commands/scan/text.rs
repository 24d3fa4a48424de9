//! A scan as text: the verdict, the table, and then what to do with each namespace.

use autobus_advisor::advice::{Estate, Offer, Row};
use autobus_engine::words::{capitalised, number};
use comfy_table::CellAlignment;

use crate::output;

const HEADINGS: [&str; 9] =
    ["Namespace", "Units", "Today", "Fixed", "Azure", "autobus", "Saving", "Advice", "Flags"];
/// The columns that hold numbers.
const NUMBERS: std::ops::Range<usize> = 1..7;

pub(super) fn summary(estate: &Estate) -> String {
    if estate.namespaces.is_empty() {
        return estate.verdict();
    }
    let mut total = HEADINGS.map(|_| String::new());
    (total[0], total[2], total[6]) = (
        "Total".to_owned(),
        estate.money(estate.monthly_cost),
        estate.money(estate.monthly_saving),
    );
    let rows = estate.namespaces.iter().map(|row| cells(estate, row));
    let mut table = output::table(HEADINGS, rows.chain([total]));
    for column in table.column_iter_mut().take(NUMBERS.end).skip(NUMBERS.start) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    let legend = "Each figure is a month's bill, with any overloaded minutes in brackets. ! is more overload than today.";

    let mut parts = vec![estate.verdict(), format!("{}\n{legend}", table.trim_fmt())];
    parts.extend(estate.namespaces.iter().filter_map(details));
    parts.extend(estate.invoice.as_ref().map(|invoice| invoice.text.clone()));
    parts.push(estate.assumptions.join("\n"));
    parts.join("\n\n")
}

fn cells(estate: &Estate, row: &Row) -> [String; HEADINGS.len()] {
    let figure = |cost: f64, overload: usize, is_safe: bool| match overload {
        0 => estate.money(cost),
        _ => format!(
            "{} ({}{})",
            estate.money(cost),
            number(overload as f64, 0),
            if is_safe { "" } else { "!" }
        ),
    };
    let offer = |it: Offer| {
        figure(it.outlook.monthly_cost, it.outlook.overload_minutes, it.as_safe_as_today)
    };
    let [fixed, azure, autobus] =
        row.options.map(|it| it.all().map(|(_, it)| offer(it))).unwrap_or_default();
    let today = row.monthly_cost.zip(row.overload_minutes);
    [
        row.name.clone(),
        row.units.map(|units| units.to_string()).unwrap_or_default(),
        today.map(|(cost, overload)| figure(cost, overload, true)).unwrap_or_default(),
        fixed,
        azure,
        autobus,
        if row.saving() > 0.0 { estate.money(row.saving()) } else { String::new() },
        row.headline(),
        row.flag_kinds().join(", "),
    ]
}

fn details(row: &Row) -> Option<String> {
    let problem = row.problem.iter().map(|problem| format!("- {}", capitalised(problem)));
    let flags = row.flags.iter().map(|flag| format!("- {}", flag.text));
    let command = row.advice.iter().filter_map(|advice| advice.command.as_ref());
    let lines = problem.chain(flags).chain(command.flat_map(|it| it.lines()).map(str::to_owned));
    let lines: Vec<_> = lines.collect();
    (!lines.is_empty())
        .then(|| format!("{}: {}\n  {}", row.name, row.headline(), lines.join("\n  ")))
}
