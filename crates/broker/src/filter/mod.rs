//! Decides which subscriptions of a topic get a message, and what their rules change in it.
//!
//! It follows Microsoft's "Topic filters and actions", "Subscription Rule SQL Filter Syntax" and
//! "Subscription Rule SQL Action Syntax". Where those are silent, a comment says that we chose.
//!
//! A rule's text goes through `token` and `parse` into the tree of `syntax`, once. For each message,
//! `router` asks `correlation` and `evaluate` which rules match, and `action` makes the changed copies.

mod action;
mod correlation;
mod error;
mod evaluate;
mod like;
mod parse;
mod properties;
mod router;
mod syntax;
#[cfg(test)]
mod tests;
mod token;
mod value;

pub use error::FilterError;
pub(crate) use router::Router;
pub(crate) use router::Selection;

use crate::RuleConfig;

/// Refuses a rule that cannot be read, or that passes a limit.
pub fn check_rule(rule: &RuleConfig) -> Result<(), FilterError> {
    check_topic_rules(&[std::slice::from_ref(rule)])
}

/// Likewise for the rules of all of a topic's subscriptions, whose number has limits too.
pub fn check_topic_rules(subscriptions: &[&[RuleConfig]]) -> Result<(), FilterError> {
    Router::new(subscriptions).map(drop)
}
