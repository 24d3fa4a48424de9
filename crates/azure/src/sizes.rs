//! The sizes that a namespace has had, without which its CPU means nothing.

use autobus_engine::Units;
use serde::{Deserialize, Serialize};

/// The sizes that a target has had, as the second from which each held, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizes(Vec<(i64, Units)>);

impl Sizes {
    /// The longest window is 12 hours; the rest allows for lag.
    pub const KEPT_SECS: i64 = 13 * 3_600;
    const KEPT_CHANGES: usize = 200;

    /// The newest size.
    pub fn now(&self) -> Option<Units> {
        self.0.last().map(|&(_, units)| units)
    }

    /// The size at a second. The oldest that is known also stands for all time before it.
    pub fn at(&self, second: i64) -> Option<Units> {
        let after = self.0.partition_point(|&(since, _)| since <= second);
        self.0.get(after.saturating_sub(1)).map(|&(_, units)| units)
    }

    /// Notes that the size is `units` from `second` on.
    pub fn push(&mut self, second: i64, units: Units) {
        if self.now() != Some(units) {
            self.0.push((self.0.last().map_or(second, |&(since, _)| since.max(second)), units));
        }
    }

    /// Dates back to `now` the sizes that a clock which was ahead has left in the future.
    pub fn rewind(&mut self, now: i64) {
        for (since, _) in &mut self.0 {
            *since = now.min(*since);
        }
    }

    /// Forgets what no rule's window can reach any more.
    pub fn trim(&mut self, now: i64) {
        let old = self.0.partition_point(|&(since, _)| since <= now - Self::KEPT_SECS);
        self.0.drain(..old.saturating_sub(1).max(self.0.len().saturating_sub(Self::KEPT_CHANGES)));
    }
}

/// A change of size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    /// When, in seconds since the Unix epoch.
    pub second: i64,
    /// The size before.
    pub from: Units,
    /// The size after.
    pub to: Units,
}
