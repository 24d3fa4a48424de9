//! Notifications as they wait in the outbox.

use serde::{Deserialize, Serialize};

use super::event::{Delivery, DeliveryStatus, Event};

/// An event with the notifications that it causes. They are stored together.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) event: Event,
    pub(crate) letters: Vec<Letter>,
}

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
