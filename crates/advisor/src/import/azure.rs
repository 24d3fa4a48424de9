//! Reads Azure Monitor's own reply, as `az monitor metrics list` prints it.

use std::collections::BTreeSet;

use autobus_arm::duration;
use autobus_arm::metrics::{DataPoint, MetricValues, Reply, TimeSeries};

use super::columns::{self, Aggregate, Quantity};
use super::grid::{Recording, Track, choose_resource, is_resource};
use super::{Error, Options};

pub(super) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{')
}

/// Reads one reply, or several, as a loop over days leaves them: one after another, or in an array.
pub(super) fn read(text: &str, options: &Options) -> Result<Recording, Error> {
    let replies: Result<Vec<Reply>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::Deserializer::from_str(text).into_iter().collect(),
    };
    let replies = replies.map_err(|error| {
        Error::Malformed(format!("this JSON is not what `az monitor metrics list` prints: {error}"))
    })?;
    let metrics = || replies.iter().flat_map(|reply| &reply.value);
    choose_resource(metrics().filter_map(resource), options)?;

    let intervals =
        replies.iter().filter_map(|reply| duration::parse(reply.interval.as_deref()?).ok());
    let steps: BTreeSet<_> = intervals.map(|interval| interval.as_mins() as usize).collect();
    if steps.len() > 1 {
        return Err(Error::Malformed(
            "the replies have different intervals; fetch them all with --interval 1m".to_owned(),
        ));
    }
    let mut recording = Recording { step: steps.first().copied(), ..Recording::default() };
    for metric in metrics()
        .filter(|metric| resource(metric).is_none_or(|resource| is_resource(resource, options)))
    {
        if let Some(failure) = metric.failure() {
            recording.notes.push(format!("Azure could not give {}: {failure}", metric.name.value));
        } else if metric.timeseries.is_empty() {
            recording.notes.push(format!("Azure had no data for {}", metric.name.value));
        }
        for series in &metric.timeseries {
            add(&mut recording, &metric.name.value, series)?;
        }
    }
    Ok(recording)
}

fn resource(metric: &MetricValues) -> Option<&str> {
    // The id ends with `/providers/Microsoft.Insights/metrics/NAME`.
    metric.id.rsplitn(5, '/').nth(4)
}

fn add(recording: &mut Recording, name: &str, series: &TimeSeries) -> Result<(), Error> {
    let quantity = Quantity::named(name);
    let dimensions = series.metadatavalues.iter().map(|dimension| {
        let name = columns::dimension(&dimension.name.value).unwrap_or(&dimension.name.value);
        (name.to_owned(), dimension.value.clone())
    });
    let value = |point: &DataPoint, aggregate| match aggregate {
        _ if point.count == Some(0.0) => None,
        Aggregate::Average => point.average.or_else(|| Some(point.total? / point.count?)),
        Aggregate::Total => point.total.or_else(|| Some(point.average? * point.count?)),
        Aggregate::Maximum => point.maximum,
        Aggregate::Minimum => point.minimum,
    };
    let is_there =
        |&aggregate: &Aggregate| series.data.iter().any(|point| value(point, aggregate).is_some());
    let first_row = recording.times.len();
    recording.times.extend(series.data.iter().map(|point| point.time_stamp.as_second()));
    let Some(aggregate) = quantity.preference().into_iter().find(is_there) else { return Ok(()) };
    let mut track = Track::new(quantity, dimensions.collect(), Some(aggregate));
    for (row, point) in (first_row..).zip(&series.data) {
        let Some(value) = value(point, aggregate) else { continue };
        if let Some(wanted) =
            track.quantity.refuses(value).filter(|_| track.quantity != Quantity::Units)
        {
            return Err(Error::Malformed(format!(
                "{name} at {} is {value}, not {wanted}",
                point.time_stamp
            )));
        }
        track.samples.push((row, value));
    }
    recording.tracks.push(track);
    Recording::check_tracks(recording.tracks.len())
}
