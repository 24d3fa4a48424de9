//! Every namespace's advice, added up.

use std::io;

use autobus_engine::Units;
use autobus_engine::words::{count, number};
use serde::Serialize;

use super::assessment::{Kind, NEARLY_ALL, Options, Outlook, SLACK_MINUTES_A_MONTH, cents};
use super::billing::BillingFinding;
use super::flags::Flag;
use crate::backtest::Conditions;

/// One namespace, or a subscription that could not be listed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    /// Its resource id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its region, as Azure spells it.
    pub region: String,
    /// Its size now.
    pub units: Option<Units>,
    /// The price of one of its units for an hour.
    pub price: Option<f64>,
    /// How many days of it were replayed.
    pub days: Option<f64>,
    /// Its bill for 730 hours, as recorded.
    pub monthly_cost: Option<f64>,
    /// Its overloaded minutes in those days, as recorded.
    pub overload_minutes: Option<usize>,
    /// What each option would have given.
    pub options: Option<Options>,
    /// The one to take.
    pub advice: Option<Advice>,
    /// What else is worth knowing.
    pub flags: Vec<Flag>,
    /// Why it has no advice.
    pub problem: Option<String>,
}

/// What to do with a namespace.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// The option.
    pub kind: Kind,
    /// What it comes to.
    #[serde(flatten)]
    pub outlook: Outlook,
    /// The shell commands that carry it out, joined by `&&`.
    pub command: Option<String>,
}

/// All that a scan found.
#[derive(Clone, Debug, Serialize)]
pub struct Estate {
    /// The largest saving first, and those with a problem last.
    pub namespaces: Vec<Row>,
    /// The sum of the rows' bills.
    pub monthly_cost: f64,
    /// What all the advice would save.
    pub monthly_saving: f64,
    /// The sign or the code of the currency.
    pub currency: String,
    /// What the savings are measured against: always `recorded`.
    baseline: &'static str,
    /// How many days were asked for.
    pub days: i64,
    /// What an invoice says of the billing, if one was given.
    pub invoice: Option<BillingFinding>,
    /// What the figures rest on, a sentence or two each.
    pub assumptions: Vec<String>,
    #[serde(skip)]
    pub(super) conditions: Conditions,
}

impl Row {
    /// What its advice would save in a month.
    pub fn saving(&self) -> f64 {
        let costs = self.monthly_cost.zip(self.advice.as_ref());
        costs.map_or(0.0, |(today, advice)| cents(today - advice.outlook.monthly_cost))
    }

    /// Its advice in a few words.
    pub fn headline(&self) -> String {
        match (self.advice.as_ref().map(|advice| advice.kind), self.options) {
            (None, _) => "no advice".to_owned(),
            (Some(Kind::Fixed), Some(options)) => format!("fix at {:#}", options.fixed_units),
            (Some(kind), _) => kind.words().to_owned(),
        }
    }

    /// The kinds of its flags, each once.
    pub fn flag_kinds(&self) -> Vec<&str> {
        let mut kinds: Vec<_> = self.flags.iter().map(|flag| flag.kind.as_str()).collect();
        kinds.dedup();
        kinds
    }
}

impl Kind {
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Keep => "keep as it is",
            Self::Fixed => "a fixed size",
            Self::Azure => "Azure's autoscale",
            Self::Autobus => "autobus",
        }
    }
}

impl Estate {
    /// Sorts and adds up the rows, which were replayed under `conditions` but for their price.
    pub fn new(
        mut rows: Vec<Row>,
        days: i64,
        conditions: Conditions,
        invoice: Option<BillingFinding>,
    ) -> Self {
        let cost = |row: &Row| row.monthly_cost.unwrap_or(0.0);
        rows.sort_by(|a, b| {
            (a.advice.is_none().cmp(&b.advice.is_none()))
                .then(b.saving().total_cmp(&a.saving()))
                .then(cost(b).total_cmp(&cost(a)))
                .then_with(|| (&a.name, &a.id).cmp(&(&b.name, &b.id)))
        });
        let sum = |of: &dyn Fn(&Row) -> f64| cents(rows.iter().map(of).fold(0.0, |a, b| a + b));
        Self {
            monthly_cost: sum(&cost),
            monthly_saving: sum(&Row::saving),
            currency: conditions.currency.clone(),
            baseline: "recorded",
            days,
            invoice,
            assumptions: assumptions(&rows, &conditions),
            namespaces: rows,
            conditions,
        }
    }

    /// An amount in its currency.
    pub fn money(&self, amount: f64) -> String {
        self.conditions.money(amount)
    }

    /// What it found, in a sentence or two.
    pub fn verdict(&self) -> String {
        let problems = match self.namespaces.iter().filter(|row| row.advice.is_none()).count() {
            0 => String::new(),
            1 => " One row has a problem, and no advice.".to_owned(),
            rows => format!(" {rows} rows have a problem, and no advice."),
        };
        self.total() + &problems
    }

    fn total(&self) -> String {
        let priced = self.namespaces.iter().filter(|row| row.monthly_cost.is_some()).count();
        let (namespaces, cost) =
            (count(priced as f64, "Premium namespace"), self.money(self.monthly_cost));
        let costs = if priced == 1 { "costs" } else { "cost" };
        if self.namespaces.is_empty() {
            "This sign-in can see no Premium namespace.".to_owned()
        } else if priced == 0 {
            "No namespace could be read.".to_owned()
        } else if self.namespaces.iter().all(|row| row.advice.is_none()) {
            format!("{namespaces} {costs} {cost} a month.")
        } else if self.monthly_saving <= 0.0 {
            format!("{namespaces} {costs} {cost} a month, and no safe saving was found.")
        } else {
            format!(
                "{namespaces} {costs} {cost} a month, of which {} ({}%) could be saved with about the overload of today.",
                self.money(self.monthly_saving),
                number(100.0 * self.monthly_saving / self.monthly_cost, 0),
            )
        }
    }

    /// For each option that is advised: for how many namespaces, and what it saves.
    pub fn savings_by_kind(&self) -> Vec<(Kind, usize, f64)> {
        let of_kind = |kind| {
            let rows = self
                .namespaces
                .iter()
                .filter(|row| row.advice.as_ref().is_some_and(|it| it.kind == kind));
            (kind, rows.clone().count(), rows.map(Row::saving).sum())
        };
        let all = [Kind::Fixed, Kind::Azure, Kind::Autobus].map(of_kind);
        all.into_iter().filter(|&(_, rows, _)| rows > 0).collect()
    }

    /// Writes a row for each namespace.
    pub fn write_csv(&self, to: impl io::Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(to);
        csv.write_record(columns(&Row::default(), "").map(|(name, _)| name))?;
        for row in &self.namespaces {
            csv.write_record(columns(row, &self.currency).map(|(_, cell)| as_text(cell)))?;
        }
        csv.flush()
    }
}

fn columns(row: &Row, currency: &str) -> [(&'static str, String); 23] {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let cost = |outlook: Option<Outlook>| cell(outlook.map(|it| it.monthly_cost));
    let overload = |outlook: Option<Outlook>| cell(outlook.map(|it| it.overload_minutes));
    let [fixed, azure, autobus] = [0, 1, 2].map(|at| row.options.map(|it| it.all()[at].1.outlook));
    let advice = row.advice.as_ref();
    [
        ("name", row.name.clone()),
        ("region", row.region.clone()),
        ("units", cell(row.units)),
        ("days", cell(row.days)),
        ("currency", currency.to_owned()),
        ("price", cell(row.price)),
        ("monthly_cost", cell(row.monthly_cost)),
        ("overload_minutes", cell(row.overload_minutes)),
        ("fixed_units", cell(row.options.map(|it| it.fixed_units))),
        ("fixed_monthly_cost", cost(fixed)),
        ("fixed_overload_minutes", overload(fixed)),
        ("azure_monthly_cost", cost(azure)),
        ("azure_overload_minutes", overload(azure)),
        ("autobus_monthly_cost", cost(autobus)),
        ("autobus_overload_minutes", overload(autobus)),
        ("advice", cell(advice.map(|it| format!("{:?}", it.kind).to_lowercase()))),
        ("advice_monthly_cost", cost(advice.map(|it| it.outlook))),
        ("advice_overload_minutes", overload(advice.map(|it| it.outlook))),
        ("monthly_saving", cell(advice.map(|_| row.saving()))),
        ("flags", row.flag_kinds().join(", ")),
        ("problem", cell(row.problem.as_ref())),
        ("command", cell(advice.and_then(|it| it.command.as_ref())).replace('\n', " ")),
        ("id", row.id.clone()),
    ]
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}") } else { cell }
}

fn assumptions(rows: &[Row], conditions: &Conditions) -> Vec<String> {
    let prices = || rows.iter().filter_map(|row| row.price);
    let lowest = prices().reduce(f64::min).unwrap_or(conditions.price);
    let highest = prices().fold(lowest, f64::max);
    let mut replay = Conditions { price: lowest, ..conditions.clone() }.describe();
    if highest > lowest {
        replay += &format!(
            " That is the lowest price; the highest is {}{}.",
            conditions.sign(),
            number(highest, 4)
        );
    }
    vec![
        "Today is the recorded units and overload, with the bill scaled to a month of 730 hours. \
         The options are simulated on the same demand."
            .to_owned(),
        format!(
            "The advice is the simplest option with {}% of the best saving and no more overload than \
             today, give or take {SLACK_MINUTES_A_MONTH} minutes a month. Tuned rules are judged on \
             days that their search had not seen, and a forecast's overload after its first 2 days.",
            number(100.0 * NEARLY_ALL, 0),
        ),
        replay,
        "A peak that these days did not have, such as a quarter's end or a sale, is not allowed for. \
         A fixed size cannot follow one."
            .to_owned(),
    ]
}
