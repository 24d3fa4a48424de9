//! One local Service Bus namespace: AMQP 1.0, durable queues and a unit budget.
//!
//! A namespace is a process of its own, so that its CPU time and memory can be measured and
//! bounded. [`Host`] starts and supervises that process, and [`run_process`] is its `main`.

mod config;
mod host;
pub mod load;
mod metrics;
mod pipe;
mod process;

pub use config::{AccessKey, Budget, Config, QueueConfig, Rights, Tls};
pub use host::{Host, HostError, Launcher};
pub use metrics::{Metric, Report, Sample};
pub use process::run_process;
