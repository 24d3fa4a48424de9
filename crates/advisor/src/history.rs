//! A namespace's recorded past, minute by minute: what a backtest replays.

use autobus_engine::words::resource_name;
use autobus_engine::{CPU, Load, Metric, Point, Units, series};
use jiff::Timestamp;

/// Recorded metrics on a grid of whole minutes. Every column starts at `start`.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// When the first minute began. It is on a whole minute.
    pub start: Timestamp,
    /// How many minutes each recorded value covered.
    pub grain: usize,
    /// The work asked of the namespace in each minute, in units' worth of CPU: 75% of 4 units is
    /// 3.0. `None` is a gap. Its length is the history's, even if CPU was not recorded at all.
    pub demand: Vec<Option<f64>>,
    /// The units in force in each minute, or nothing if they were not recorded.
    pub units: Vec<Option<Units>>,
    /// How many minutes were recorded at saturation, where true demand is unknown. It is 0 if
    /// the demand was given, and not worked out from CPU.
    pub saturated_minutes: usize,
    /// The other metrics, which are replayed as recorded, and each replica's CPU if it was split.
    pub series: Vec<Series>,
    /// The lowest sample in each minute, of the series for which it was recorded. CPU may be one.
    pub minima: Vec<Series>,
    /// The highest sample, likewise.
    pub maxima: Vec<Series>,
}

/// One recorded metric, or one combination of its dimensions.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Azure's name for the metric.
    pub name: String,
    /// The name and value of each dimension that the series was split by.
    pub dimensions: Vec<(String, String)>,
    /// The value in each minute. `None` is a gap. It is empty if the file names the series but has
    /// no values for it, or no rule reads them.
    pub values: Vec<Option<f64>>,
}

impl History {
    /// A history of demand alone.
    pub fn of_demand(start: Timestamp, demand: Vec<Option<f64>>) -> Self {
        Self {
            start,
            grain: 1,
            demand,
            units: Vec::new(),
            saturated_minutes: 0,
            series: Vec::new(),
            minima: Vec::new(),
            maxima: Vec::new(),
        }
    }

    /// The minutes from the first to the last of a namespace's measured `cpu`, which is oldest
    /// first. `None` if there is none.
    pub fn of_cpu(cpu: &[Point]) -> Option<Self> {
        let (first, last) = (minute_of(cpu.first()?), minute_of(cpu.last()?));
        let start = Timestamp::from_second(first * 60).ok()?;
        let mut history = Self::of_demand(start, vec![None; (last - first + 1) as usize]);
        let cpu = &series::minutes(CPU, cpu.to_vec());
        history.units = history.lay(cpu, |it| it[0].units);
        history.demand = history.lay(cpu, |it| mean(it) * f64::from(it[0].units) / 100.0);
        history.saturated_minutes = cpu.iter().filter(|it| it.mean() >= Load::SATURATED).count();
        history.add(&Metric::named(CPU), Vec::new(), cpu);
        Some(history)
    }

    /// Adds the measured points of a metric, as a series with these dimensions.
    pub fn add(
        &mut self,
        metric: &Metric,
        mut dimensions: Vec<(String, String)>,
        points: &[Point],
    ) {
        dimensions.extend(Series::resource_of(metric));
        let is_counter = autobus_arm::metrics::find(&metric.name).is_some_and(|it| it.is_counter);
        let [values, minima, maxima] = [if is_counter { total } else { mean }, lowest, highest]
            .map(|value| Series {
                name: metric.name.clone(),
                dimensions: dimensions.clone(),
                values: self.lay(points, value),
            });
        // The mean of the whole namespace's CPU is in `demand`.
        self.series.extend((!metric.is_cpu() || !dimensions.is_empty()).then_some(values));
        self.minima.push(minima);
        self.maxima.push(maxima);
    }

    /// A value for each of its minutes that has points.
    fn lay<T: Clone>(&self, points: &[Point], value: impl Fn(&[Point]) -> T) -> Vec<Option<T>> {
        let mut column = vec![None; self.minutes()];
        for points in points.chunk_by(|a, b| minute_of(a) == minute_of(b)) {
            let index = usize::try_from(minute_of(&points[0]) - self.start.as_second() / 60).ok();
            if let Some(slot) = index.and_then(|index| column.get_mut(index)) {
                *slot = Some(value(points));
            }
        }
        column
    }

    /// Keeps only so many minutes from the start.
    pub fn truncate(&mut self, minutes: usize) {
        let cut = self.demand.iter().zip(&self.units).skip(minutes);
        let cpu = cut.filter_map(|(demand, units)| Some(100.0 * (*demand)? / f64::from((*units)?)));
        let saturated = cpu.filter(|&cpu| cpu >= Load::SATURATED).count();
        self.saturated_minutes = self.saturated_minutes.saturating_sub(saturated);
        self.demand.truncate(minutes);
        self.units.truncate(minutes);
        let series = self.series.iter_mut().chain(&mut self.minima).chain(&mut self.maxima);
        series.for_each(|series| series.values.truncate(minutes));
    }

    /// How many minutes it spans, gaps included.
    pub fn minutes(&self) -> usize {
        self.demand.len()
    }

    /// The earliest size that was recorded.
    pub(crate) fn first_units(&self) -> Option<Units> {
        self.units.iter().find_map(|&units| units)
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
    /// The dimension that marks a series as that of another resource than the namespace.
    pub const RESOURCE: &str = "Resource";

    /// That dimension with its value, if `metric` is another resource's.
    pub(crate) fn resource_of(metric: &Metric) -> Option<(String, String)> {
        Some((Self::RESOURCE.to_owned(), resource_name(metric.resource.as_ref()?).to_owned()))
    }

    /// The name with the dimensions: `ActiveMessages (EntityName orders)`.
    pub fn label(&self) -> String {
        let dimensions = self.dimensions.iter().map(|(name, value)| format!(" ({name} {value})"));
        std::iter::once(self.name.clone()).chain(dimensions).collect()
    }

    /// Whether it has the name of `metric`, and passes the conditions on its dimensions.
    pub fn is_read_by(&self, metric: &Metric) -> bool {
        self.name.eq_ignore_ascii_case(&metric.name) && metric.selects(|name| self.dimension(name))
    }

    /// Whether it is all of its resource's metric, and not one part of a split.
    pub(crate) fn is_total(&self) -> bool {
        self.dimensions.iter().all(|(name, _)| name == Self::RESOURCE)
    }

    pub(crate) fn dimension(&self, wanted: &str) -> Option<&str> {
        let found = self.dimensions.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    }
}

fn minute_of(point: &Point) -> i64 {
    point.second.div_euclid(60)
}

fn total(points: &[Point]) -> f64 {
    points.iter().map(|point| point.sum).sum()
}

fn mean(points: &[Point]) -> f64 {
    total(points) / points.iter().map(|point| f64::from(point.count)).sum::<f64>()
}

fn lowest(points: &[Point]) -> f64 {
    points.iter().map(|point| point.min).fold(f64::MAX, f64::min)
}

fn highest(points: &[Point]) -> f64 {
    points.iter().map(|point| point.max).fold(f64::MIN, f64::max)
}
