//! A namespace's recorded past, minute by minute: what a backtest replays.

use autobus_engine::{Metric, Units};
use jiff::Timestamp;

/// Recorded metrics on a grid of whole minutes. Every column starts at `start`.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// When the first minute began. It is on a whole minute.
    pub start: Timestamp,
    /// The work asked of the namespace in each minute, in units' worth of CPU: 75% of 4 units is
    /// 3.0. `None` is a gap. Its length is the history's, even if CPU was not recorded at all.
    pub demand: Vec<Option<f64>>,
    /// The units in force in each minute, or nothing if they were not recorded.
    pub units: Vec<Option<Units>>,
    /// How many minutes were recorded at saturation, where true demand is unknown.
    pub saturated_minutes: usize,
    /// The metrics other than CPU, which are replayed as recorded.
    pub series: Vec<Series>,
}

/// One recorded metric, or one combination of its dimensions.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Azure's name for the metric.
    pub name: String,
    /// The name and value of each dimension that the series was split by.
    pub dimensions: Vec<(String, String)>,
    /// The value in each minute. `None` is a gap.
    pub values: Vec<Option<f64>>,
}

impl History {
    /// A history of demand alone.
    pub fn of_demand(start: Timestamp, demand: Vec<Option<f64>>) -> Self {
        Self { start, demand, units: Vec::new(), saturated_minutes: 0, series: Vec::new() }
    }

    /// How many minutes it spans, gaps included.
    pub fn minutes(&self) -> usize {
        self.demand.len()
    }

    /// Whether CPU was recorded at all.
    pub fn has_demand(&self) -> bool {
        self.demand.iter().any(Option::is_some)
    }

    /// When a minute began.
    pub fn time(&self, minute: usize) -> Timestamp {
        let second = self.start.as_second().saturating_add(60 * minute as i64);
        Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
    }

    /// When the last minute ended.
    pub fn end(&self) -> Timestamp {
        self.time(self.minutes())
    }
}

impl Series {
    /// The name with the dimensions: `ActiveMessages (EntityName orders)`.
    pub fn label(&self) -> String {
        let dimensions = self.dimensions.iter().map(|(name, value)| format!(" ({name} {value})"));
        std::iter::once(self.name.clone()).chain(dimensions).collect()
    }

    /// Whether a rule on `metric` reads this series.
    pub fn is_read_by(&self, metric: &Metric) -> bool {
        let value_of = |wanted: &str| {
            let found = self.dimensions.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.as_str())
        };
        self.name.eq_ignore_ascii_case(&metric.name) && metric.selects(value_of)
    }
}
