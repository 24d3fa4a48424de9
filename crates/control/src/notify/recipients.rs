//! Checks a setting's recipients before it is stored.

use autobus_arm::autoscale::Notification;

use super::{mail, webhook};

/// Finds a recipient that could never be reached: its path in the notification, and what is wrong.
/// An empty one, which templates leave where a parameter is not used, is no recipient.
pub(crate) fn check_recipients(notification: &Notification) -> Result<(), (String, &'static str)> {
    let is_wrong = |text: &str, reads: fn(&str) -> bool| !text.trim().is_empty() && !reads(text);
    let mut addresses = notification.custom_emails.iter();
    if let Some(index) = addresses.position(|it| is_wrong(it, |it| mail::mailbox(it).is_some())) {
        return Err((format!("email.customEmails[{index}]"), "must be one e-mail address"));
    }
    let mut webhooks = notification.webhooks.iter();
    match webhooks.position(|it| is_wrong(&it.uri, |it| webhook::address(it).is_some())) {
        Some(index) => Err((format!("webhooks[{index}].serviceUri"), "must be an HTTP(S) URL")),
        None => Ok(()),
    }
}
