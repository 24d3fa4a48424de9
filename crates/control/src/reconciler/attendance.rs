//! Somebody is always scaling, or people are told.

use jiff::Timestamp;

use super::journal::Journal;
use super::spec::TargetSpec;
use crate::model::{Attendance, Decider, Gap, Happening, Trouble, TroubleKind, WatchCause};

/// Works out who is scaling now, and tells people when that becomes nobody, and somebody again.
///
/// `azure_scales` says whether a setting of Azure's own is on, if that could be found out.
pub(super) fn update(journal: &mut Journal, azure_scales: Option<bool>, now: Timestamp) {
    let before = journal.state.attendance;
    let after = attendance(&journal.spec, before, azure_scales);
    if after == before {
        return;
    }
    journal.state.attendance = after;
    journal.mark_unsaved();

    let unattended = |text| Trouble::new(TroubleKind::Unattended, text);
    let was_announced = matches!(before, Attendance::Nobody { announced: true, .. });
    match after {
        Attendance::Nobody { gap, announced: true } => {
            journal.tell(Happening::Alerted(unattended(gap.text())), now);
        }
        Attendance::Nobody { gap, announced: false } => {
            journal.note(Happening::Alerted(unattended(gap.text())), now);
        }
        Attendance::Autobus if was_announced => {
            journal.tell(Happening::Cleared(unattended("autobus is scaling it again.")), now);
        }
        Attendance::Azure if was_announced => {
            journal.tell(
                Happening::Cleared(unattended("Azure's autoscale is scaling it again.")),
                now,
            );
        }
        Attendance::Autobus | Attendance::Azure | Attendance::NeverScaled => {}
    }
}

/// Notes in history that a pin has run out. One that is lifted is noted with that order.
pub(super) fn follow_pin(journal: &mut Journal, now: Timestamp) {
    let pin = journal.spec.authority().pin_at(now);
    let before = std::mem::replace(&mut journal.state.pin, pin);
    if let Some(ended) = before.filter(|before| before.until <= now) {
        journal.note(Happening::Noted(format!("The pin at {:#} ended.", ended.units)), now);
    }
}

fn attendance(spec: &TargetSpec, before: Attendance, azure_scales: Option<bool>) -> Attendance {
    let authority = spec.authority();
    let gap = match (authority.decider(), azure_scales) {
        (Decider::Autoscale, _) if authority.pause().scale_out => Gap::ScaleOutPaused,
        (Decider::Autoscale, _) => return Attendance::Autobus,

        // Whoever deleted the setting has told its recipients, who are gone with it.
        (Decider::ByHand(_), _) if spec.target.setting.is_none() => return Attendance::NeverScaled,
        (Decider::ByHand(Some(_)), _) => Gap::ScaledByHand,
        (Decider::ByHand(None), _)
            if spec.target.is_local() && before == Attendance::NeverScaled =>
        {
            return before;
        }
        (Decider::ByHand(None), _) => Gap::SwitchedOff,

        (Decider::Watching(_), Some(true)) => return Attendance::Azure,
        (Decider::Watching(WatchCause::Withdrawn), None) if before != Attendance::Azure => {
            Gap::Watched
        }
        (Decider::Watching(_), None) => return before,
        (Decider::Watching(WatchCause::NeverApplied), Some(false))
            if before != Attendance::Azure =>
        {
            return found_unscaled(spec, before);
        }
        (Decider::Watching(_), Some(false)) => Gap::Watched,
    };
    Attendance::Nobody { gap, announced: true }
}

/// A namespace that nobody was scaling when it was attached. That wakes nobody, but a setting on
/// Azure that is switched off looks like a hand-over left half done, and status says so.
fn found_unscaled(spec: &TargetSpec, before: Attendance) -> Attendance {
    if before == Attendance::NeverScaled && spec.target.orders.origin().is_some() {
        Attendance::Nobody { gap: Gap::Watched, announced: false }
    } else {
        before
    }
}
