//! What the engine is told about metrics.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};

use crate::{CPU, DemandHistory, MEMORY, Metric, Point};

/// A metric of the whole namespace that the guards read, whether or not a rule names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// CPU, in percent of the units.
    Cpu,
    /// Memory with its cache, in percent of the units.
    Memory,
    /// Memory that is not cache, in percent of the units. Only a local namespace knows it.
    WorkingMemory,
    /// The count of all requests, the throttled ones included.
    Requests,
    /// The count of throttled requests.
    Throttled,
    /// The messages that are stored.
    Stored,
}

impl Signal {
    /// Every signal.
    pub const ALL: [Self; 6] = [
        Self::Cpu,
        Self::Memory,
        Self::WorkingMemory,
        Self::Requests,
        Self::Throttled,
        Self::Stored,
    ];

    /// Those that Azure Monitor has.
    pub const ON_AZURE: [Self; 5] =
        [Self::Cpu, Self::Memory, Self::Requests, Self::Throttled, Self::Stored];

    /// Those that are a percentage of the units.
    pub const PERCENTAGES: [Self; 3] = [Self::Cpu, Self::Memory, Self::WorkingMemory];

    /// The metric's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cpu => CPU,
            Self::Memory => MEMORY,
            Self::WorkingMemory => "WorkingMemoryUsage",
            Self::Requests => "IncomingRequests",
            Self::Throttled => "ThrottledRequests",
            Self::Stored => "Messages",
        }
    }

    /// The metric, as a rule on the whole namespace would name it.
    pub fn metric(self) -> &'static Metric {
        static METRICS: LazyLock<[Metric; 6]> =
            LazyLock::new(|| Signal::ALL.map(|signal| Metric::named(signal.name())));
        &METRICS[self as usize]
    }
}

/// Where a decision gets its metrics.
pub trait Metrics {
    /// The points of a metric, oldest first, already filtered by its dimensions.
    ///
    /// Gaps are left out. Series that match are pooled, either into one point or as several with
    /// the same time. Points outside a rule's window do no harm: they are not read.
    fn points(&self, metric: &Metric) -> &[Point];

    /// The points of a signal, as for [`Self::points`]. The guards read the last hour.
    fn signal(&self, signal: Signal) -> &[Point] {
        self.points(signal.metric())
    }

    /// The demand that a forecast learns from. Without it, the rules decide.
    fn demand(&self) -> Option<&DemandHistory> {
        None
    }
}

impl Metrics for HashMap<Metric, Vec<Point>> {
    fn points(&self, metric: &Metric) -> &[Point] {
        self.get(metric).map_or(&[], Vec::as_slice)
    }
}

/// How a target's metrics are measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// The time that one point covers.
    pub resolution: SignedDuration,
    /// How long before now a window ends.
    pub lag: SignedDuration,
}

impl Sampling {
    /// A local namespace: a point each second, with no lag.
    pub const LOCAL: Self =
        Self { resolution: SignedDuration::from_secs(1), lag: SignedDuration::ZERO };

    /// A namespace on Azure: a point each minute, some time later.
    pub const fn azure(lag: SignedDuration) -> Self {
        Self { resolution: SignedDuration::from_mins(1), lag }
    }

    /// The second at which windows end. Nothing from then on is ever read.
    pub fn horizon(&self, now: Timestamp) -> i64 {
        let newest = now.as_second().saturating_sub(self.lag.as_secs());
        newest - newest.rem_euclid(self.resolution.as_secs().max(1))
    }
}
