//! What counts as overload, and how much an overloaded namespace needs.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::{Load, Units};

/// The memory percentage from which throttling is put down to memory: above where cache is trimmed.
const MEMORY_TIGHT: f64 = 85.0;
/// The percentage of a size's memory that what is not cache may take when that size is chosen. It
/// is well under [`Load::WORKING_MEMORY_EXHAUSTED`], or a scale-in would be undone at once.
pub(super) const WORKING_MEMORY_FITS: f64 = 70.0;
/// Throttling at this share of a learned ceiling is put down to CPU too.
const NEAR_CEILING: f64 = 0.9;

/// An overload that goes on, as the newest metrics show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overload {
    /// What has run out.
    pub strain: Strain,
    /// For how long it has been seen.
    pub lasted: SignedDuration,
    /// Whether it began before the oldest metrics that were read.
    pub lasted_longer: bool,
    /// CPU, in percent.
    pub cpu: Option<f64>,
    /// Memory, in percent.
    pub memory: Option<f64>,
    /// The share of requests that were throttled, from 0 to 1, if that is part of the overload.
    pub throttled: Option<f64>,
    /// The units that the load needs, if the metrics tell.
    pub needed: Option<f64>,
}

/// What an overloaded namespace is short of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Strain {
    /// CPU is saturated.
    Cpu,
    /// Memory has run out.
    Memory,
    /// Requests are throttled at a CPU that explains it.
    Throttled,
    /// Requests are throttled with CPU and memory to spare.
    Unexplained,
    /// As [`Self::Unexplained`], and more units were tried and did not help.
    Quota,
}

impl Strain {
    /// Whether throttled requests are all that shows it.
    pub fn is_throttling(self) -> bool {
        matches!(self, Self::Throttled | Self::Unexplained | Self::Quota)
    }
}

/// How one namespace's loads are read, given what it has shown so far.
#[derive(Clone, Copy)]
pub(super) struct Judge {
    /// The CPU percentage from which it is overloaded.
    pub(super) ceiling: f64,
    /// Whether throttling with CPU and memory to spare is put down to a quota.
    pub(super) has_quota: bool,
}

impl Judge {
    /// What a load was short of, if anything.
    pub(super) fn strain(self, load: &Load) -> Option<Strain> {
        let is_busy = load.cpu.is_some_and(|it| it >= Load::BUSY.min(NEAR_CEILING * self.ceiling));
        let is_tight = load.working_memory.or(load.memory).is_some_and(|it| it >= MEMORY_TIGHT);
        if load.is_saturated() {
            Some(Strain::Cpu)
        } else if load.is_out_of_memory() {
            Some(Strain::Memory)
        } else if !load.is_throttled() {
            None
        } else if is_busy {
            Some(Strain::Throttled)
        } else if is_tight {
            Some(Strain::Memory)
        } else if self.has_quota {
            Some(Strain::Quota)
        } else {
            Some(Strain::Unexplained)
        }
    }

    /// The units that an overloaded load needs. `None` if the metrics do not tell.
    pub(super) fn needed(self, load: &Load) -> Option<f64> {
        let units = f64::from(load.units);
        match self.strain(load)? {
            Strain::Cpu if load.hides_demand() => None,
            Strain::Cpu => Some(units / load.served_share()),
            Strain::Throttled => load.throttled_share().map(|_| units / load.served_share()),
            // The refusals of a full memory say nothing of how much more it would take.
            Strain::Memory => load.working_memory.map(|used| units * used / WORKING_MEMORY_FITS),
            Strain::Unexplained | Strain::Quota => None,
        }
    }

    /// Whether the CPU and the throttling of a load would have overloaded `size`. Memory has
    /// guards of its own, since a backlog that has been worked off is gone.
    pub(super) fn overloads(self, load: &Load, size: Units) -> bool {
        let size = f64::from(size);
        let by_cpu = load.work().is_some_and(|work| 100.0 * work >= self.ceiling * size);
        match self.strain(load) {
            None | Some(Strain::Quota | Strain::Memory) => by_cpu,
            // That may have been one request in a million, and it is over.
            Some(Strain::Unexplained) if load.throttled_share().is_none() => by_cpu,
            Some(_) => size <= self.needed(load).unwrap_or(load.units.into()),
        }
    }
}
