//! What the names in a file mean.

use autobus_arm::metrics;
use autobus_engine::CPU;
use jiff::Timestamp;

use super::Error;
use crate::Series;

/// What a series of values is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Quantity {
    Demand,
    Units,
    Cpu,
    /// Any other metric, by Azure's name for it or else by the file's.
    Metric(String),
}

impl Quantity {
    /// Reads a metric's name or display name.
    pub(super) fn named(name: &str) -> Self {
        Self::known(&squash(name)).unwrap_or_else(|| Self::Metric(name.trim().to_owned()))
    }

    /// Reads a known name that has been through [`squash`].
    pub(super) fn known(squashed: &str) -> Option<Self> {
        let name = match squashed {
            "demand" => return Some(Self::Demand),
            "units" | "messagingunits" | "mu" | "mus" | "capacity" | "observedcapacity" => {
                return Some(Self::Units);
            }
            "cpuusage" | "cpupercent" | "cpuusagepernamespace" => CPU,
            "memory" | "memorypercent" | "memorysizeusagepernamespace" => autobus_engine::MEMORY,
            _ => {
                let is_it = |name| squash(name) == squashed;
                metrics::ALL.iter().find(|it| is_it(it.name) || is_it(it.display_name))?.name
            }
        };
        Some(if name == CPU { Self::Cpu } else { Self::Metric(name.to_owned()) })
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Demand => "demand",
            Self::Units => "units",
            Self::Cpu => CPU,
            Self::Metric(name) => name,
        }
    }

    /// What it is when it was not measured on the namespace: a metric like any other.
    pub(super) fn of_another_resource(&self) -> Self {
        Self::Metric(self.name().to_owned())
    }

    /// Whether it is known to be a metric, and not just a column that may hold numbers.
    pub(super) fn is_known(&self) -> bool {
        !matches!(self, Self::Metric(name) if metrics::find(name).is_none())
    }

    pub(super) fn is_counter(&self) -> bool {
        metrics::find(self.name()).is_some_and(|metric| metric.is_counter)
    }

    /// Whether its values never reach a thousand, so that any mark in one is a decimal mark.
    pub(super) fn is_under_a_thousand(&self) -> bool {
        !matches!(self, Self::Metric(name) if name != autobus_engine::MEMORY)
    }

    /// What a value must be, if this one is not.
    pub(super) fn refuses(&self, value: f64) -> Option<&'static str> {
        match self {
            Self::Units if !(1.0..=1e6).contains(&value) => Some("a number of units, 1 or more"),
            Self::Demand | Self::Cpu if value < 0.0 => Some("0 or more"),
            Self::Demand | Self::Cpu if value > 1e6 => Some("a million or less"),
            _ => None,
        }
    }

    /// Whether a value that a monitoring service gave for `time` is a sample. Units of 0 mean that
    /// none were observed; any other impossible value is an error.
    pub(super) fn accepts(&self, value: f64, time: Timestamp) -> Result<bool, Error> {
        match self.refuses(value) {
            None => Ok(true),
            Some(_) if *self == Self::Units => Ok(false),
            Some(wanted) => {
                Err(Error::Malformed(format!("{} at {time} is {value}, not {wanted}", self.name())))
            }
        }
    }

    /// The aggregations that can stand for a minute's value, best first.
    pub(super) fn preference(&self) -> [Aggregate; 4] {
        use Aggregate::{Average, Maximum, Minimum, Total};
        if self.is_counter() {
            [Total, Average, Maximum, Minimum]
        } else {
            [Average, Maximum, Minimum, Total]
        }
    }
}

/// How Azure reduced an interval's samples to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Aggregate {
    Average,
    Maximum,
    Minimum,
    Total,
}

impl Aggregate {
    pub(super) fn named(word: &str) -> Option<Self> {
        match word {
            "avg" | "average" | "mean" => Some(Self::Average),
            "max" | "maximum" => Some(Self::Maximum),
            "min" | "minimum" => Some(Self::Minimum),
            "sum" | "total" => Some(Self::Total),
            _ => None,
        }
    }
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Column {
    Time,
    /// The resource that a row is about, by name or id.
    Resource,
    /// In a table with a row for each metric and time: the metric's name,
    MetricName,
    /// the value of one of its dimensions,
    Dimension(&'static str),
    /// its value, aggregated like this if the header says,
    Value(Option<Aggregate>),
    /// and how many samples that came from.
    Count,
    /// One series, in a table with a row for each time.
    Series {
        quantity: Quantity,
        dimensions: Vec<(String, String)>,
        aggregate: Option<Aggregate>,
        resource: Option<String>,
    },
    Ignored,
}

const DIMENSIONS: [&str; 4] = ["EntityName", "Replica", "OperationResult", "MessagingErrorSubCode"];

/// A dimension's name as Azure's reference spells it. Replies have it in lower case.
pub(super) fn dimension(name: &str) -> Option<&'static str> {
    DIMENSIONS.into_iter().find(|known| squash(known) == squash(name))
}

impl Column {
    /// Reads a header such as `timestamp`, `CPU (Avg), orders`, `avg_NamespaceCpuUsage` or
    /// `ActiveMessages (EntityName orders)`.
    pub(super) fn named(header: &str) -> Self {
        let head = head(header);
        match squash(head).as_str() {
            _ if names_time(header) => Self::Time,
            "resource" | "resourceid" | "resourcename" => Self::Resource,
            "metricname" | "metric" | "name" => Self::MetricName,
            "" => Self::Ignored,
            other => dimension(other).map_or_else(|| Self::values(header, head), Self::Dimension),
        }
    }

    /// A column of numbers. A query names one after its function and its source: `avg_Average`.
    fn values(header: &str, head: &str) -> Self {
        let remarks = header[head.len()..].split(['(', ')', '[', ']']).map(str::trim);
        let dimension = |remark: &str| {
            let (name, value) = remark.split_once([' ', '='])?;
            let is_resource = name.eq_ignore_ascii_case(Series::RESOURCE);
            let name = if is_resource { Series::RESOURCE } else { dimension(name)? };
            Some((name.to_owned(), value.trim_start_matches([' ', '=']).to_owned()))
        };
        let words: Vec<_> =
            head.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect();
        let (aggregates, rest): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|word| Aggregate::named(word).is_some());
        let mut aggregates = aggregates.iter().filter_map(|word| Aggregate::named(word));
        let is_name = |it: &&str| it.contains(char::is_alphabetic) && !it.contains([' ', '(', '%']);
        match rest.concat().as_str() {
            // The average of maxima and the maximum of averages are both peaks.
            "" | "value" => Self::Value(aggregates.min_by_key(|&it| it == Aggregate::Average)),
            "count" => Self::Count,
            name => Self::Series {
                quantity: Quantity::known(name).unwrap_or_else(|| Quantity::named(head)),
                dimensions: remarks.clone().filter_map(dimension).collect(),
                aggregate: (remarks.map(squash).find_map(|word| Aggregate::named(&word)))
                    .or(aggregates.next()),
                resource: (header.rsplit_once("),").map(|(_, after)| after.trim()))
                    .filter(is_name)
                    .map(str::to_owned),
            },
        }
    }

    pub(super) fn is_known_series(&self) -> bool {
        matches!(self, Self::Series { quantity, .. } if quantity.is_known())
    }
}

/// Whether a header is that of a column of times.
pub(super) fn names_time(header: &str) -> bool {
    let name = squash(head(header));
    matches!(
        name.strip_suffix("utc").unwrap_or(&name),
        "timestamp" | "time" | "date" | "datetime" | "timegenerated" | "ts"
    )
}

/// A header without the remarks after it.
fn head(header: &str) -> &str {
    header.split(['(', '[', ',']).next().unwrap_or_default()
}

/// A name without its case, spaces and punctuation.
pub(super) fn squash(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
