//! What a namespace should be.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The whole desired state of a namespace. Applying the same one twice changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// Where messages are stored. One process uses it at a time.
    pub directory: PathBuf,
    /// Where clients connect. Port 0 picks a free port; an address beyond loopback needs `tls`.
    pub listen: SocketAddr,
    /// Serves AMQP over TLS instead of plain AMQP.
    pub tls: Option<Tls>,
    /// What the messaging units in force add up to.
    pub budget: Budget,
    /// The queues that are served. Any other queue keeps its messages, out of reach.
    pub queues: Vec<QueueConfig>,
    /// Who may connect.
    pub keys: Vec<AccessKey>,
}

impl Config {
    /// Says what is wrong with it, if that can be told without trying it.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.tls.is_none() && !self.listen.ip().is_loopback() {
            return Err(format!(
                "{} is not a loopback address, so it needs TLS: keys would cross the network in the clear",
                self.listen.ip(),
            ));
        }
        if !(0.001..=1024.0).contains(&self.budget.cores) || self.budget.memory_bytes < 32 << 20 {
            return Err("a namespace needs at least a thousandth of a core and 32 MiB".into());
        }
        Ok(())
    }
}

/// A server identity, as PEM files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tls {
    /// The certificate chain, leaf first.
    pub certificate: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

/// The CPU and memory that the process holds itself to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// CPU seconds for each second, all threads together.
    pub cores: f64,
    /// Resident memory.
    pub memory_bytes: u64,
}

/// A queue's properties.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueConfig {
    /// What clients call it, in any letter case.
    pub name: String,
    /// What stored messages belong to. It changes when a queue is deleted and made again.
    pub id: String,
    /// How long a receiver holds a message or a session before it must renew the lock.
    pub lock_duration: Duration,
    /// Sends are refused once the queue and its dead letters hold this much.
    pub max_size_bytes: u64,
    /// The largest message, or batch, that may be sent.
    pub max_message_bytes: u64,
    /// A message is dead-lettered after this many failed deliveries.
    pub max_delivery_count: u32,
    /// Whether messages are sent and received by session. It must not change for one `id`.
    pub requires_session: bool,
    /// How long a message id is remembered, to drop repeats. `None` turns detection off.
    pub duplicate_window: Option<Duration>,
    /// The default and the ceiling for a message's time to live. `None` is for ever.
    pub time_to_live: Option<Duration>,
    /// Whether an expired message is dead-lettered rather than dropped.
    pub dead_letter_on_expiry: bool,
    /// After this long unused, the queue is named in [`Report::idle_queues`](crate::Report).
    pub auto_delete_on_idle: Option<Duration>,
    /// False when the queue's status disables sending.
    pub can_send: bool,
    /// False when the queue's status disables receiving.
    pub can_receive: bool,
}

impl QueueConfig {
    /// A queue with Azure's defaults, whose id is its name.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            id: name.clone(),
            name,
            lock_duration: Duration::from_secs(60),
            max_size_bytes: 1 << 30,
            max_message_bytes: 1 << 20,
            max_delivery_count: 10,
            requires_session: false,
            duplicate_window: None,
            time_to_live: None,
            dead_letter_on_expiry: false,
            auto_delete_on_idle: None,
            can_send: true,
            can_receive: true,
        }
    }
}

/// A shared access authorization rule.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessKey {
    /// The `SharedAccessKeyName` of a connection string.
    pub name: String,
    /// The name of the one queue that it opens, or `None` for the whole namespace.
    pub queue: Option<String>,
    /// One of the two secrets that are accepted.
    pub primary: String,
    /// The other, so that they can be replaced in turn.
    pub secondary: String,
    /// What its holder may do.
    pub rights: Rights,
}

impl fmt::Debug for AccessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessKey")
            .field("name", &self.name)
            .field("queue", &self.queue)
            .field("rights", &self.rights)
            .finish_non_exhaustive()
    }
}

/// What a key allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    /// Send and schedule.
    pub send: bool,
    /// Receive, peek and settle.
    pub listen: bool,
    /// Includes the other two.
    pub manage: bool,
}
