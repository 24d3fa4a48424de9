//! What a namespace measures, under the names that Azure Monitor gives it.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Damage;

/// What was measured in one second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The Unix second that it covers.
    pub second: i64,
    /// One namespace-wide sample of every metric, and each queue's or topic's samples that are not
    /// zero. A topic's include those of its subscriptions, as on Azure.
    pub samples: Vec<Sample>,
    /// Resident memory that is not cache, in percent of the allowance.
    pub held_memory_percent: f64,
    /// The ids of the entities that were unused for their `autoDeleteOnIdle`. They are closed for
    /// good, restarts notwithstanding, and are named until they are deleted.
    pub idle: Vec<String>,
    /// Tells the store from any other that might be put in its place.
    pub store: u32,
    /// Damage to the store, which is repeated until it is [acknowledged](crate::Host::acknowledge).
    pub damage: Vec<Damage>,
}

/// One measurement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// What was measured.
    pub metric: Metric,
    /// The `EntityName` dimension, or `None` for the whole namespace.
    pub entity: Option<String>,
    /// A total for the second if the metric [counts events](Metric::counts_events), else a level.
    pub value: f64,
}

macro_rules! metrics {
    ($($(#[$doc:meta])+ $name:ident,)+) => {
        /// A metric of `Microsoft.ServiceBus/namespaces`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Metric {
            $($(#[$doc])+ $name,)+
        }

        impl Metric {
            /// Every metric that a local namespace reports.
            pub const ALL: [Self; [$(Self::$name),+].len()] = [$(Self::$name),+];

            /// Azure's name for it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)+
                }
            }
        }
    };
}

metrics! {
    /// CPU time, in percent of the allowance, capped at 100.
    NamespaceCpuUsage,
    /// Resident memory, in percent of the allowance.
    NamespaceMemoryUsage,
    /// Connections that are open.
    ActiveConnections,
    /// Connections that were opened.
    ConnectionsOpened,
    /// Connections that were closed.
    ConnectionsClosed,
    /// Messages that were accepted.
    IncomingMessages,
    /// Messages that were delivered.
    OutgoingMessages,
    /// Bytes of the messages that were accepted.
    IncomingBytes,
    /// Bytes of the messages that were delivered.
    OutgoingBytes,
    /// Sends, settlements and management requests.
    IncomingRequests,
    /// Requests that succeeded.
    SuccessfulRequests,
    /// Requests that failed through a fault of the namespace, such as a full disk.
    ServerErrors,
    /// Requests that failed through a fault of the client, such as a lost lock.
    UserErrors,
    /// Sends that had to wait for CPU, or were refused for want of memory.
    ThrottledRequests,
    /// The mean milliseconds from reading a send to acknowledging it.
    ServerSendLatency,
    /// Messages that were completed.
    CompleteMessage,
    /// Messages that were abandoned.
    AbandonMessage,
    /// Bytes held.
    Size,
    /// Messages held, in any state.
    Messages,
    /// Messages held that are neither scheduled nor dead-lettered.
    ActiveMessages,
    /// Messages in dead-letter queues.
    DeadletteredMessages,
    /// Messages that wait for their scheduled time.
    ScheduledMessages,
}

impl Metric {
    /// Whether samples count what happened in their second, and so add up over time.
    pub fn counts_events(self) -> bool {
        !matches!(
            self,
            Self::NamespaceCpuUsage
                | Self::NamespaceMemoryUsage
                | Self::ActiveConnections
                | Self::ServerSendLatency
                | Self::Size
                | Self::Messages
                | Self::ActiveMessages
                | Self::DeadletteredMessages
                | Self::ScheduledMessages
        )
    }

    /// Whether it is also reported for each queue and topic, as the `EntityName` dimension.
    pub fn has_entity(self) -> bool {
        !matches!(
            self,
            Self::NamespaceCpuUsage
                | Self::NamespaceMemoryUsage
                | Self::ActiveConnections
                | Self::ConnectionsOpened
                | Self::ConnectionsClosed
        )
    }
}

/// A value for each metric.
#[derive(Default)]
pub(crate) struct Tally([f64; Metric::ALL.len()]);

impl Tally {
    pub(crate) fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(value, more)| *value += more);
    }

    pub(crate) fn samples(&self, entity: Option<&str>) -> impl Iterator<Item = Sample> {
        (Metric::ALL.into_iter())
            .filter(move |&metric| entity.is_none() || self[metric] != 0.0)
            .map(move |metric| Sample {
                metric,
                entity: entity.map(Into::into),
                value: self[metric],
            })
    }
}

impl Index<Metric> for Tally {
    type Output = f64;

    fn index(&self, metric: Metric) -> &f64 {
        &self.0[metric as usize]
    }
}

impl IndexMut<Metric> for Tally {
    fn index_mut(&mut self, metric: Metric) -> &mut f64 {
        &mut self.0[metric as usize]
    }
}

/// How long sends have taken. All those of one turn are acknowledged together.
#[derive(Default)]
pub(crate) struct Latency {
    unacknowledged: u32,
    sends: u32,
    total: Duration,
}

impl Latency {
    /// Says whether it is the first of its turn.
    pub(crate) fn note_send(&mut self) -> bool {
        self.unacknowledged += 1;
        self.unacknowledged == 1
    }

    pub(crate) fn note_turn(&mut self, length: Duration) {
        self.sends += self.unacknowledged;
        self.total += length * std::mem::take(&mut self.unacknowledged);
    }

    /// Takes the mean in milliseconds, and adds what it stands for to `overall`.
    pub(crate) fn take_into(&mut self, overall: &mut Self) -> f64 {
        let taken = std::mem::take(self);
        self.unacknowledged = taken.unacknowledged;
        overall.sends += taken.sends;
        overall.total += taken.total;
        taken.mean()
    }

    pub(crate) fn mean(&self) -> f64 {
        1000.0 * self.total.as_secs_f64() / f64::from(self.sends.max(1))
    }
}
