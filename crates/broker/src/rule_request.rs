//! A client's wish to add or remove a rule, which only the namespace's owner can grant: rules are
//! part of the configuration.

use serde::{Deserialize, Serialize};

use crate::RuleConfig;

/// A request from an SDK's rule manager. Its client waits for the [answer](crate::Host::answer).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleRequest {
    /// Says whom to answer.
    pub ticket: Ticket,
    /// The name of the topic, and of its subscription.
    pub subscription: (String, String),
    /// What is asked for.
    pub change: RuleChange,
}

/// Names one request of one connection. No later process takes it for one of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub(crate) connection: usize,
    pub(crate) nonce: u64,
}

/// A change to a subscription's rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RuleChange {
    /// Adds a rule, whose name must be new.
    Add(RuleConfig),
    /// Removes the rule of this name.
    Remove(String),
}

/// Why a change was not made. The text is for the client's user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum RuleRefusal {
    /// There is a rule of this name already.
    #[error("The messaging entity '{0}' already exists.")]
    Exists(String),
    /// There is no rule of this name. The JavaScript SDK recognises this error by its wording.
    #[error("The messaging entity '{0}' could not be found.")]
    NotFound(String),
    /// The rule is wrong, or there are too many.
    #[error("{0}")]
    Invalid(String),
    /// The same request may work later.
    #[error("The rules cannot be changed just now. Try again later.")]
    Unavailable,
}
