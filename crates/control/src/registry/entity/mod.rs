//! Queues, topics, subscriptions and rules. Defaults and limits follow their specifications and
//! "Service Bus quotas".

mod common;
mod document;
mod drafting;
mod queue;
mod rule;
mod subscription;
mod topic;

pub use self::common::destination_name;
pub use self::document::Entity;
pub(super) use self::document::assemble;
pub(super) use self::drafting::draft;
pub use self::rule::DEFAULT_RULE;
pub(super) use self::rule::properties as rule_properties;
