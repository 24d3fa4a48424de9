//! A resize from intent to outcome, and changes that were not ours.

use jiff::{SignedDuration, Timestamp};

use super::journal::Doing;
use super::state::Operation;
use super::{Activity, Ledger, Namespace, Observation, Pilot, Receipt, SAVE_AGAIN, Wake};
use crate::event::{Cause, Change, Happening};
use autobus_azure::{Failure, FailureKind};

const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_mins(30);
const FIRST_POLL: SignedDuration = SignedDuration::from_secs(1);
const SLOWEST_POLL: SignedDuration = SignedDuration::from_secs(10);

impl Operation {
    fn is_accepted(&self) -> bool {
        matches!(self.receipt, Some(Receipt::Begun | Receipt::Queued))
    }

    /// How long the namespace may show no sign of it before it counts as having done nothing.
    fn patience(&self) -> SignedDuration {
        SignedDuration::from_secs(match self.receipt {
            Some(Receipt::Unclear) => 5,
            // As long as the request could have been waited for.
            None => 20,
            Some(Receipt::Begun) => 60,
            Some(Receipt::Queued) => 300,
        })
    }
}

impl Pilot {
    /// Saves the intent, and only then sends it: a crash can neither repeat nor forget a resize.
    pub(super) async fn resize(
        &mut self,
        change: Change,
        namespace: &mut impl Namespace,
        ledger: &mut impl Ledger,
    ) -> Result<Wake, Failure> {
        let units = change.to;
        self.state.operation = Some(Operation {
            change,
            sent: ledger.now(),
            ordered: self.manual().map(|order| order.ordered),
            receipt: None,
            seen_busy: false,
            announced: false,
        });
        if !self.save(ledger, Some(self.brief.target.revision)).await {
            self.state.operation = None;
            return Ok(Some(ledger.now() + SAVE_AGAIN));
        }

        let answer = namespace.resize(units).await;
        self.state_unsaved = true;
        let receipt = match &answer {
            Ok(receipt) => Some(*receipt),
            Err(failure) => (failure.kind == FailureKind::Transient).then_some(Receipt::Unclear),
        };
        let answered = |operation| Operation { receipt, sent: ledger.now(), ..operation };
        self.state.operation =
            self.state.operation.take().filter(|_| receipt.is_some()).map(answered);
        if let Err(failure) = answer {
            return Ok(Some(self.suffer(Doing::Resizing(units), failure, ledger.now())));
        }
        // A 200 may mean still updating, so only the namespace itself can say.
        let seen = namespace.observe(true).await?;
        self.reconcile(&seen, ledger.now());
        self.poll_at(&seen, ledger.now())
    }

    /// Brings the state in line with what was seen.
    pub(super) fn reconcile(&mut self, seen: &Observation, now: Timestamp) {
        self.state.ladder = Some(seen.ladder);
        self.state.region.clone_from(&seen.region);
        if let Some(operation) = self.state.operation.take() {
            self.state.operation = self.follow(operation, seen, now);
            self.state_unsaved |= self.state.operation.is_none();
        }

        match self.state.sizes.now() {
            None => self.state.sizes.push(now.as_second(), seen.units),
            Some(from) if from != seen.units && self.is_settled(seen) => {
                let is_late = |ours: &Operation| {
                    (ours.change.from, ours.change.to) == (from, seen.units)
                        && now.duration_since(ours.sent) <= GIVE_UP_AFTER
                };
                if let Some(operation) = self.state.written_off.take().filter(is_late) {
                    self.finish(operation, now);
                } else {
                    let since = seen.updated.map_or(now, |updated| updated.min(now));
                    self.state.sizes.push(since.as_second(), seen.units);
                    let change = Change { from, to: seen.units, cause: Cause::Outside };
                    self.note(Happening::Changed(change), now);
                }
            }
            Some(_) => {}
        }
        self.state.meter.advance(now, self.state.sizes.now().unwrap_or(seen.units));
    }

    /// When to look again if an operation, ours or another's, must end before anything is decided.
    pub(super) fn poll_at(&mut self, seen: &Observation, now: Timestamp) -> Result<Wake, Failure> {
        if self.is_settled(seen) {
            self.busy_since = None;
            return Ok(None);
        }
        let since = *self.busy_since.insert(self.busy_since.map_or(now, |since| since.min(now)));
        let waited = now.duration_since(since);
        if waited > GIVE_UP_AFTER && self.state.operation.is_none() {
            let detail = "the namespace has been updating for over 30 minutes";
            return Err(Failure::new(FailureKind::Busy, detail));
        }
        Ok(Some(now + (waited / 2).clamp(FIRST_POLL, SLOWEST_POLL)))
    }

    fn is_settled(&self, seen: &Observation) -> bool {
        seen.activity != Activity::Updating && self.state.operation.is_none()
    }

    /// Returns the operation if it is still in flight.
    fn follow(
        &mut self,
        mut operation: Operation,
        seen: &Observation,
        now: Timestamp,
    ) -> Option<Operation> {
        let age = now.duration_since(operation.sent);
        let Change { from, to, .. } = operation.change;
        let (is_accepted, is_overdue) = (operation.is_accepted(), age >= operation.patience());
        let problem = match seen.activity {
            Activity::Updating if age > GIVE_UP_AFTER => {
                Some("the resize has run for over 30 minutes")
            }
            Activity::AtRest | Activity::Failed if seen.units == to => {
                self.finish(operation, now);
                return None;
            }
            // Someone else has written since, and nothing tells how ours went.
            Activity::AtRest | Activity::Failed if seen.units != from => return None,
            // Whatever kept the namespace busy, it was not this request: decide afresh.
            Activity::AtRest | Activity::Failed if !is_accepted && is_overdue => None,
            Activity::Failed if is_accepted => Some("Azure reports that the resize failed"),
            Activity::AtRest if is_accepted && (operation.seen_busy || is_overdue) => {
                Some("the resize was accepted, but the capacity did not change")
            }
            activity => {
                operation.seen_busy |= activity == Activity::Updating;
                if is_accepted && !std::mem::replace(&mut operation.announced, true) {
                    self.announce(Happening::Started(operation.change.clone()), now);
                }
                return Some(operation);
            }
        };
        if let Some(problem) = problem {
            self.suffer(Doing::Resizing(to), Failure::new(FailureKind::Ineffective, problem), now);
        }
        self.state.written_off = Some(Operation { sent: now, ..operation });
        None
    }

    fn finish(&mut self, operation: Operation, now: Timestamp) {
        let Operation { change, ordered, announced, .. } = operation;
        let units = change.to;
        self.state.written_off = None;
        self.state.sizes.push(now.as_second(), units);
        match ordered {
            Some(_) => (self.state.manual_done, self.state.latest) = (ordered, None),
            None => self.state.last_change = Some(now),
        }
        match announced {
            true => self.note(Happening::Changed(change), now),
            false => self.announce(Happening::Changed(change), now),
        }
        self.recover(Doing::Resizing(units), now);
    }
}
