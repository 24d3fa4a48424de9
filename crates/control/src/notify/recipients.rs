//! Checks recipients before they are taken.

use autobus_arm::autoscale::Notification;

use super::undelivered::Undelivered;
use super::{mail, webhook};
use crate::model::{Channel, Recipient};

impl Recipient {
    /// Says what is wrong with an address that could never be reached, without repeating it.
    pub fn check(&self) -> Result<(), String> {
        match self.channel {
            Channel::Email if mail::mailbox(&self.address).is_none() => {
                Err("must be one e-mail address".to_owned())
            }
            Channel::Email => Ok(()),
            Channel::Slack | Channel::Teams | Channel::Webhook => {
                match webhook::admit(&self.address) {
                    Ok(_) => Ok(()),
                    Err(Undelivered::ForGood(why) | Undelivered::ForNow(why)) => {
                        Err(format!("cannot be used: {why}"))
                    }
                }
            }
        }
    }
}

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
