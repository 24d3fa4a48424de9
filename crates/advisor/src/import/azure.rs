//! Reads Azure Monitor's own reply, as `az monitor metrics list` prints it.

use std::collections::BTreeSet;

use autobus_arm::duration;
use autobus_arm::metrics::{DataPoint, MetricValues, Reply, TimeSeries};

use super::columns::{self, Aggregate, Quantity};
use super::recording::{self, Recording, Track};
use super::{Error, Options, limits};

/// More than a file of the largest size can hold, unless its objects are empty.
const MAX_OBJECTS: usize = 8_000_000;

/// Reads one reply, or several, as a loop over days leaves them: one after another, or in an array.
pub(super) fn read(text: &str, options: &Options) -> Result<Recording, Error> {
    limits::check_json(text, b'{', MAX_OBJECTS, "JSON objects")?;
    let replies: Result<Vec<Reply>, _> = if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::Deserializer::from_str(text).into_iter().collect()
    };
    let replies = replies.map_err(|error| {
        Error::Malformed(format!("this JSON is not what `az monitor metrics list` prints: {error}"))
    })?;
    let intervals =
        replies.iter().filter_map(|reply| duration::parse(reply.interval.as_deref()?).ok());
    let steps: BTreeSet<_> = intervals.map(|interval| interval.as_mins() as usize).collect();
    if steps.len() > 1 {
        return Err(Error::Malformed(
            "the replies have different intervals; fetch them all with --interval 1m".to_owned(),
        ));
    }
    let step = steps.first().copied();
    let mut recording = Recording { step, is_percent: true, ..Recording::default() };
    for metric in replies.iter().flat_map(|reply| &reply.value) {
        let (name, quantity) = (&metric.name.value, Quantity::named(&metric.name.value));
        if let Some(failure) = metric.failure() {
            recording.notes.push(format!("Azure could not give {name}: {failure}"));
        } else if metric.timeseries.is_empty() && quantity.is_counter() {
            let idle = Track::new(quantity, Vec::new(), None, resource(metric), options);
            recording.tracks.push(idle);
        } else if metric.timeseries.is_empty() {
            recording.notes.push(format!("Azure had no data for {name}"));
        }
        for series in &metric.timeseries {
            add(&mut recording, metric, series, options)?;
            recording::check_count(&recording.tracks)?;
        }
        recording::check_count(&recording.tracks)?;
    }
    Ok(recording)
}

fn resource(metric: &MetricValues) -> Option<&str> {
    // The id ends with `/providers/Microsoft.Insights/metrics/NAME`.
    metric.id.rsplitn(5, '/').nth(4)
}

fn add(
    recording: &mut Recording,
    metric: &MetricValues,
    series: &TimeSeries,
    options: &Options,
) -> Result<(), Error> {
    let quantity = Quantity::named(&metric.name.value);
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
    let first_row = recording.times.len();
    recording.times.extend(series.data.iter().map(|point| point.time_stamp.as_second()));
    for aggregate in quantity.preference() {
        let dimensions = dimensions.clone().collect();
        let mut track =
            Track::new(quantity.clone(), dimensions, Some(aggregate), resource(metric), options);
        for (row, point) in (first_row..).zip(&series.data) {
            let Some(value) = value(point, aggregate) else { continue };
            if quantity.accepts(value, point.time_stamp)? {
                track.push(row, value);
            }
        }
        recording.tracks.push(track);
    }
    Ok(())
}
