//! Messaging units, and the sizes that a target can have.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A capacity: messaging units, or instances for a target that is not Service Bus.
///
/// `{}` prints `4`, and `{:#}` prints `4 units`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Units(pub u32);

impl Units {
    /// The least units for so many queues and topics: "Service Bus quotas" gives each unit 1,000.
    pub fn for_entities(entities: u32) -> Self {
        Self(entities.div_ceil(1_000))
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (f.alternate(), self.0) {
            (false, count) => count.fmt(f),
            (true, 1) => f.write_str("1 unit"),
            (true, count) => write!(f, "{count} units"),
        }
    }
}

impl FromStr for Units {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl From<Units> for f64 {
    fn from(units: Units) -> Self {
        units.0.into()
    }
}

/// The sizes that a target can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ladder {
    /// A Service Bus Premium namespace: 1, 2, 4, 8 or 16 units for each partition.
    ServiceBus {
        /// The namespace's `premiumMessagingPartitions`. Zero counts as one.
        partitions: u8,
    },
    /// Any whole number, as for a scale set or an App Service plan.
    Any,
}

impl Ladder {
    /// A namespace with one partition: 1, 2, 4, 8, 16.
    pub const SERVICE_BUS: Self = Self::ServiceBus { partitions: 1 };

    /// The sizes in rising order, or `None` where every whole number is one.
    pub fn sizes(self) -> Option<[Units; 5]> {
        match self {
            Self::ServiceBus { partitions } => {
                Some([1, 2, 4, 8, 16].map(|step| Units(step * u32::from(partitions.max(1)))))
            }
            Self::Any => None,
        }
    }

    /// Whether the target can have this size.
    pub fn allows(self, units: Units) -> bool {
        self.round_up(units) == units
    }

    /// The smallest size that is at least `units`, or else the largest there is.
    pub fn round_up(self, units: Units) -> Units {
        self.sizes().map_or(units, |sizes @ [.., largest]| {
            sizes.into_iter().find(|&size| size >= units).unwrap_or(largest)
        })
    }

    /// The largest size that is at most `units`, or else the smallest there is.
    pub fn round_down(self, units: Units) -> Units {
        self.sizes().map_or(units, |sizes @ [smallest, ..]| {
            sizes.into_iter().rfind(|&size| size <= units).unwrap_or(smallest)
        })
    }

    /// The next size up, or the largest if there is none.
    pub fn above(self, units: Units) -> Units {
        self.round_up(Units(units.0.saturating_add(1)))
    }

    /// The next size down, or the smallest if there is none.
    pub fn below(self, units: Units) -> Units {
        self.round_down(Units(units.0.saturating_sub(1)))
    }

    /// The smallest size that serves `demand` units' worth of work, or else the largest.
    pub fn cover(self, demand: f64) -> Units {
        self.round_up(Units(demand.ceil() as u32))
    }
}
