//! What a queue holds. That is measured and not stored, so it is added as the queue is shown.

use autobus_arm::ResourceId;
use autobus_control::{Control, Resource};
use serde_json::json;

use crate::api::error::Result;

/// The counts of a namespace that is down are left out: zero would say that its messages are gone.
pub(super) async fn add(
    control: &Control,
    namespace: &ResourceId,
    queues: &mut [Resource],
) -> Result<()> {
    let paths = queues.iter().map(|queue| queue.id.name().replace('~', "/")).collect();
    for (queue, counts) in queues.iter_mut().zip(control.counts(namespace, paths).await?) {
        let Some(counts) = counts else { continue };
        let dead_letters = counts.dead_letters + counts.transfer_dead_letters;
        let properties = &mut queue.body["properties"];
        properties["messageCount"] = (counts.active + counts.scheduled + dead_letters).into();
        properties["sizeInBytes"] = counts.size_bytes.into();
        properties["countDetails"] = json!({
            "activeMessageCount": counts.active,
            "deadLetterMessageCount": counts.dead_letters,
            "scheduledMessageCount": counts.scheduled,
            "transferMessageCount": 0,
            "transferDeadLetterMessageCount": counts.transfer_dead_letters,
        });
    }
    Ok(())
}
