//! The stand-in's metrics. They are written as text, since weeks of minutes are bulky.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use super::namespace::Namespace;

pub(super) type Parameters = HashMap<String, String>;

/// How many samples a minute has, of a metric that is not a counter.
const SAMPLES: f64 = 4.0;
const REQUESTS_A_UNIT: f64 = 20_000.0;

pub(super) fn metrics(
    namespace: &Namespace,
    query: &Parameters,
    mut kept: Option<&mut HashMap<String, Arc<str>>>,
) -> String {
    let (timespan, aggregations) = (&query["timespan"], &query["aggregation"]);
    let minute = |time: &str| time.parse::<Timestamp>().unwrap().as_second() / 60;
    let (start, end) = timespan.split_once('/').unwrap();
    let minutes = minute(start)..minute(end);
    let is_split = query.get("$filter").is_some_and(|filter| filter == "EntityName eq '*'");

    let mut reply = format!(r#"{{"cost":0,"timespan":"{timespan}","interval":"PT1M","value":["#);
    for name in query["metricnames"].split(',') {
        let write = || buckets(namespace, name, aggregations, minutes.clone());
        let (shared, own);
        let data: &str = match &mut kept {
            Some(kept) => {
                let key = format!("{name} {timespan} {aggregations}");
                shared = Arc::clone(kept.entry(key).or_insert_with(|| write().into()));
                &shared
            }
            None => {
                own = write();
                &own
            }
        };
        _ = write!(
            reply,
            r#"{{"id":"{}/providers/Microsoft.Insights/metrics/{name}","type":"Microsoft.Insights/metrics","name":{{"value":"{name}","localizedValue":"{name}"}},"unit":"Percent","errorCode":"Success","timeseries":["#,
            namespace.id
        );
        // A metric with no data at all has no series, as an idle counter may not.
        if !data.is_empty() {
            let label = |queue| format!(r#"{{"name":{{"value":"entityname"}},"value":"{queue}"}}"#);
            let labels = if is_split {
                (0..namespace.queues).map(label).collect()
            } else {
                vec![String::new()]
            };
            for label in labels {
                _ = write!(reply, r#"{{"metadatavalues":[{label}],"data":[{data}]}},"#);
            }
            reply.pop();
        }
        reply += "]},";
    }
    reply.pop();
    reply + "]}"
}

/// A metric's value in a minute, which began so many minutes `ago`.
fn value(namespace: &Namespace, name: &str, minute: i64, ago: i64) -> Option<f64> {
    let demand = || namespace.demand.as_ref().map(|demand| demand(minute));
    let cpu = || match demand() {
        Some(demand) => Some((100.0 * demand / f64::from(namespace.units_at(ago))).min(100.0)),
        None => (namespace.cpu)(ago),
    };
    match name {
        "NamespaceCpuUsage" => cpu(),
        "NamespaceMemoryUsage" => cpu().and(Some(30.0)),
        "IncomingRequests" => demand().map(|demand| (REQUESTS_A_UNIT * demand).round()),
        "ThrottledRequests" if namespace.throttled == Some(ago) => Some(1.0),
        "ThrottledRequests" => demand()
            .filter(|&demand| demand > namespace.throttles_above)
            .map(|demand| (REQUESTS_A_UNIT * demand / 5.0).round()),
        "Messages" | "ActiveMessages" => demand().and(Some(12.0)),
        "ObservedCapacity" if namespace.observed && ago >= namespace.observed_until => {
            Some(namespace.units_at(ago).into())
        }
        _ => None,
    }
}

/// The buckets of one series, or nothing if none has a value.
fn buckets(namespace: &Namespace, name: &str, aggregations: &str, minutes: Range<i64>) -> String {
    let now = Timestamp::now().as_second() / 60;
    let samples = if name.ends_with("Requests") { 1.0 } else { SAMPLES };
    let aggregations: Vec<_> = aggregations.split(',').collect();
    let (mut data, mut has_values) = (String::new(), false);
    // Writing a number is what takes the time, and most repeat.
    let (mut members, mut members_of) = (String::new(), None);
    for minute in minutes.start.max(now - namespace.age)..minutes.end {
        let value = value(namespace, name, minute, now - minute);
        if value != members_of {
            (members_of, has_values) = (value, true);
            members.clear();
            if let Some(value) = value {
                let text = value.to_string();
                for &aggregation in &aggregations {
                    _ = match aggregation {
                        "total" => write!(members, r#","total":{}"#, samples * value),
                        "count" => write!(members, r#","count":{}"#, samples as u32),
                        _ => write!(members, r#","{aggregation}":{text}"#),
                    };
                }
            }
        }
        let time = Timestamp::from_second(minute * 60).unwrap();
        _ = write!(data, r#"{{"timeStamp":"{time}"{members}}},"#);
    }
    data.pop();
    if has_values { data } else { String::new() }
}
