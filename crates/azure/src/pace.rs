//! Keeps a subscription's requests under ARM's limits.
//!
//! "Understand how Azure Resource Manager throttles requests" gives each principal a bucket of 250
//! reads that refills at 25 a second, and one of 200 writes at 10. We keep to four fifths of that.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::failure::{Failure, FailureKind};

/// The code with which a provider, and not ARM, limits one action. Its waits run to minutes.
const ACTION_THROTTLED: &str = "ResourceRequestsThrottled";

/// A token bucket, kept as the time at which it will be full again.
pub(crate) struct Pace {
    interval: Duration,
    burst: u32,
    full_at: Mutex<Instant>,
    /// When each `Retry-After` ends: for one action, or under `None` for all.
    closed_until: Mutex<HashMap<Option<&'static str>, Instant>>,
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
        Self { interval, burst, full_at: Mutex::new(now), closed_until: Mutex::default() }
    }

    /// Books a request, and says how long it must wait for its turn.
    fn book(&self, now: Instant) -> Duration {
        let mut full_at = self.full_at.lock().unwrap();
        *full_at = now.max(*full_at) + self.interval;
        (*full_at - now).saturating_sub(self.interval * self.burst)
    }

    /// Waits until a request may leave. It fails at once while a `Retry-After` is running.
    pub(crate) async fn await_turn(&self, action: &'static str) -> Result<(), Failure> {
        self.check_open(action)?;
        let wait = self.book(Instant::now());
        if !wait.is_zero() {
            sleep(wait).await;
        }
        self.check_open(action)
    }

    /// Honours a `Retry-After` for everyone that it concerns: ARM drops early retries and starts its
    /// wait again. A limit on metrics must not keep a pin from reading its namespace.
    pub(crate) fn heed(&self, failure: &Failure, action: &'static str) {
        if let (FailureKind::RateLimited, Some(wait)) = (failure.kind, failure.retry_after) {
            let is_for_action =
                failure.reply.as_ref().is_some_and(|it| it.code == ACTION_THROTTLED);
            let until = Instant::now() + wait.unsigned_abs();
            let mut closed_until = self.closed_until.lock().unwrap();
            let end = closed_until.entry(is_for_action.then_some(action)).or_insert(until);
            *end = until.max(*end);
        }
    }

    fn check_open(&self, action: &'static str) -> Result<(), Failure> {
        let closed_until = self.closed_until.lock().unwrap();
        let until = closed_until.get(&None).max(closed_until.get(&Some(action)));
        match until.map(|&until| until - Instant::now()) {
            Some(left) if !left.is_zero() => Err(Failure {
                retry_after: left.try_into().ok(),
                ..Failure::new(FailureKind::RateLimited, "Azure answered 429 for this subscription")
            }),
            _ => Ok(()),
        }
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

    #[test]
    fn a_limit_on_one_action_holds_back_no_other() {
        let refusal = |code: &str| {
            let body = serde_json::json!({"error": {"code": code}}).to_string();
            let wait = Some(jiff::SignedDuration::from_mins(5));
            crate::refusal::classify(reqwest::StatusCode::TOO_MANY_REQUESTS, wait, body.as_bytes())
        };
        let pace = Pace::reads();
        pace.heed(&refusal(ACTION_THROTTLED), "metrics");
        assert!(pace.check_open("metrics").is_err() && pace.check_open("queues").is_ok());
        pace.heed(&refusal("SubscriptionRequestsThrottled"), "metrics");
        assert!(pace.check_open("queues").is_err());
    }
}
