//! Those who hear of every namespace, whatever its setting says.

use std::fmt;
use std::sync::{Arc, RwLock};

use serde::{Deserialize, Serialize};

/// A way of reaching people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Channel {
    /// An incoming webhook of Slack.
    Slack,
    /// A webhook of Workflows in Microsoft Teams.
    Teams,
    /// A program that takes the payload of Azure's autoscale.
    Webhook,
    /// An e-mail address.
    Email,
}

/// What a [`Recipient`] wants to hear of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Interest {
    /// Changes of size, and trouble.
    #[default]
    All,
    /// Only changes of size.
    Changes,
    /// Only trouble, and its end.
    Trouble,
}

/// Someone who hears of every namespace that autobus scales.
#[derive(Clone, PartialEq, Eq)]
pub struct Recipient {
    /// How they are reached.
    pub channel: Channel,
    /// An e-mail address, or a URL, which is a secret.
    pub address: String,
    /// What they hear of.
    pub interest: Interest,
}

impl fmt::Debug for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recipient").field("channel", &self.channel).finish_non_exhaustive()
    }
}

/// The recipients that all namespaces share, and where their links lead. Clones see each change.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory(Arc<RwLock<Listing>>);

#[derive(Debug, Default)]
struct Listing {
    recipients: Vec<Recipient>,
    portal_origin: Option<String>,
}

impl Directory {
    pub(crate) fn recipients(&self) -> Vec<Recipient> {
        self.0.read().unwrap().recipients.clone()
    }

    pub(crate) fn set_recipients(&self, recipients: Vec<Recipient>) {
        self.0.write().unwrap().recipients = recipients;
    }

    pub(crate) fn portal_origin(&self) -> Option<String> {
        self.0.read().unwrap().portal_origin.clone()
    }

    pub(crate) fn set_portal_origin(&self, origin: String) {
        self.0.write().unwrap().portal_origin = Some(origin);
    }
}
