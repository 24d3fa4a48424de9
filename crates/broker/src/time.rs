//! Time as AMQP counts it. Only the process reads the clock; everything else is told the time.

use std::time::Duration;

/// Milliseconds: since the Unix epoch for a moment, or between two moments.
pub(crate) type Millis = i64;

/// The end of the year 9999, which is the last moment that the SDKs can show.
pub(crate) const NEVER: Millis = 253_402_300_799_999;

pub(crate) fn millis(span: Duration) -> Millis {
    span.as_millis().min(NEVER as u128) as Millis
}
