//! Reads Prometheus's answer to a range query: the reply of `/api/v1/query_range`, or what
//! `promtool query range -o json` prints.

use std::collections::BTreeMap;

use autobus_arm::{duration, metrics};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::columns::{self, Aggregate, Column, Quantity};
use super::limits::{self, MAX_NAME_LENGTH, MAX_ROWS};
use super::recording::{self, Recording, Track};
use super::row::excerpt;
use super::{Error, Options, names};

/// The labels in which exporters of Azure's metrics put the resource, without case or punctuation.
const RESOURCE_LABELS: [&str; 5] =
    ["resourceid", "resourceuri", "azuremonitorresourceid", "resourcename", "resource"];
/// What exporters put before the name of a metric, and after it.
const NAME_PREFIXES: [&str; 8] =
    ["azure", "azurerm", "microsoft", "servicebus", "service", "bus", "namespaces", "metric"];
const UNIT_SUFFIXES: [&str; 5] = ["percent", "count", "bytes", "seconds", "milliseconds"];
const MAX_LABEL_BYTES: usize = 16 * MAX_NAME_LENGTH;
const MAX_OBJECTS: usize = 1_000_000;

/// What `promtool` prints has neither field: it is an array of series.
#[derive(Deserialize)]
struct Reply<'a> {
    error: Option<String>,
    #[serde(borrow)]
    data: Option<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Vec<Series<'a>>,
}

/// Its parts stay text until their turn, so that only one series at a time takes memory.
#[derive(Deserialize)]
struct Series<'a> {
    #[serde(borrow)]
    metric: &'a RawValue,
    /// An instant query has a single `value` instead.
    values: Option<&'a RawValue>,
}

type Labels = BTreeMap<String, String>;

/// Reads one reply or several. Prometheus gives at most 11,000 points at once, which is 7 days of minutes.
pub(super) fn read(text: &str, options: &Options) -> Result<Recording, Error> {
    limits::check_json(text, b'[', MAX_ROWS, "points")?;
    limits::check_json(text, b'{', MAX_OBJECTS, "JSON objects")?;
    let mut reader = Reader { options, recording: Recording::default(), names: Vec::new() };
    for document in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let document = document.map_err(malformed)?;
        let is_array = document.get().starts_with('[');
        for item in if is_array { parse(document)? } else { vec![document] } {
            match parse(item)? {
                Reply { error: Some(error), .. } => {
                    let error = excerpt(error);
                    return Err(Error::Malformed(format!("Prometheus refused the query: {error}")));
                }
                Reply { data: Some(data), .. } => {
                    data.result.iter().try_for_each(|series| reader.add(series))?;
                }
                Reply { data: None, .. } => reader.add(&parse(item)?)?,
            }
        }
    }
    names::check(&reader.recording.tracks, options)?;
    Ok(reader.recording)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, Error> {
    serde_json::from_str(json.get()).map_err(malformed)
}

fn malformed(error: impl std::fmt::Display) -> Error {
    Error::Malformed(format!("this JSON is not Prometheus's answer to a range query: {error}"))
}

struct Reader<'a> {
    options: &'a Options,
    recording: Recording,
    /// The names that `--columns` has replaced so far, in the order in which they came.
    names: Vec<String>,
}

impl Reader<'_> {
    fn add(&mut self, series: &Series<'_>) -> Result<(), Error> {
        let Some(values) = series.values else {
            return Err(malformed("it has one value for each series; ask /api/v1/query_range"));
        };
        limits::check(series.metric.get().len(), MAX_LABEL_BYTES, "bytes of labels on a series")?;
        let labels: Labels = parse(series.metric)?;
        let labels = labels.into_iter().map(|(name, value)| (label_key(&name), value)).collect();
        let mut track = self.track(&labels)?;

        let points: Vec<(f64, &str)> = parse(values)?;
        let scale = if track.adds_up() { intervals_per_step(&points, &labels) } else { 1.0 };
        for (second, value) in points {
            let time = Timestamp::from_second(second as i64).map_err(malformed)?;
            let value: f64 = value.parse().map_err(malformed)?;
            self.recording.times.push(time.as_second());
            if value.is_finite() && track.quantity.accepts(value, time)? {
                track.push(self.recording.times.len() - 1, scale * value);
            }
        }
        self.recording.tracks.push(track);
        recording::check_count(&self.recording.tracks)
    }

    fn track(&mut self, labels: &Labels) -> Result<Track, Error> {
        let label = |name: &str| labels.get(name).map(String::as_str);
        let name = label("metric").or(label("__name__")).unwrap_or_default();
        let (quantity, aggregate) = match self.given_name(name).map(Column::named) {
            Some(Column::Series { quantity, aggregate, .. }) => (quantity, aggregate),
            _ if name.is_empty() => return Err(Error::Unnamed),
            _ => meaning(name),
        };
        let aggregation = label("aggregation").map(str::to_lowercase);
        let aggregate = aggregate.or_else(|| Aggregate::named(&aggregation?));
        // Under Azure's own name for it, CPU is surely a percentage.
        self.recording.is_percent |= columns::squash(name).contains("namespacecpuusage");

        let dimensions = labels.iter().filter_map(|(key, value)| {
            let name = match key.trim_start_matches("dimension").trim_start_matches("metadata") {
                // A metric that was split by one dimension may not say which.
                "" => metrics::find(quantity.name())?.dimensions.first()?,
                name => columns::dimension(name)?,
            };
            Some((name.to_owned(), value.clone()))
        });
        let dimensions = dimensions.collect();
        let resource = RESOURCE_LABELS.into_iter().find_map(label);
        Ok(Track::new(quantity, dimensions, aggregate, resource, self.options))
    }

    /// What `--columns` calls the series with this name.
    fn given_name(&mut self, name: &str) -> Option<&str> {
        let given = &self.options.columns;
        if self.names.len() < given.len() && !self.names.iter().any(|seen| seen == name) {
            self.names.push(name.to_owned());
        }
        self.names.iter().position(|seen| seen == name).map(|index| given[index].as_str())
    }
}

fn label_key(name: &str) -> String {
    if name == "__name__" { name.to_owned() } else { columns::squash(name) }
}

/// Reads a name such as `azure_microsoft_servicebus_namespaces_namespacecpuusage_average_percent`.
fn meaning(name: &str) -> (Quantity, Option<Aggregate>) {
    let lowercase = name.to_lowercase();
    let mut words: Vec<_> =
        lowercase.split(['_', ':']).skip_while(|word| NAME_PREFIXES.contains(word)).collect();
    let mut aggregate = None;
    loop {
        if let Some(quantity) = Quantity::known(&words.concat()) {
            return (quantity, aggregate);
        }
        match words.pop() {
            Some(word) if UNIT_SUFFIXES.contains(&word) => {}
            Some(word) if Aggregate::named(word).is_some() => aggregate = Aggregate::named(word),
            _ => return (Quantity::named(name), None),
        }
    }
}

/// An exporter shows a counter's total over Azure's last interval, whatever the step of the query. This
/// many of those totals make up one step.
fn intervals_per_step(points: &[(f64, &str)], labels: &Labels) -> f64 {
    const DEFAULT_INTERVAL_SECONDS: f64 = 60.0;
    let interval = labels.get("interval").and_then(|it| duration::parse(it).ok());
    let interval = interval.map(|it| it.as_secs_f64()).filter(|&seconds| seconds >= 1.0);
    let steps = points.windows(2).map(|pair| pair[1].0 - pair[0].0);
    let step = steps.filter(|&step| step > 0.0).reduce(f64::min);
    step.unwrap_or(DEFAULT_INTERVAL_SECONDS) / interval.unwrap_or(DEFAULT_INTERVAL_SECONDS)
}
