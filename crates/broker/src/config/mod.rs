//! What a namespace should be.

mod entity;
mod rule;

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use entity::{QueueConfig, SubscriptionConfig, TopicConfig};
pub use rule::{CorrelationFilter, Filter, RuleConfig, Scalar, Sql};

/// The whole desired state of a namespace. Applying the same one twice changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// Where messages are stored. One process uses it at a time.
    pub directory: PathBuf,
    /// What the directory should hold. Otherwise the namespace refuses to start, with
    /// [`HostError::StoreMissing`](crate::HostError).
    pub expected: Expected,
    /// Where clients connect. Port 0 picks a free port; an address beyond loopback needs `tls`.
    pub listen: SocketAddr,
    /// Serves AMQP over TLS instead of plain AMQP.
    pub tls: Option<Tls>,
    /// Where connections that do not speak AMQP are passed on to. Without it they are closed.
    pub relay: Option<Relay>,
    /// What the messaging units in force add up to.
    pub budget: Budget,
    /// The queues that are served. An entity that is left out keeps its messages, out of reach.
    pub queues: Vec<QueueConfig>,
    /// The topics that are served, with their subscriptions.
    pub topics: Vec<TopicConfig>,
    /// Who may connect.
    pub keys: Vec<AccessKey>,
}

impl Config {
    pub(crate) fn has_public_key(&self) -> bool {
        self.keys.iter().any(|key| key.primary == AccessKey::WELL_KNOWN)
    }

    /// Says what is wrong with it, if that can be told without trying it.
    pub(crate) fn check(&self) -> Result<(), String> {
        // Where a key that everybody knows may do everything, TLS has nothing left to protect.
        if self.tls.is_none() && !self.listen.ip().is_loopback() && !self.has_public_key() {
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

/// What a namespace's directory should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expected {
    /// It need not even exist.
    Anything,
    /// A store, however damaged.
    Store,
    /// All of a store that had gone missing, and so may still be being copied back.
    WholeStore,
}

/// A server identity, as PEM files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tls {
    /// The certificate chain, leaf first.
    pub certificate: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

/// A server that shares a namespace's port, so that one connection string reaches both.
///
/// It gets what the client sends, decrypted if the namespace has [`Tls`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relay {
    /// Where it listens.
    pub address: SocketAddr,
    /// The line that it is sent first, by which it knows the namespace.
    pub greeting: String,
}

/// The CPU and memory that the process holds itself to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// CPU seconds for each second, all threads together.
    pub cores: f64,
    /// Resident memory.
    pub memory_bytes: u64,
}

impl Budget {
    /// What one messaging unit gets by default. Sixteen are the one core that a namespace can use.
    pub const UNIT: Self = Self { cores: 1.0 / 16.0, memory_bytes: 128 << 20 };
}

/// A shared access authorization rule.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessKey {
    /// The `SharedAccessKeyName` of a connection string.
    pub name: String,
    /// The name of the one queue or topic that it opens, or `None` for the whole namespace.
    pub queue: Option<String>,
    /// One of the two secrets that are accepted.
    pub primary: String,
    /// The other, so that they can be replaced in turn.
    pub secondary: String,
    /// What its holder may do.
    pub rights: Rights,
}

impl AccessKey {
    /// The secret of Microsoft's emulator.
    pub const WELL_KNOWN: &str = "SAS_KEY_VALUE";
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
