//! Keeps a subscription's requests under ARM's limits.
//!
//! "Understand how Azure Resource Manager throttles requests" gives each principal a bucket of 250
//! reads that refills at 25 a second, and one of 200 writes at 10. We keep to four fifths of that.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

/// A token bucket, kept as the time at which it will be full again.
pub(crate) struct Pace {
    interval: Duration,
    burst: u32,
    full_at: Mutex<Instant>,
    closed_until: Mutex<Instant>,
}

impl Pace {
    pub(crate) fn reads() -> Self {
        Self::new(200, 20)
    }

    pub(crate) fn writes() -> Self {
        Self::new(160, 8)
    }

    fn new(burst: u32, per_second: u32) -> Self {
        let now = Instant::now();
        let interval = Duration::from_secs(1) / per_second;
        Self { interval, burst, full_at: Mutex::new(now), closed_until: Mutex::new(now) }
    }

    /// Books a request, and says how long it must wait for its turn.
    pub(crate) fn book(&self, now: Instant) -> Duration {
        let mut full_at = self.full_at.lock().unwrap();
        *full_at = now.max(*full_at) + self.interval;
        (*full_at - now).saturating_sub(self.interval * self.burst)
    }

    /// Honours a `Retry-After` for the whole subscription: ARM drops early retries and starts its
    /// wait again.
    pub(crate) fn close_until(&self, until: Instant) {
        let mut closed_until = self.closed_until.lock().unwrap();
        *closed_until = until.max(*closed_until);
    }

    /// What is left of a `Retry-After`.
    pub(crate) fn closed_for(&self, now: Instant) -> Option<Duration> {
        Some(*self.closed_until.lock().unwrap() - now).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let pace = Pace::new(3, 10);
        let now = Instant::now();
        let waits: Vec<_> = (0..5).map(|_| pace.book(now).as_millis()).collect();
        assert_eq!(waits, [0, 0, 0, 100, 200]);
        assert_eq!(pace.book(now + Duration::from_secs(1)), Duration::ZERO);
    }
}
