//! The limit on failed sign-ins.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::Role;

/// How many failures in quick succession are let pass.
const BURST: u32 = 10;
/// How long it takes for one failure to be forgotten.
const FORGET: Duration = Duration::from_secs(2);
/// Above this many sources, the record starts afresh rather than grow.
const MAX_SOURCES: usize = 65_536;

/// An address and the identity that it tried. Counting identities apart keeps one misconfigured
/// client from shutting out the others on its machine.
pub(super) type Source = (IpAddr, Option<Role>);

/// For each source, when all its failures will have been forgotten.
#[derive(Default)]
pub(super) struct Throttle(HashMap<Source, Instant>);

impl Throttle {
    /// How long the source must wait before it may try again, if at all.
    pub(super) fn wait(&self, source: Source, now: Instant) -> Option<Duration> {
        let owed = self.0.get(&source)?.saturating_duration_since(now);
        owed.checked_sub(FORGET * (BURST - 1)).filter(|wait| !wait.is_zero())
    }

    pub(super) fn record_failure(&mut self, source: Source, now: Instant) {
        if self.0.len() >= MAX_SOURCES {
            self.0.clear();
        }
        let forgotten = self.0.entry(source).or_insert(now);
        *forgotten = now.max(*forgotten) + FORGET;
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_burst_of_failures_holds_up_only_its_source_and_only_for_a_while() {
        let (address, start) = (IpAddr::from(Ipv4Addr::LOCALHOST), Instant::now());
        let source = (address, Some(Role::Reader));
        let mut throttle = Throttle::default();
        for _ in 0..BURST {
            assert_eq!(throttle.wait(source, start), None);
            throttle.record_failure(source, start);
        }
        assert_eq!(throttle.wait(source, start), Some(FORGET));
        assert_eq!(throttle.wait((address, Some(Role::Owner)), start), None);
        assert_eq!(throttle.wait(source, start + FORGET), None);
    }
}
