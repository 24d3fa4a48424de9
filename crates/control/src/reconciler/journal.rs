//! What a reconciler writes down, and whom it tells: each trouble once, and its end once.

use std::sync::Arc;

use autobus_azure::{Failure, FailureKind};
use autobus_engine::Units;
use jiff::{SignedDuration, Timestamp};

use super::protocol::Saving;
use super::spec::TargetSpec;
use crate::model::{Change, Entry, Event, Failures, Happening, Instruction, Letter, State};
use crate::model::{Trouble, TroubleKind};
use crate::notify::Subject;

/// Trouble that tends to pass is told of once it has lasted this long.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// A resize that keeps meeting server errors is told of sooner, after this many.
const FAILED_RESIZES: u32 = 3;
/// A failed resize that has not been wanted again for this long is over.
const FORGET_AFTER: SignedDuration = SignedDuration::from_mins(30);
/// While the database is down, holds beyond this many unsaved events are not kept.
const UNSAVED_HOLDS: usize = 100;
/// No back-off is longer than this, so one that is was set while the clock was ahead.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// Events keep their order through a step back of the clock as small as this.
const CLOCK_SLIP: SignedDuration = SignedDuration::from_mins(1);

/// What was being attempted.
#[derive(Clone, Copy)]
pub(super) enum Attempt {
    Read,
    Resize(Units),
}

/// A target's state, with the events that are not stored yet.
pub(crate) struct Journal {
    pub(super) spec: Arc<TargetSpec>,
    pub(crate) state: State,
    unsaved: Vec<Entry>,
    /// Whether the state holds something that a crash must not lose.
    must_save: bool,
    /// From 0 to 1, and different for each target.
    pub(super) jitter: f64,
}

impl Journal {
    pub(super) fn new(spec: Arc<TargetSpec>, state: State) -> Self {
        let jitter = spec.target.uid.phase();
        Self { spec, state, unsaved: Vec::new(), must_save: false, jitter }
    }

    pub(super) fn instruction(&self, now: Timestamp) -> Instruction {
        self.spec.authority().instruction(now, self.state.fulfilled_order)
    }

    pub(super) fn may_write(&self) -> bool {
        self.spec.authority().may_write()
    }

    pub(super) fn mark_unsaved(&mut self) {
        self.must_save = true;
    }

    pub(super) fn has_unsaved(&self) -> bool {
        self.must_save || !self.unsaved.is_empty()
    }

    pub(super) fn saving(&self, unless_edited_after: Option<i64>) -> Saving<'_> {
        Saving { state: &self.state, entries: &self.unsaved, unless_edited_after }
    }

    pub(super) fn handle_saved(&mut self, is_saved: bool) {
        self.must_save = !is_saved;
        if is_saved {
            self.unsaved = Vec::new();
        }
    }

    /// Brings back to `now` every time that a clock which was ahead has left in the future.
    pub(super) fn mend_times(&mut self, now: Timestamp) {
        let state = &mut self.state;
        state.last_change = state.last_change.map(|time| time.min(now));
        if let Some(resize) = &mut state.resize {
            resize.since = resize.since.min(now);
        }
        if let Some(failures) = &mut state.resize_failures {
            failures.retry_at = failures.retry_at.min(now + LONGEST_WAIT);
        }
        if state.last_event > (now + CLOCK_SLIP).as_microsecond() {
            state.last_event = now.as_microsecond();
        }
        state.sizes.rewind(now.as_second());
    }

    /// Adds to history.
    pub(crate) fn note(&mut self, what: Happening, now: Timestamp) {
        let is_hold = matches!(what, Happening::Held(_) | Happening::Watched(_));
        if !is_hold || self.unsaved.len() < UNSAVED_HOLDS {
            self.add(what, Vec::new(), now);
        }
    }

    /// Adds a scale to history, and sends the setting's notifications as Azure would.
    pub(super) fn announce(
        &mut self,
        change: Change,
        as_event: fn(Change) -> Happening,
        now: Timestamp,
    ) {
        let letters = self.spec.audience.scaled(&self.subject(), &change, now);
        self.add(as_event(change), letters, now);
    }

    /// Adds trouble, or its end, to history, and tells people unless the namespace is only
    /// watched: nobody relies on a watcher. Those who heard of a trouble hear of its end, though.
    pub(crate) fn alert(&mut self, what: Happening, now: Timestamp) {
        let was_told = what.ends().is_some_and(|kind| self.state.told.remove(&kind));
        if self.may_write() || was_told {
            // Reads and resizes fail apart, and each has an end of its own.
            let mut failures = self.state.read_failures.iter().chain(&self.state.resize_failures);
            let is_failing = failures.any(|it| it.announced);
            self.state.told.extend(what.begins().or(is_failing.then_some(TroubleKind::Failing)));
            self.tell(what, now);
        } else {
            self.note(what, now);
        }
    }

    /// Adds trouble, or its end, to history, and tells people in any case.
    pub(crate) fn tell(&mut self, what: Happening, now: Timestamp) {
        let entry = self.alerting_entry(what, now);
        self.unsaved.push(entry);
    }

    /// The entry that [`Self::tell`] would add, for a caller that stores it by itself.
    pub(super) fn alerting_entry(&mut self, what: Happening, now: Timestamp) -> Entry {
        let letters = self.spec.audience.alert(&self.subject(), &what, now);
        Entry { event: self.event(what, now), letters }
    }

    /// Takes a failure, and says when to try again.
    pub(super) fn record_failure(
        &mut self,
        attempt: Attempt,
        failure: Failure,
        now: Timestamp,
    ) -> Timestamp {
        let wanted = match attempt {
            Attempt::Read => None,
            Attempt::Resize(units) => Some(units),
        };
        let before = self.failures(attempt).take();
        let is_new_kind = before.as_ref().is_none_or(|before| before.latest.kind != failure.kind);
        let was_announced = before.as_ref().is_some_and(|before| before.announced);
        let since = before.as_ref().map_or(now, |before| before.since.min(now));
        let (streak, retry_at) = match before {
            // The smaller steps that are tried during a wait for capacity do not lengthen it.
            Some(before)
                if failure.kind == FailureKind::NoCapacity
                    && !is_new_kind
                    && before.retry_at > now =>
            {
                (before.streak, before.retry_at)
            }
            before => {
                let streak = before.map_or(1, |before| before.streak + 1);
                (streak, now + failure.backoff(streak, self.jitter))
            }
        };

        let keeps_failing =
            wanted.is_some() && failure.kind == FailureKind::Transient && streak >= FAILED_RESIZES;
        let is_serious =
            !failure.kind.passes() || now.duration_since(since) >= PATIENCE || keeps_failing;
        if is_serious && !was_announced {
            self.alert(Happening::Failed(failure.clone(), wanted), now);
        } else if is_new_kind {
            self.note(Happening::Failed(failure.clone(), wanted), now);
        }
        let announced = was_announced || is_serious;
        let failures = Failures { latest: failure, wanted, since, streak, retry_at, announced };
        *self.failures(attempt) = Some(Box::new(failures));
        retry_at
    }

    /// Takes a success, which ends the failures before it.
    pub(super) fn record_success(&mut self, attempt: Attempt, now: Timestamp) {
        match self.failures(attempt).take() {
            Some(failures) if failures.announced => self.alert(Happening::Recovered, now),
            Some(_) => self.mark_unsaved(),
            None => {}
        }
    }

    /// Lets go of a failed resize once it has not been wanted for a while.
    pub(super) fn forget_failed_resize(&mut self, now: Timestamp) {
        let is_old = self.state.resize_failures.as_ref().is_some_and(|failures| {
            let grace = if failures.announced { FORGET_AFTER } else { SignedDuration::ZERO };
            now.duration_since(failures.retry_at) > grace
        });
        if is_old {
            self.drop_failed_resize(now);
        }
    }

    /// Lets go of a failed resize, and closes the alert for it.
    pub(super) fn drop_failed_resize(&mut self, now: Timestamp) {
        if self.state.resize_failures.take().is_some_and(|failures| failures.announced) {
            self.alert(Happening::Lapsed, now);
        }
    }

    /// Takes word that the target's task ended or hung, and has been started again.
    pub(crate) fn record_crash(&mut self, cause: &str, now: Timestamp) {
        let text = format!("The task that scales it stopped, and is being started again: {cause}");
        if self.state.crash.replace(text.clone()).is_none() {
            self.alert(Happening::Alerted(Trouble::new(TroubleKind::Crashed, text)), now);
        }
    }

    /// Takes the end of an evaluation, whatever came of it.
    pub(super) fn record_evaluation(&mut self, now: Timestamp) {
        if self.state.crash.take().is_some() {
            let over = Trouble::new(TroubleKind::Crashed, "The task that scales it runs again.");
            self.alert(Happening::Cleared(over), now);
        }
        // Whoever gave an order, through any replica, waits to see this.
        if self.state.revision != self.spec.target.revision {
            self.state.revision = self.spec.target.revision;
            self.mark_unsaved();
        }
        self.state.evaluated = Some(now);
    }

    fn failures(&mut self, attempt: Attempt) -> &mut Option<Box<Failures>> {
        match attempt {
            Attempt::Read => &mut self.state.read_failures,
            Attempt::Resize(_) => &mut self.state.resize_failures,
        }
    }

    fn subject(&self) -> Subject<'_> {
        Subject::new(&self.spec.target, &self.state.region)
    }

    fn add(&mut self, what: Happening, letters: Vec<Letter>, now: Timestamp) {
        let event = self.event(what, now);
        self.unsaved.push(Entry { event, letters });
    }

    fn event(&mut self, what: Happening, now: Timestamp) -> Event {
        self.state.last_event = now.as_microsecond().max(self.state.last_event + 1);
        Event::new(self.state.last_event, now, what)
    }
}
