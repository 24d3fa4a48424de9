//! Load whose rate is set while it runs.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Messages fall due in bursts this far apart. Closer ones would spend much of a unit on commits
/// alone, and a namespace saves up its CPU for twice as long.
const BURST: Duration = Duration::from_millis(50);
/// The sender lets this much of its traffic wait for the namespace, and gives up on any more.
const PATIENCE: Duration = Duration::from_millis(250);
const LEAST_WAITING: u64 = 32;

/// The control of a run of [`follow`](super::follow). It starts at no messages a second.
#[derive(Debug, Default)]
pub struct Dial(Mutex<State>);

/// What has become of the messages that fell due.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Those that went out.
    pub sent: u64,
    /// Those that were given up, because too many were waiting for the namespace.
    pub unsent: u64,
}

#[derive(Debug, Default)]
struct State {
    rate: f64,
    last_burst: Option<Instant>,
    /// The part of a message that the last burst left over.
    remainder: f64,
    tally: Tally,
}

impl Dial {
    /// Sets the messages a second.
    pub fn set(&self, rate: f64) {
        self.state().rate = rate;
    }

    /// The tally since the last call.
    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.state().tally)
    }

    /// How many more messages to send now, given that `waiting` have not come back yet.
    pub(super) fn poll_burst(&self, now: Instant, waiting: u64) -> u64 {
        let mut state = self.state();
        let elapsed = now - *state.last_burst.get_or_insert(now);
        if elapsed < BURST {
            return 0;
        }
        let owed = state.remainder + state.rate * elapsed.as_secs_f64();
        (state.last_burst, state.remainder) = (Some(now), owed.fract());
        let most_waiting = ((state.rate * PATIENCE.as_secs_f64()) as u64).max(LEAST_WAITING);
        let burst = (owed as u64).min(most_waiting.saturating_sub(waiting));
        state.tally.sent += burst;
        state.tally.unsent += owed as u64 - burst;
        burst
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second of bursts at `rate`, to a namespace that serves `served` messages between two.
    fn second(rate: f64, served: u64) -> Tally {
        let (dial, start, mut waiting) = (Dial::default(), Instant::now(), 0_u64);
        dial.set(rate);
        for burst in 0..=20 {
            waiting = waiting.saturating_sub(served);
            waiting += dial.poll_burst(start + burst * BURST, waiting);
        }
        dial.take_tally()
    }

    #[test]
    fn a_namespace_that_keeps_up_gets_the_rate_however_low() {
        assert_eq!(second(1000.0, 50), Tally { sent: 1000, unsent: 0 });
        assert_eq!(second(5.0, 50), Tally { sent: 5, unsent: 0 });
    }

    #[test]
    fn what_would_wait_too_long_is_given_up() {
        assert_eq!(second(1000.0, 0), Tally { sent: 250, unsent: 750 });
    }
}
