//! A topic's own properties.

use autobus_broker::TopicConfig;

use crate::error::Result;
use crate::registry::members::Members;

pub(super) fn read(name: String, id: String, properties: &mut Members) -> Result<TopicConfig> {
    // Messages are always in order here, so this is only kept.
    properties.flag("supportOrdering", true)?;
    Ok(TopicConfig {
        name,
        id,
        max_size_bytes: properties.max_size_bytes()?,
        max_message_bytes: properties.max_message_bytes()?,
        duplicate_window: properties.duplicate_window()?,
        time_to_live: properties.time_to_live()?,
        auto_delete_on_idle: properties.auto_delete_on_idle()?,
        can_send: properties.status()?.can_send,
        subscriptions: Vec::new(),
    })
}
