//! Notifications as they wait in the outbox.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::{Delivery, DeliveryStatus, Event};
use super::recipient::Channel;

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
    Webhook {
        url: String,
        body: String,
        /// Its place among the setting's webhooks, from 1, if another has the same host.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        number: Option<usize>,
    },
    Mail {
        to: String,
        subject: String,
        text: String,
    },
    /// For people. It is put into words as it is sent, together with others to the same recipient.
    Notice {
        channel: Channel,
        to: String,
        notice: Notice,
    },
}

/// One piece of news, for people to read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub(crate) title: String,
    pub(crate) text: String,
    /// The page of the portal that tells more.
    pub(crate) link: Option<String>,
    pub(crate) time: Timestamp,
    pub(crate) tone: Tone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Tone {
    Change,
    Trouble,
    Recovery,
    Test,
}

impl Letter {
    /// The address or the URL that it goes to.
    pub(crate) fn recipient(&self) -> &str {
        let (Self::Webhook { url: to, .. } | Self::Mail { to, .. } | Self::Notice { to, .. }) =
            self;
        to
    }

    pub(crate) fn notice(&self) -> Option<&Notice> {
        match self {
            Self::Notice { notice, .. } => Some(notice),
            Self::Webhook { .. } | Self::Mail { .. } => None,
        }
    }

    /// Its record before the first attempt.
    pub(crate) fn pending(&self) -> Delivery {
        let to = match self {
            Self::Mail { to, .. } | Self::Notice { channel: Channel::Email, to, .. } => to.clone(),
            Self::Webhook { url, .. } | Self::Notice { to: url, .. } => url::Url::parse(url)
                .map_or_else(|_| "a webhook".to_owned(), |url| url.origin().ascii_serialization()),
        };
        let to = match self {
            Self::Webhook { number: Some(number), .. } => format!("{to} (webhook {number})"),
            _ => to,
        };
        Delivery { to, status: DeliveryStatus::Pending, attempts: 0, problem: None }
    }
}
