//! What the names in a file mean.

use autobus_arm::metrics;
use autobus_engine::CPU;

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

    fn known(squashed: &str) -> Option<Self> {
        let name = match squashed {
            "demand" => return Some(Self::Demand),
            "units" | "messagingunits" | "mu" | "mus" | "capacity" | "observedcapacity" => {
                return Some(Self::Units);
            }
            "cpuusage" | "cpupercent" | "cpuusagepernamespace" => CPU,
            "memory" | "memorypercent" | "memorysizeusagepernamespace" => autobus_engine::MEMORY,
            _ => {
                metrics::ALL
                    .iter()
                    .find(|metric| {
                        [metric.name, metric.display_name]
                            .map(squash)
                            .iter()
                            .any(|name| name == squashed)
                    })?
                    .name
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

    /// Whether it is known to be a metric, and not just a column that may hold numbers.
    pub(super) fn is_known(&self) -> bool {
        !matches!(self, Self::Metric(name) if metrics::find(name).is_none())
    }

    pub(super) fn is_counter(&self) -> bool {
        metrics::find(self.name()).is_some_and(|metric| metric.is_counter)
    }

    /// Whether its values never reach a thousand, so that any mark in one is a decimal mark.
    pub(super) fn is_small(&self) -> bool {
        !matches!(self, Self::Metric(name) if name != autobus_engine::MEMORY)
    }

    /// What a value must be, if this one is not.
    pub(super) fn refuses(&self, value: f64) -> Option<&'static str> {
        match self {
            Self::Units if value.fract() != 0.0 || !(1.0..=1e6).contains(&value) => {
                Some("a whole number of units, 1 or more")
            }
            Self::Demand | Self::Cpu if value < 0.0 => Some("0 or more"),
            Self::Demand | Self::Cpu if value > 1e6 => Some("a million or less"),
            _ => None,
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
    fn named(word: &str) -> Option<Self> {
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
            "value" => Self::Value(None),
            "count" => Self::Count,
            "" => Self::Ignored,
            other => match (Aggregate::named(other), dimension(other)) {
                (Some(aggregate), _) => Self::Value(Some(aggregate)),
                (_, Some(name)) => Self::Dimension(name),
                _ => Self::series(header, head),
            },
        }
    }

    fn series(header: &str, head: &str) -> Self {
        let remarks = header[head.len()..].split(['(', ')', '[', ']']).map(str::trim);
        let dimension = |remark: &str| {
            let (name, value) = remark.split_once([' ', '='])?;
            Some((dimension(name)?.to_owned(), value.trim_start_matches([' ', '=']).to_owned()))
        };
        let words: Vec<_> =
            head.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect();
        let (aggregates, rest): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|word| Aggregate::named(word).is_some());
        Self::Series {
            quantity: Quantity::known(&rest.concat()).unwrap_or_else(|| Quantity::named(head)),
            dimensions: remarks.clone().filter_map(dimension).collect(),
            aggregate: remarks
                .map(squash)
                .chain(aggregates)
                .find_map(|word| Aggregate::named(&word)),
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
fn squash(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
