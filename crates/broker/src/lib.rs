//! One local Service Bus namespace: AMQP 1.0, durable queues and topics, and a unit budget.
//!
//! A namespace is a process of its own, so that its CPU time and memory can be measured and
//! bounded. [`Host`] starts and supervises that process, and [`run_process`] is its `main`.
//!
//! Inside it one thread takes turns: it reads what clients have sent, acts on it, makes every
//! change durable with one commit, and only then lets the answers out. `process` owns the sockets,
//! the clock and the budget. The rest is handed bytes and the time, and each layer uses only the
//! next: `connection` speaks AMQP and issues commands, `entities` routes, counts and budgets them,
//! `queue` orders and locks the messages of one entity, and `store` keeps them.

mod access;
mod address;
mod amqp;
mod config;
mod connection;
mod damage;
mod entities;
mod filter;
mod host;
mod ids;
mod inspection;
pub mod load;
mod metrics;
mod migration;
mod namespace;
mod pipe;
mod process;
mod queue;
mod refusal;
mod rule_request;
mod store;
#[cfg(test)]
mod tests;
mod time;

pub use access::check_manage_right;
pub use config::{
    AccessKey, Budget, Config, CorrelationFilter, Expected, Filter, QueueConfig, Relay, Rights,
    RuleConfig, Scalar, Sql, SubscriptionConfig, Tls, TopicConfig,
};
pub use damage::{Damage, Loss};
pub use filter::{FilterError, check_rule, check_topic_rules};
pub use host::{Host, HostError, Inspector, Launcher};
pub use inspection::{Counts, PeekedMessage};
pub use metrics::{Metric, Report, Sample};
pub use process::run_process;
pub use rule_request::{RuleChange, RuleRefusal, RuleRequest, Ticket};
