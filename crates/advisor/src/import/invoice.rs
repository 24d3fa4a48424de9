//! Reads what was billed for messaging units from one of Azure's cost exports: the classic columns,
//! or FOCUS. An export has a row for everything on the bill, so it is streamed.

use std::collections::BTreeMap;
use std::io::{self, Read};

use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use csv::{ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::tz::TimeZone;

use super::number::{self, MarksSeen, Number};
use super::row::{Cell, excerpt};
use super::time::{self, WrittenTime};
use super::{DateOrder, DecimalMark};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How much of the text is searched for the header.
const HEADING_BYTES: u64 = 1 << 16;
/// Far more than any row, tags included.
const MAX_ROW_BYTES: u64 = 1 << 20;
const DAY_SECS: i64 = 86_400;

// The names that each column goes by, in lower case with only letters, the best first.
const RESOURCE: &[&str] = &["resourceid", "instanceid", "instancename"];
const DATE: &[&str] = &["chargeperiodstart", "date", "usagedatetime", "usagedate"];
const QUANTITY: &[&str] = &["consumedquantity", "quantity", "usagequantity", BLOCKS];
/// The one quantity that counts blocks such as `10 Hours`. The others count hours, whatever the unit says.
const BLOCKS: &str = "pricingquantity";
const UNIT: &[&str] = &["consumedunit", "unitofmeasure", "pricingunit"];
const COST: &[&str] =
    &["effectivecost", "billedcost", "costinbillingcurrency", "cost", "pretaxcost", "extendedcost"];
const CURRENCY: &[&str] = &["billingcurrency", "billingcurrencycode", "currency"];
const METER: &[&str] = &["xskumetername", "metername", "skumeter", "meter"];
const CHARGE: &[&str] = &["chargecategory", "chargetype"];

/// What was billed for messaging units.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invoice {
    /// Its code, such as `EUR`, if the export has one.
    pub currency: Option<String>,
    /// By namespace.
    pub charges: BTreeMap<ResourceId, Charges>,
}

/// What was billed for one namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Charges {
    /// The money, over all days.
    pub cost: f64,
    /// The unit-hours of each UTC day, counted from the Unix epoch.
    pub unit_hours: BTreeMap<i64, f64>,
}

/// Why a cost export cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum InvoiceError {
    /// The file itself.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It lacks a column that is needed.
    #[error(
        "found no header with ResourceId, Date, Quantity and a cost. In Cost Management, export \
         \"Cost and usage details\" (actual cost, or FOCUS) as CSV, and unpack it"
    )]
    NoHeader,
    /// One of its rows for messaging units.
    #[error("line {0}: {1}")]
    Row(u32, String),
    /// It is about something else.
    #[error("it has no charge for the messaging units of a Service Bus namespace")]
    NoCharges,
}

struct Columns {
    resource: usize,
    date: usize,
    quantity: usize,
    counts_blocks: bool,
    cost: usize,
    unit: Option<usize>,
    currency: Option<usize>,
    meter: Option<usize>,
    charge: Option<usize>,
}

/// One row for messaging units, as far as its own cells settle it.
struct Line {
    id: ResourceId,
    /// The hours in one of its `quantity`.
    hours: f64,
    quantity: Number,
    cost: Number,
}

impl Invoice {
    /// Reads an export in CSV.
    pub fn read(bytes: impl Read) -> Result<Self, InvoiceError> {
        let mut text = DecodeReaderBytesBuilder::new()
            .bom_override(true)
            .encoding(Some(encoding_rs::UTF_8))
            .build(bytes);
        let mut top = Vec::new();
        text.by_ref().take(HEADING_BYTES).read_to_end(&mut top)?;
        let header = |separator| {
            let mut rows = reader(separator, &top[..]).into_records().flatten();
            Some((separator, rows.find_map(|row| Columns::of(&row))?))
        };
        let (separator, columns) =
            SEPARATORS.into_iter().find_map(header).ok_or(InvoiceError::NoHeader)?;

        let mut invoice = Self::default();
        let (mut lines, mut dates) = (Vec::new(), Vec::new());
        let (mut rows, mut row) = (reader(separator, top.chain(text).take(0)), StringRecord::new());
        loop {
            let number = rows.position().line() as u32;
            let problem = |problem: String| InvoiceError::Row(number, problem);
            rows.get_mut().set_limit(MAX_ROW_BYTES);
            let has_row = rows.read_record(&mut row);
            if rows.get_ref().limit() == 0 {
                return Err(problem("the row is over 1 MiB".to_owned()));
            }
            if !has_row.map_err(io::Error::from)? {
                break;
            }
            let Some((line, date)) = columns.line(&row).map_err(problem)? else { continue };
            let currency = cell(&row, columns.currency).to_uppercase();
            if !currency.is_empty() && *invoice.currency.get_or_insert(currency.clone()) != currency
            {
                return Err(problem(format!(
                    "it is in {}, unlike the rows above; give an export in one currency",
                    excerpt(currency)
                )));
            }
            lines.push(line);
            dates.push((number, date));
        }

        let value = decimal_reader(&lines, separator);
        for (line, second) in lines.iter().zip(seconds(&dates)?) {
            let charges = invoice.charges.entry(line.id.clone()).or_default();
            charges.cost += value(line.cost);
            *charges.unit_hours.entry(second.div_euclid(DAY_SECS)).or_default() +=
                line.hours * value(line.quantity);
        }
        Ok(invoice)
    }

    /// What a unit-hour cost, over the namespaces that are `wanted`. `None` if they were not billed.
    pub fn price(&self, wanted: impl Fn(&ResourceId) -> bool) -> Option<f64> {
        let charges =
            || self.charges.iter().filter(|(id, _)| wanted(id)).map(|(_, charges)| charges);
        let cost: f64 = charges().map(|it| it.cost).sum();
        let unit_hours: f64 = charges().flat_map(|it| it.unit_hours.values()).sum();
        (cost > 0.0 && unit_hours > 0.0).then(|| (cost / unit_hours * 1e6).round() / 1e6)
    }
}

impl Columns {
    fn of(header: &StringRecord) -> Option<Self> {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
        let names: Vec<_> = header.iter().map(letters).collect();
        let find =
            |known: &[&str]| known.iter().find_map(|it| names.iter().position(|name| name == it));
        let quantity = find(QUANTITY)?;
        Some(Self {
            resource: find(RESOURCE)?,
            date: find(DATE)?,
            quantity,
            counts_blocks: names[quantity] == BLOCKS,
            cost: find(COST)?,
            unit: find(UNIT),
            currency: find(CURRENCY),
            meter: find(METER),
            charge: find(CHARGE),
        })
    }

    /// `None` for a row about anything else, such as a namespace's data transfer or a refund.
    fn line(&self, row: &StringRecord) -> Result<Option<(Line, WrittenTime)>, String> {
        let Ok(id) = cell(row, Some(self.resource)).parse::<ResourceId>() else { return Ok(None) };
        let says = |column, words: &[&str]| {
            let text = cell(row, column).to_lowercase();
            text.is_empty() || words.iter().any(|word| text.contains(word))
        };
        let is_for_units = id.is_type(NAMESPACE_TYPE)
            && says(self.meter, &["messaging unit", "premium"])
            && says(self.unit, &["hour", "day"])
            && says(self.charge, &["usage"]);
        if !is_for_units {
            return Ok(None);
        }
        let number = |column, what| {
            let text = cell(row, Some(column));
            // A spreadsheet may have put a currency's sign beside it.
            match number::read(Cell::Text(text.trim_matches(['$', '€', '£', ' ', '\u{a0}']))) {
                Number::Text | Number::Missing => {
                    Err(format!("`{}` is not a {what}", excerpt(text)))
                }
                number => Ok(number),
            }
        };
        let date = cell(row, Some(self.date));
        let date = time::read(Cell::Text(date))
            .ok_or_else(|| format!("`{}` is not a date", excerpt(date)))?;
        let (quantity, cost) = (number(self.quantity, "quantity")?, number(self.cost, "cost")?);
        Ok(Some((Line { id, hours: self.hours_in(cell(row, self.unit)), quantity, cost }, date)))
    }

    /// The hours in one of the quantity, for a unit of measure such as `1/Hour`, `10 Hours` or `1/Day`.
    fn hours_in(&self, unit: &str) -> f64 {
        let block = unit.split(|c: char| !c.is_ascii_digit()).next().and_then(|it| it.parse().ok());
        let hours = if unit.to_lowercase().contains("day") { 24.0 } else { 1.0 };
        hours * block.filter(|_| self.counts_blocks).unwrap_or(1.0)
    }
}

fn reader<R: Read>(separator: u8, text: R) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

fn cell(row: &StringRecord, column: Option<usize>) -> &str {
    column.and_then(|column| row.get(column)).unwrap_or_default().trim()
}

/// Reads a number such as `22.272` by the mark that the others give away. Failing that, it is a
/// point as Azure writes it, or a comma as it is wherever a spreadsheet saves with semicolons.
fn decimal_reader(lines: &[Line], separator: u8) -> impl Fn(Number) -> f64 + use<> {
    let mut seen = MarksSeen::default();
    for number in lines.iter().flat_map(|line| [line.quantity, line.cost]) {
        if let Number::Certain(_, Some(mark)) = number {
            seen.add(mark);
        }
    }
    let decimal = seen.only();
    move |number| match number {
        Number::Certain(value, _) => value,
        Number::Ambiguous(value, mark) => {
            let is_usual = mark == DecimalMark::Point || separator != b',';
            if decimal.map_or(is_usual, |decimal| decimal == mark) {
                value
            } else {
                1_000.0 * value
            }
        }
        Number::Missing | Number::Text => 0.0,
    }
}

/// The second at which each charge began. An export is of days in a row, so where 01/02 could be
/// read in two ways, the right one keeps them closest together. Azure's own way wins a tie.
fn seconds(dates: &[(u32, WrittenTime)]) -> Result<Vec<i64>, InvoiceError> {
    let &(first_line, _) = dates.first().ok_or(InvoiceError::NoCharges)?;
    let orders = [DateOrder::MonthFirst, DateOrder::DayFirst, DateOrder::YearFirst];
    let readings =
        orders.into_iter().flat_map(|order| time::place(dates, Some(order), &TimeZone::UTC, true));
    let span =
        |all: &Vec<i64>| all.iter().max().zip(all.iter().min()).map(|(last, first)| last - first);
    readings.min_by_key(span).ok_or_else(|| {
        InvoiceError::Row(
            first_line,
            "the dates from here on are not all written in one way".to_owned(),
        )
    })
}
