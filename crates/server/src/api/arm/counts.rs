//! What a queue holds. That is measured and not stored, so it is added as the queue is shown.

use std::collections::HashMap;

use autobus_arm::ResourceId;
use autobus_control::{Control, MetricQuery, Resource};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::api::error::Result;

/// A namespace reports each second. Older figures than this are from before it last stopped.
const FRESH: SignedDuration = SignedDuration::from_secs(10);

pub(super) async fn add(
    control: &Control,
    namespace: &ResourceId,
    queues: &mut [Resource],
) -> Result<()> {
    let to = Timestamp::now();
    let mut latest = HashMap::new();
    for name in ["Messages", "Size", "ActiveMessages", "DeadletteredMessages", "ScheduledMessages"]
    {
        let interval = SignedDuration::from_secs(1);
        let query = MetricQuery { name, from: to - FRESH, to, interval, split: true };
        for series in control.metrics(namespace, query).await? {
            if let (Some(queue), Some(point)) = (series.entity, series.points.last()) {
                latest.insert((name, queue.replace('/', "~").to_lowercase()), point.max as u64);
            }
        }
    }
    for Resource { id, body, .. } in queues {
        let count = |metric| latest.get(&(metric, id.name().to_lowercase())).copied().unwrap_or(0);
        let properties = &mut body["properties"];
        properties["messageCount"] = count("Messages").into();
        properties["sizeInBytes"] = count("Size").into();
        properties["countDetails"] = json!({
            "activeMessageCount": count("ActiveMessages"),
            "deadLetterMessageCount": count("DeadletteredMessages"),
            "scheduledMessageCount": count("ScheduledMessages"),
            "transferMessageCount": 0,
            "transferDeadLetterMessageCount": 0,
        });
    }
    Ok(())
}
