//! Telling people and programs what happened.
//!
//! Letters are written with their event, in one transaction, and sent by a courier of their own.
//! So none is lost to a crash, and none can delay scaling. One may arrive twice.

mod compose;
mod courier;
mod mail;
mod webhook;

use autobus_arm::autoscale::Notification;
use serde::{Deserialize, Serialize};

pub(crate) use self::compose::{Audience, Subject};
pub(crate) use self::courier::Courier;
use crate::event::{Delivery, DeliveryStatus};

/// One notification for one recipient, complete and ready to send.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Letter {
    Webhook { url: String, body: String },
    Mail { to: String, subject: String, text: String },
}

impl Letter {
    /// The address or the URL that it goes to.
    pub(crate) fn recipient(&self) -> &str {
        let (Self::Webhook { url: to, .. } | Self::Mail { to, .. }) = self;
        to
    }

    /// Its record before the first attempt.
    pub(crate) fn pending(&self) -> Delivery {
        let to = match self {
            Self::Webhook { url, .. } => url::Url::parse(url)
                .map_or_else(|_| "a webhook".to_owned(), |url| url.origin().ascii_serialization()),
            Self::Mail { to, .. } => to.clone(),
        };
        Delivery { to, status: DeliveryStatus::Pending, attempts: 0, problem: None }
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

/// Why an attempt failed. The text never holds a webhook's path or query.
#[derive(Debug, PartialEq)]
enum Undelivered {
    /// Another attempt may work.
    ForNow(String),
    /// No attempt will.
    ForGood(String),
}
