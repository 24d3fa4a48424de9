//! The own properties of a topic's subscription.

use autobus_broker::SubscriptionConfig;

use crate::error::Result;
use crate::registry::members::Members;

pub(super) fn read(
    name: String,
    id: String,
    properties: &mut Members,
) -> Result<SubscriptionConfig> {
    // Terraform always sends these, and would replace a subscription that showed them unasked.
    if !properties.flag("isClientAffine", false)? {
        properties.take("clientAffineProperties");
    }
    let status = properties.status()?;
    Ok(SubscriptionConfig {
        name,
        id,
        lock_duration: properties.lock_duration()?,
        max_delivery_count: properties.max_delivery_count()?,
        requires_session: properties.flag("requiresSession", false)?,
        time_to_live: properties.time_to_live()?,
        dead_letter_on_expiry: properties.flag("deadLetteringOnMessageExpiration", false)?,
        dead_letter_on_filter_error: properties
            .flag("deadLetteringOnFilterEvaluationExceptions", true)?,
        auto_delete_on_idle: properties.auto_delete_on_idle()?,
        can_send: status.can_send,
        can_receive: status.can_receive,
        forward_to: properties.destination("forwardTo")?,
        forward_dead_letters_to: properties.destination("forwardDeadLetteredMessagesTo")?,
        rules: Vec::new(),
    })
}
