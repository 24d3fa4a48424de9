//! Telling people and programs what happened.
//!
//! Letters are written with their event, in one transaction, and sent by a courier of their own.
//! So none is lost to a crash, and none can delay scaling. One may arrive twice.

mod compose;
mod courier;
mod mail;
mod webhook;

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

/// Why an attempt failed. The text never holds a webhook's path or query.
#[derive(Debug, PartialEq)]
enum Undelivered {
    /// Another attempt may work.
    ForNow(String),
    /// No attempt will.
    ForGood(String),
}
