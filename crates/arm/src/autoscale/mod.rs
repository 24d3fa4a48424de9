//! `Microsoft.Insights/autoscaleSettings`: from the JSON that people have to the engine's types and back.
//!
//! There is one reader. It makes a [`Draft`], which keeps whatever could be understood beside a list
//! of what could not. The checks look at drafts; whatever runs a setting [finishes](Draft::finish) one.

mod cursor;
mod dialect;
mod draft;
pub mod export;
mod find;
mod found;
mod normalize;
mod read;
mod schedule;
mod starter;
mod write;

use autobus_engine::Setting;
use serde_json::Value;

pub use self::dialect::Dialect;
pub use self::draft::{Draft, DraftProfile, DraftRule};
pub use self::find::{Remark, Survey, find};
pub use self::found::Found;
pub use self::normalize::normalize;
pub use self::read::{MAX_PROFILES, MAX_RULES};
pub use self::starter::{resource, starter};
pub use self::write::write;
use crate::ResourceId;
use crate::json::{Gap, Node, Span};

/// A setting that can be run.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    /// What decides capacity.
    pub setting: Setting,
    /// The `targetResourceUri`, unless it is absent or is no id.
    pub target: Option<ResourceId>,
    /// Whom to tell about a change.
    pub notifications: Vec<Notification>,
    /// What Azure would refuse although it can run here, such as a window of seconds.
    pub refused_by_azure: Vec<Error>,
}

/// One entry of `notifications`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notification {
    /// The `customEmails`.
    pub custom_emails: Vec<String>,
    /// `sendToSubscriptionAdministrator`.
    pub administrators: bool,
    /// `sendToSubscriptionCoAdministrators`.
    pub co_administrators: bool,
    /// The `webhooks`.
    pub webhooks: Vec<Webhook>,
}

/// A webhook to call.
#[derive(Clone, PartialEq, Eq)]
pub struct Webhook {
    /// The `serviceUri`. It is a secret: its query is how the receiver knows the caller.
    pub uri: String,
    /// What to echo in each call.
    pub properties: Vec<(String, String)>,
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}

/// Something in a setting that is wrong or unknown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct Error {
    /// The value concerned, from the top of what was read: `properties.profiles[0].capacity`.
    pub path: String,
    /// Where that is in the text, if the setting came from one.
    pub span: Span,
    /// What sort of thing is wrong.
    pub kind: ErrorKind,
    /// The cause.
    pub message: Box<str>,
    /// What to write in the value's place, if that is plain.
    pub replacement: Option<Box<str>>,
}

/// The sorts of [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A value is missing or malformed, or there is too much of something.
    Invalid,
    /// The minimum, the default and the maximum are not in that order.
    CapacityOrder,
    /// No time zone has this name.
    TimeZone,
    /// A grain, a window or a cooldown is too short or too long.
    Duration,
    /// The file does not settle the value.
    Unknown(Gap),
}

/// Reads a setting: a whole resource, the output of `az`, or the bare properties, in any letter case.
pub fn parse(setting: &Value) -> Result<Parsed, Error> {
    Draft::read(&Node::from(setting)).finish()
}
