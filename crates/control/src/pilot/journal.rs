//! What a pilot writes down, and whom it tells: each trouble once, and its end once.

use autobus_engine::Units;
use jiff::{SignedDuration, Timestamp};

use super::state::Trouble;
use super::{Entry, Ledger, Pilot};
use crate::event::{Change, Happening};
use crate::notify::{Letter, Subject};
use autobus_azure::{Failure, FailureKind};

/// Trouble that tends to pass is told of once it has lasted this long.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// A resize that keeps meeting server errors is told of sooner, after this many.
const FAILED_RESIZES: u32 = 3;
/// A failed resize that has not been wanted again for this long is over.
const FORGET_AFTER: SignedDuration = SignedDuration::from_mins(30);
/// While the database is down, holds beyond this many unsaved events are not kept.
const UNSAVED_HOLDS: usize = 100;

/// What was being attempted.
#[derive(Clone, Copy)]
pub(super) enum Doing {
    Reading,
    Resizing(Units),
}

impl Pilot {
    /// Saves the state with all that has happened since the last save. Answers whether it did.
    pub(crate) async fn save(
        &mut self,
        ledger: &mut impl Ledger,
        unless_edited_after: Option<i64>,
    ) -> bool {
        self.state_unsaved = true;
        match ledger.save(&self.state, &self.unsaved, unless_edited_after).await {
            Ok(true) => (self.unsaved, self.state_unsaved) = (Vec::new(), false),
            Ok(false) => {}
            Err(error) => tracing::warn!(namespace = self.brief.target.id.name(), %error),
        }
        !self.state_unsaved
    }

    /// Adds to history.
    pub(crate) fn note(&mut self, what: Happening, now: Timestamp) {
        let is_hold = matches!(what, Happening::Held(_) | Happening::Watched(_));
        if !is_hold || self.unsaved.len() < UNSAVED_HOLDS {
            self.enter(what, Vec::new(), now);
        }
    }

    /// Adds a scale to history, and sends the setting's notifications as Azure would.
    pub(super) fn announce(&mut self, what: Happening, now: Timestamp) {
        let letters = match &what {
            Happening::Started(change) | Happening::Changed(change)
                if what.decision().is_some() =>
            {
                self.brief.audience.scaled(&self.subject(), change, now)
            }
            _ => Vec::new(),
        };
        self.enter(what, letters, now);
    }

    /// Adds trouble, or its end, to history and tells people. Nobody relies on a mere watcher, so
    /// it stays quiet, except to say that it has become one.
    pub(super) fn alert(&mut self, what: Happening, now: Timestamp) {
        let letters = match self.brief.may_act(&self.state) || matches!(what, Happening::Yielded(_))
        {
            true => self.brief.audience.alert(&self.subject(), &what, now),
            false => Vec::new(),
        };
        self.enter(what, letters, now);
    }

    /// Takes a failure, and says when to try again.
    pub(super) fn suffer(&mut self, doing: Doing, failure: Failure, now: Timestamp) -> Timestamp {
        let before = self.trouble(doing).take();
        let is_new = before.as_ref().is_none_or(|before| before.latest.kind != failure.kind);
        let (since, streak, told) = match before {
            Some(before) => (before.since.min(now), before.streak + 1, before.announced),
            None => (now, 1, false),
        };
        let wanted = match doing {
            Doing::Reading => None,
            Doing::Resizing(units) => Some(units),
        };
        let serious = !failure.kind.passes()
            || now.duration_since(since) >= PATIENCE
            || (wanted.is_some()
                && failure.kind == FailureKind::Transient
                && streak >= FAILED_RESIZES);

        if serious && !told {
            self.alert(Happening::Failed(failure.clone(), wanted), now);
        } else if is_new {
            self.note(Happening::Failed(failure.clone(), wanted), now);
        }
        let retry_at = now + failure.backoff(streak, self.jitter);
        let announced = told || serious;
        *self.trouble(doing) =
            Some(Trouble { latest: failure, wanted, since, streak, retry_at, announced });
        retry_at
    }

    pub(super) fn recover(&mut self, doing: Doing, now: Timestamp) {
        match self.trouble(doing).take() {
            Some(trouble) if trouble.announced => self.alert(Happening::Recovered, now),
            Some(_) => self.state_unsaved = true,
            None => {}
        }
    }

    /// When the back-off from a failed resize ends, if it stands in the way of this one. That a
    /// scale-in was refused must never keep a namespace from growing.
    pub(super) fn held_back_until(&self, change: &Change, now: Timestamp) -> Option<Timestamp> {
        let trouble = self.state.resize_trouble.as_ref().filter(|it| it.retry_at > now)?;
        let is_alike = (trouble.wanted? < change.from) == (change.to < change.from);
        let is_limit =
            matches!(trouble.latest.kind, FailureKind::RateLimited | FailureKind::Throttled);
        (is_alike || is_limit).then_some(trouble.retry_at)
    }

    /// Lets go of a failed resize that is no longer wanted, and closes the alert for it.
    pub(super) fn forget_old_trouble(&mut self, now: Timestamp) {
        let old = self.state.resize_trouble.take_if(|trouble| {
            let quiet_for = now.duration_since(trouble.retry_at);
            quiet_for > if trouble.announced { FORGET_AFTER } else { SignedDuration::ZERO }
        });
        if old.is_some_and(|trouble| trouble.announced) {
            self.alert(Happening::Lapsed, now);
        }
    }

    fn trouble(&mut self, doing: Doing) -> &mut Option<Trouble> {
        match doing {
            Doing::Reading => &mut self.state.read_trouble,
            Doing::Resizing(_) => &mut self.state.resize_trouble,
        }
    }

    fn subject(&self) -> Subject<'_> {
        Subject::new(&self.brief.target, &self.state.region)
    }

    fn enter(&mut self, what: Happening, letters: Vec<Letter>, now: Timestamp) {
        self.state.last_event = now.as_microsecond().max(self.state.last_event + 1);
        self.unsaved.push(Entry::new(self.state.last_event, now, what, letters));
    }
}
