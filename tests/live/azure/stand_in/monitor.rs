//! The stand-in's metrics. They are written as text, since weeks of minutes are bulky.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use super::Namespace;
use super::arm::Parameters;

pub(super) fn metrics(
    namespace: &Namespace,
    query: &Parameters,
    mut kept: Option<&mut HashMap<String, Arc<str>>>,
) -> String {
    let timespan = &query["timespan"];
    let minute = |time: &str| time.parse::<Timestamp>().unwrap().as_second() / 60;
    let (start, end) = timespan.split_once('/').unwrap();
    let minutes = minute(start)..minute(end);

    let metric = |name: &str| {
        let write = || Arc::from(series(namespace, name, minutes.clone()));
        let series = match &mut kept {
            Some(kept) => {
                Arc::clone(kept.entry(format!("{name} {timespan}")).or_insert_with(write))
            }
            None => write(),
        };
        format!(
            r#"{{"id":"{}/providers/Microsoft.Insights/metrics/{name}","type":"Microsoft.Insights/metrics","name":{{"value":"{name}","localizedValue":"{name}"}},"unit":"Percent","errorCode":"Success","timeseries":[{series}]}}"#,
            namespace.id
        )
    };
    let metrics: Vec<_> = query["metricnames"].split(',').map(metric).collect();
    format!(
        r#"{{"cost":0,"timespan":"{timespan}","interval":"PT1M","value":[{}]}}"#,
        metrics.join(",")
    )
}

/// A metric's one series, or nothing if it has no data at all, as an idle counter may not.
fn series(namespace: &Namespace, name: &str, minutes: Range<i64>) -> String {
    let now = Timestamp::now().as_second() / 60;
    let value = |ago: i64| match name {
        "NamespaceCpuUsage" => (namespace.cpu)(ago),
        "NamespaceMemoryUsage" => (namespace.cpu)(ago).and(Some(30.0)),
        "ThrottledRequests" => namespace.throttled.filter(|&then| then == ago).and(Some(1.0)),
        "ObservedCapacity" if namespace.observed => {
            let before = namespace.scaled.filter(|&(scaled, _)| ago > scaled);
            Some(before.map_or(namespace.units, |(_, from)| from).into())
        }
        _ => None,
    };
    let bucket = |minute: i64| {
        let time = Timestamp::from_second(minute * 60).unwrap();
        match value(now - minute) {
            None => format!(r#"{{"timeStamp":"{time}"}}"#),
            Some(value) => format!(
                r#"{{"timeStamp":"{time}","average":{value},"minimum":{value},"maximum":{value},"total":{},"count":4}}"#,
                4.0 * value
            ),
        }
    };
    let minutes = minutes.start.max(now - namespace.age)..minutes.end;
    if minutes.clone().all(|minute| value(now - minute).is_none()) {
        return String::new();
    }
    let data: Vec<_> = minutes.map(bucket).collect();
    format!(r#"{{"metadatavalues":[],"data":[{}]}}"#, data.join(","))
}
