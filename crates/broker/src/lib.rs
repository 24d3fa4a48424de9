//! One local Service Bus namespace: AMQP 1.0, durable queues and a unit budget.
//!
//! A namespace is a process of its own, so that its CPU time and memory can be measured and
//! bounded. [`Host`] starts and supervises that process, and [`run_process`] is its `main`.
//!
//! Inside it one thread takes turns: it reads what clients have sent, acts on it, makes every
//! change durable with one commit, and only then lets the answers out. `process` owns the sockets,
//! the clock and the budget. `namespace`, `connection` and `queue` are handed bytes and the time.

mod access;
mod address;
mod amqp;
mod config;
mod connection;
mod entities;
#[cfg_attr(not(test), expect(dead_code, reason = "topics are not served yet"))]
mod filter;
mod host;
mod ids;
pub mod load;
mod metrics;
mod namespace;
mod pipe;
mod process;
mod queue;
mod refusal;
mod store;
#[cfg(test)]
mod tests;
mod time;

pub use config::{
    AccessKey, Budget, Config, CorrelationFilter, Filter, QueueConfig, Rights, RuleConfig, Scalar,
    Sql, SubscriptionConfig, Tls, TopicConfig,
};
pub use filter::{FilterError, check_rule, check_topic_rules};
pub use host::{Host, HostError, Launcher};
pub use metrics::{Metric, Report, Sample};
pub use process::run_process;
