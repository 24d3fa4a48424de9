//! Moves a resize through its stages, and notices changes that were not ours.

use autobus_azure::{Activity, Failure, FailureKind, Observation, Receipt};
use autobus_engine::{Ladder, Units};
use jiff::{SignedDuration, Timestamp};

use super::journal::{Attempt, Journal};
use crate::model::{Cause, Change, Happening, Instruction, Method, Resize, ResizeStage, State};

/// An operation on the namespace that takes longer than this is taken to be stuck.
pub(super) const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// A resize that ended between two looks this far apart cannot be timed.
const UNWATCHED: SignedDuration = SignedDuration::from_secs(90);

/// The size to ask for now on the way from `from` to `to`, or when failed resizes allow another try.
///
/// That a scale-in was refused never keeps a namespace from growing. While the region has no room
/// for a size, each smaller step up is tried in turn.
pub(super) fn attainable(
    state: &State,
    from: Units,
    to: Units,
    now: Timestamp,
) -> Result<Units, Timestamp> {
    let Some(failures) = state.resize_failures.as_ref().filter(|it| it.retry_at > now) else {
        return Ok(to);
    };
    let refused = failures.wanted.unwrap_or(to);
    let smaller = state.ladder.unwrap_or(Ladder::SERVICE_BUS).below(refused).min(to);
    match failures.latest.kind {
        FailureKind::RateLimited | FailureKind::Throttled => Err(failures.retry_at),
        _ if (refused < from) != (to < from) => Ok(to),
        FailureKind::NoCapacity if from < smaller => Ok(smaller),
        _ => Err(failures.retry_at),
    }
}

/// Takes the intent to make a change, which must be stored before it is sent.
pub(super) fn intend(journal: &mut Journal, change: Change, now: Timestamp) -> Method {
    let ignored = journal.state.resize.take().filter(|last| {
        last.stage == ResizeStage::Ignored && now.duration_since(last.since) <= GIVE_UP_AFTER
    });
    let fulfils = match journal.instruction(now) {
        Instruction::Scale(order) if order.units == change.to => Some(order.ordered),
        _ => None,
    };
    let is_repeat = |last: &Resize| (last.change.from, last.change.to) == (change.from, change.to);
    let method = if ignored.is_some() { Method::Put } else { Method::Patch };
    journal.state.resize = Some(Box::new(Resize {
        method,
        announced: ignored.is_some_and(|last| last.announced && is_repeat(&last)),
        stage: ResizeStage::Stored,
        since: now,
        change,
        fulfils,
    }));
    method
}

/// Takes the answer to the request. After a failure, returns when to try again.
pub(super) fn handle_answer(
    journal: &mut Journal,
    answer: Result<Receipt, Failure>,
    now: Timestamp,
) -> Option<Timestamp> {
    let mut resize = journal.state.resize.take()?;
    journal.mark_unsaved();
    let attempt = Attempt::Resize(resize.change.to);
    let stage = match &answer {
        Ok(Receipt::Begun) => Some(ResizeStage::Accepted),
        Ok(Receipt::Queued) => Some(ResizeStage::Queued),
        Ok(Receipt::Unclear) | Err(Failure { kind: FailureKind::Transient, .. }) => {
            Some(ResizeStage::Unclear)
        }
        Err(_) => None,
    };
    if let Some(stage) = stage {
        (resize.stage, resize.since) = (stage, now);
        journal.state.resize = Some(resize);
    }
    Some(journal.record_failure(attempt, answer.err()?, now))
}

/// Brings the state in line with what was seen.
pub(super) fn handle_observation(journal: &mut Journal, seen: &Observation, now: Timestamp) {
    journal.state.ladder = Some(seen.ladder);
    journal.state.region.clone_from(&seen.region);
    journal.state.replicas = seen.regions - 1;
    if let Some(resize) = journal.state.resize.take_if(|resize| resize.stage.is_in_flight()) {
        follow(journal, resize, seen, now);
    }
    match journal.state.sizes.now() {
        None => journal.state.sizes.push(now.as_second(), seen.units),
        Some(from) if from != seen.units && is_at_rest(&journal.state, seen) => {
            explain_new_size(journal, from, seen, now);
        }
        Some(_) => {}
    }
    let state = &mut journal.state;
    state.meter.advance(now, state.sizes.now().unwrap_or(seen.units));
}

/// Whether no operation, ours or another's, is running.
pub(super) fn is_at_rest(state: &State, seen: &Observation) -> bool {
    seen.activity != Activity::Updating && state.resize_in_flight().is_none()
}

/// Takes a resize that was in flight to its next stage.
fn follow(journal: &mut Journal, mut resize: Box<Resize>, seen: &Observation, now: Timestamp) {
    let is_accepted = resize.stage.is_accepted();
    let is_stuck = now.duration_since(resize.since) > GIVE_UP_AFTER;
    let (stage, problem) = match seen.activity {
        Activity::Updating if is_stuck => {
            (ResizeStage::GivenUp, Some("the resize has run for over 30 minutes"))
        }
        Activity::Updating if is_accepted => (ResizeStage::Running, None),
        Activity::Updating => (resize.stage, None),

        _ if seen.units == resize.change.to => return finish(journal, *resize, seen, now),
        // Someone else has written since, and nothing tells how ours went.
        _ if seen.units != resize.change.from => return journal.mark_unsaved(),

        Activity::Failed if is_accepted => {
            (ResizeStage::GivenUp, Some("Azure reports that the resize failed"))
        }
        _ if !resize.is_overdue(now) => (resize.stage, None),
        // Whatever kept the namespace busy, it was not this request: decide afresh.
        _ if !is_accepted => (ResizeStage::GivenUp, None),
        _ if resize.method == Method::Patch => (ResizeStage::Ignored, None),
        _ => {
            (ResizeStage::GivenUp, Some("the resize was accepted, but the capacity did not change"))
        }
    };

    resize.stage = stage;
    if stage.is_accepted() && !resize.announced {
        resize.announced = true;
        journal.announce(resize.change.clone(), Happening::Started, now);
    }
    if !stage.is_in_flight() {
        resize.since = now;
        journal.mark_unsaved();
    }
    if stage == ResizeStage::Ignored {
        let note = "Azure took a PATCH of the capacity and changed nothing, so the whole namespace \
                    will be read and written back, as Microsoft's own tools do.";
        journal.note(Happening::Noted(note.to_owned()), now);
    }
    if let Some(problem) = problem {
        let failure = Failure::new(FailureKind::Ineffective, problem);
        journal.record_failure(Attempt::Resize(resize.change.to), failure, now);
    }
    journal.state.resize = Some(resize);
}

/// Takes a new size that no resize in flight accounts for.
fn explain_new_size(journal: &mut Journal, from: Units, seen: &Observation, now: Timestamp) {
    let late = journal.state.resize.take().filter(|ours| {
        (ours.change.from, ours.change.to) == (from, seen.units)
            && now.duration_since(ours.since) <= GIVE_UP_AFTER
    });
    if let Some(ours) = late {
        return finish(journal, *ours, seen, now);
    }
    let since = seen.updated.map_or(now, |updated| updated.min(now));
    journal.state.sizes.push(since.as_second(), seen.units);
    journal.note(Happening::Changed(Change::new(from, seen.units, Cause::Outside)), now);
}

/// Whether a resize was followed to its end, so that it has only just landed.
fn was_watched(state: &State, resize: &Resize, now: Timestamp) -> bool {
    let last_look = state.evaluated.map_or(resize.since, |evaluated| evaluated.max(resize.since));
    now.duration_since(last_look) <= UNWATCHED && state.read_failures.is_none()
}

fn finish(journal: &mut Journal, resize: Resize, seen: &Observation, now: Timestamp) {
    let state = &mut journal.state;
    let mut landed = now;
    if !was_watched(state, &resize, now) {
        // Or the CPU since then would be read as that of the old size.
        landed = seen.updated.map_or(now, |updated| updated.max(resize.since).min(now));
    } else if resize.stage.is_accepted() {
        state.lessons.get_or_insert_default().record_resize(now.duration_since(resize.since));
    }
    let Resize { change, fulfils, announced, .. } = resize;
    let (units, is_whole_way) = (change.to, change.instead_of.is_none());
    state.sizes.push(landed.as_second(), units);
    match &change.cause {
        Cause::Manual => {
            state.fulfilled_order = fulfils.or(state.fulfilled_order);
            state.latest = None;
        }
        Cause::Decision(record) if !record.decision.starts_cooldown() => {}
        _ => state.last_change = Some(now),
    }
    if announced {
        journal.note(Happening::Changed(change), now);
    } else {
        journal.announce(change, Happening::Changed, now);
    }
    if is_whole_way {
        journal.record_success(Attempt::Resize(units), now);
    }
    if seen.activity == Activity::Failed {
        let problem = "Azure reports that the resize failed, though it shows the new size";
        journal.alert(
            Happening::Failed(Failure::new(FailureKind::Ineffective, problem), Some(units)),
            now,
        );
    }
}
