//! Who made a change, and how.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The person or program behind an edit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    /// A person's sign-in name, or the name of a shared identity such as `owner`.
    pub who: String,
    /// The way by which the edit came in.
    pub door: Door,
    /// Why, in their own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The ways by which an edit can come in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Door {
    /// An `autobus` command.
    CommandLine,
    /// The portal.
    Portal,
    /// Any other client of the API, such as `az` or Terraform.
    Api,
    /// The options or the configuration file of `serve`.
    Configuration,
}

impl Author {
    /// The longest reason that is kept, in characters.
    pub const LONGEST_REASON: usize = 500;

    /// An author who gives no reason.
    pub fn new(who: impl Into<String>, door: Door) -> Self {
        Self { who: who.into(), door, reason: None }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let door = match self.door {
            Door::CommandLine => "the command line",
            Door::Portal => "the portal",
            Door::Api => "the API",
            Door::Configuration => "the configuration",
        };
        // People's text must not start a line of its own in a log, or move a terminal's cursor.
        let plain = |text: &str| text.replace(char::is_control, " ");
        write!(f, "{}, through {door}", plain(&self.who))?;
        match &self.reason {
            Some(reason) => write!(f, ": {}", plain(reason)),
            None => Ok(()),
        }
    }
}
