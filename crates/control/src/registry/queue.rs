//! Queues. Defaults and limits follow the `Queue` specification and "Service Bus quotas".

use std::time::Duration;

use autobus_arm::documents::NamespaceDocument;
use autobus_broker::QueueConfig;
use serde_json::json;

use super::draft::Draft;
use super::members::Members;
use crate::error::Result;
use crate::store::Stored;

const NEVER: &str = "P10675199DT2H48M5.4775807S";
const MINUTE: Duration = Duration::from_secs(60);
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The name that clients use. In an id, `~` stands for `/`.
pub(super) fn path(id: &autobus_arm::ResourceId) -> String {
    id.name().replace('~', "/")
}

/// A stored queue, as its namespace's process takes it.
pub(super) fn config(stored: &Stored) -> Result<QueueConfig> {
    let mut properties = Members::of(stored.body.clone())?.object("properties")?;
    let id = stored.private["id"].as_str().unwrap_or_default().to_owned();
    Ok(QueueConfig { id, ..read(path(&stored.id), &mut properties)? })
}

pub(super) fn draft(draft: &mut Draft, namespace: &Stored) -> Result<()> {
    let properties = &mut draft.properties;
    let queue = read(path(&draft.id), properties)?;

    for key in ["forwardTo", "forwardDeadLetteredMessagesTo"] {
        if properties.text(key)?.is_some() {
            return Err(properties.wrong(key, "asks for forwarding, which a local namespace lacks"));
        }
    }
    if properties.flag("enableExpress", false)? {
        return Err(properties.wrong("enableExpress", "must be false in the Premium tier"));
    }
    let partitioned = NamespaceDocument::read(namespace.body.clone()).partitions() > 1;
    if properties.flag("enablePartitioning", partitioned)? && !partitioned {
        let problem = "needs a namespace that was made with `premiumMessagingPartitions`";
        return Err(properties.wrong("enablePartitioning", problem));
    }
    properties.set("enablePartitioning", partitioned);
    properties.flag("enableBatchedOperations", true)?;
    // Clients send back what they read; these are measured, not stored.
    for key in ["countDetails", "messageCount", "sizeInBytes", "accessedAt"] {
        properties.take(key);
    }

    if let Some(stored) = &draft.stored {
        let before = config(stored)?;
        let fixed = [
            ("requiresSession", before.requires_session, queue.requires_session),
            (
                "requiresDuplicateDetection",
                before.duplicate_window.is_some(),
                queue.duplicate_window.is_some(),
            ),
        ];
        if let Some((key, before, _)) = fixed.into_iter().find(|(_, before, now)| before != now) {
            return Err(
                properties.wrong(key, format!("is fixed when a queue is made, and is {before}"))
            );
        }
    } else {
        // A queue that is deleted and made again must not inherit its namesake's messages.
        draft.private = json!({"id": uuid::Uuid::new_v4()});
    }
    draft.notes.extend(below_azures_limits(&queue));
    Ok(())
}

fn read(name: String, properties: &mut Members) -> Result<QueueConfig> {
    let mut bounded = |key, default, longest, in_words| {
        let length = properties.duration(key, default)?.filter(|length| *length <= longest);
        length.ok_or_else(|| properties.wrong(key, format!("must be at most {in_words}")))
    };
    let lock_duration = bounded("lockDuration", "PT1M", MINUTE * 5, "5 minutes")?;
    let window = bounded("duplicateDetectionHistoryTimeWindow", "PT10M", WEEK, "7 days")?;
    let status =
        properties.word("status", &["Active", "Disabled", "SendDisabled", "ReceiveDisabled"])?;
    Ok(QueueConfig {
        lock_duration,
        max_size_bytes: u64::from(properties.count("maxSizeInMegabytes", 1024, 1..=81_920)?) << 20,
        max_message_bytes: u64::from(properties.count(
            "maxMessageSizeInKilobytes",
            1024,
            1..=102_400,
        )?) << 10,
        max_delivery_count: properties.count("maxDeliveryCount", 10, 1..=i32::MAX as u32)?,
        requires_session: properties.flag("requiresSession", false)?,
        duplicate_window: properties.flag("requiresDuplicateDetection", false)?.then_some(window),
        time_to_live: properties.duration("defaultMessageTimeToLive", NEVER)?,
        dead_letter_on_expiry: properties.flag("deadLetteringOnMessageExpiration", false)?,
        auto_delete_on_idle: properties.duration("autoDeleteOnIdle", NEVER)?,
        can_send: matches!(status, "Active" | "ReceiveDisabled"),
        can_receive: matches!(status, "Active" | "SendDisabled"),
        ..QueueConfig::new(name)
    })
}

/// Small sizes and short times make a rehearsal quick, so they are taken, with a note.
fn below_azures_limits(queue: &QueueConfig) -> impl Iterator<Item = String> {
    let under = |length: Option<Duration>, least| length.is_some_and(|length| length < least);
    [
        (queue.max_size_bytes < 1 << 30, "`maxSizeInMegabytes` under 1024"),
        (queue.max_message_bytes < 1 << 20, "`maxMessageSizeInKilobytes` under 1024"),
        (
            under(queue.duplicate_window, MINUTE / 3),
            "`duplicateDetectionHistoryTimeWindow` under 20 seconds",
        ),
        (under(queue.auto_delete_on_idle, MINUTE * 5), "`autoDeleteOnIdle` under 5 minutes"),
    ]
    .into_iter()
    .filter(|(below, _)| *below)
    .map(|(_, what)| format!("Azure would refuse {what}"))
}
