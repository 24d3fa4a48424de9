//! A queue's properties.

use autobus_broker::QueueConfig;

use crate::error::Result;
use crate::registry::members::Members;

pub(super) fn read(name: String, id: String, properties: &mut Members) -> Result<QueueConfig> {
    let status = properties.status()?;
    Ok(QueueConfig {
        name,
        id,
        lock_duration: properties.lock_duration()?,
        max_size_bytes: properties.max_size_bytes()?,
        max_message_bytes: properties.max_message_bytes()?,
        max_delivery_count: properties.max_delivery_count()?,
        requires_session: properties.flag("requiresSession", false)?,
        duplicate_window: properties.duplicate_window()?,
        time_to_live: properties.time_to_live()?,
        dead_letter_on_expiry: properties.flag("deadLetteringOnMessageExpiration", false)?,
        auto_delete_on_idle: properties.auto_delete_on_idle()?,
        can_send: status.can_send,
        can_receive: status.can_receive,
        forward_to: properties.destination("forwardTo")?,
        forward_dead_letters_to: properties.destination("forwardDeadLetteredMessagesTo")?,
    })
}
