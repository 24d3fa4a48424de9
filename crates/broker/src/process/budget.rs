//! Holding the process to its messaging units.

use std::path::Path;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use crate::Budget;
use crate::store::Limits;

/// Unused CPU is saved up for this long, so that a brief burst does not wait.
const SAVINGS: Duration = Duration::from_millis(100);
/// A turn uses the CPU that is earned in about this time, so that waits are short and even.
const TURN: Duration = Duration::from_millis(20);
const TURN_BOUNDS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(10));
/// The cache is trimmed above this share of the memory allowance, as on Azure.
const CACHE_SHARE: f64 = 0.8;
/// New work is refused above this share, which leaves room for what is under way.
const WORK_SHARE: f64 = 0.88;
/// Several times what an idle connection takes. One unit still has room for Azure's 5,000.
const CONNECTION_BYTES: u64 = 24 << 10;
/// Sends leave this much of the disk free, or a twentieth of a small one, so that the controller's
/// database and the namespace's own receivers can go on.
const DISK_RESERVE_BYTES: u64 = 256 << 20;

/// A token bucket of CPU time. The process reads its own, so it needs no privileges.
pub(super) struct Meter {
    budget: Budget,
    /// CPU seconds that may be used now. It is negative after a turn that used more.
    balance: f64,
    last: Reading,
    /// CPU seconds used and allowed that no report has counted yet.
    used: f64,
    allowed: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Reading {
    at: Instant,
    cpu: Duration,
}

impl Reading {
    pub(super) fn now() -> Self {
        Self { at: Instant::now(), cpu: ProcessTime::now().as_duration() }
    }
}

impl Meter {
    /// Starts as if the process had been idle for `rested`, which is how the part of its first
    /// second that came before it should be reported.
    pub(super) fn new(budget: Budget, reading: Reading, rested: Duration) -> Self {
        let allowed = rested.as_secs_f64() * budget.cores;
        Self { budget, balance: allowed, last: reading, used: 0.0, allowed }
    }

    pub(super) fn resize(&mut self, budget: Budget, reading: Reading) {
        self.charge(reading);
        self.budget = budget;
    }

    /// Accounts for the time since the last reading, and says how long to wait before working.
    pub(super) fn charge(&mut self, reading: Reading) -> Duration {
        let earned = (reading.at - self.last.at).as_secs_f64() * self.budget.cores;
        let used = reading.cpu.saturating_sub(self.last.cpu).as_secs_f64();
        self.last = reading;
        self.used += used;
        self.allowed += earned;
        self.balance =
            (self.balance + earned - used).min(SAVINGS.as_secs_f64() * self.budget.cores);
        Duration::from_secs_f64((-self.balance / self.budget.cores).max(0.0))
    }

    /// How long one turn may spend on reading, and again on delivering.
    pub(super) fn turn(&self) -> Duration {
        TURN.mul_f64(self.budget.cores).clamp(TURN_BOUNDS.0, TURN_BOUNDS.1)
    }

    /// The percentage of the allowance that has been used since the last call. A debt counts as it
    /// is waited off, or a process that is held back after a long turn would look idle.
    pub(super) fn take_cpu_percent(&mut self, reading: Reading) -> f64 {
        self.charge(reading);
        let debt = (-self.balance).max(0.0);
        let paid = std::mem::replace(&mut self.used, debt) - debt;
        (100.0 * paid / std::mem::take(&mut self.allowed)).clamp(0.0, 100.0)
    }

    pub(super) fn memory_percent(&self, resident: usize) -> f64 {
        100.0 * resident as f64 / self.budget.memory_bytes as f64
    }

    /// The connections that the memory allowance has room for.
    pub(super) fn max_connections(&self) -> u64 {
        self.budget.memory_bytes / CONNECTION_BYTES
    }

    /// The resident bytes above which cache is dropped, and above which work is refused.
    pub(super) fn memory_limits(&self) -> [usize; 2] {
        [CACHE_SHARE, WORK_SHARE].map(|share| (self.budget.memory_bytes as f64 * share) as usize)
    }
}

/// What may be added to the disk that holds a folder. If that cannot be told, writing will tell.
pub(super) fn disk_room(folder: &Path) -> u64 {
    fs4::statvfs(folder).map_or(u64::MAX, |disk| {
        let reserve = DISK_RESERVE_BYTES.min(disk.total_space() / 20);
        // The smallest send may need the files of a whole new segment.
        disk.available_space().saturating_sub(reserve + Limits::default().file_bytes())
    })
}

/// The process's resident memory, which leaves out the system's cache of its files.
pub(super) fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

/// Has glibc keep freed buffers of a few megabytes until [`release_free_memory`]. It would hand
/// each one back at once, and faulting in the next costs more than a large message itself.
pub(super) fn keep_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "there is no safe wrapper")]
    // SAFETY: both are documented parameters, and take any size.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// Hands freed memory back to the system. Without this, glibc keeps what a drained backlog used,
/// and the namespace would look full for ever.
pub(super) fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "there is no safe wrapper")]
    // SAFETY: `malloc_trim` has no preconditions, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: Budget = Budget { cores: 1.0 / 16.0, memory_bytes: 128 << 20 };

    fn after(reading: Reading, wall: Duration, cpu: Duration) -> Reading {
        Reading { at: reading.at + wall, cpu: reading.cpu + cpu }
    }

    #[test]
    fn a_busy_process_that_waits_as_told_uses_its_allowance() {
        let start = Reading::now();
        let (mut meter, mut now) = (Meter::new(UNIT, start, Duration::ZERO), start);
        while now.at - start.at < Duration::from_secs(16) {
            now = after(now, meter.turn(), meter.turn());
            now = after(now, meter.charge(now), Duration::ZERO);
        }
        assert!(((now.cpu - start.cpu).as_secs_f64() - 1.0).abs() < 0.01);
        assert!(meter.take_cpu_percent(now) > 99.0);
    }

    #[test]
    fn a_long_turn_reads_as_full_until_it_is_waited_off() {
        let (start, turn) = (Reading::now(), Duration::from_secs(1) * 7 / 32);
        let mut meter = Meter::new(UNIT, start, Duration::ZERO);
        let second =
            |at| meter.take_cpu_percent(after(start, Duration::from_secs(at), turn)).round();
        assert_eq!([1, 2, 3, 4, 5].map(second), [100.0, 100.0, 100.0, 50.0, 0.0]);
    }

    #[test]
    fn an_idle_hour_does_not_buy_a_long_burst() {
        let start = Reading::now();
        let mut meter = Meter::new(UNIT, start, Duration::ZERO);
        let rested = after(start, Duration::from_secs(3600), Duration::ZERO);
        assert_eq!(meter.charge(rested), Duration::ZERO);
        let burst = Duration::from_millis(50);
        assert!(meter.charge(after(rested, burst, burst)) > Duration::from_millis(600));
    }

    #[test]
    fn usage_across_a_resize_is_of_the_allowance_then_in_force() {
        let start = Reading::now();
        let (mut meter, half) =
            (Meter::new(UNIT, start, Duration::ZERO), Duration::from_millis(500));
        let middle = after(start, half, half / 16);
        meter.resize(Budget { cores: 3.0 / 16.0, ..UNIT }, middle);
        assert_eq!(meter.take_cpu_percent(after(middle, half, half / 16)).round(), 50.0);
    }
}
