//! Turns of events that are too rare for a seed to find, played fact by fact.

use std::sync::Arc;

use autobus_arm::{ResourceId, SETTING_TYPE};
use autobus_azure::{Activity, Failure, FailureKind, Observation, Receipt};
use autobus_engine::{Ladder, Units};
use jiff::{SignedDuration, Timestamp};

use super::people::People;
use crate::model::{Cause, Change, Happening, Pin, State};
use crate::reconciler::journal::Journal;
use crate::reconciler::protocol::{Action, Fact};
use crate::reconciler::{Reconciler, TargetSpec, resizing};

fn minute(number: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_mins(number)
}

fn spec(people: &People) -> Arc<TargetSpec> {
    Arc::new(people.spec(Ladder::SERVICE_BUS, Units(16)))
}

fn seen(units: u32, activity: Activity, updated: Option<Timestamp>) -> Observation {
    let (ladder, region) = (Ladder::SERVICE_BUS, "eastus".to_owned());
    Observation { units: Units(units), ladder, activity, region, regions: 1, updated }
}

/// Azure has taken a resize from 1 unit to 2 at minute 0.
fn resizing() -> Journal {
    let mut journal = Journal::new(spec(&People::new()), State::default());
    resizing::handle_observation(&mut journal, &seen(1, Activity::AtRest, None), minute(0));
    resizing::intend(&mut journal, Change::new(Units(1), Units(2), Cause::Manual), minute(0));
    resizing::handle_answer(&mut journal, Ok(Receipt::Begun), minute(0));
    journal
}

#[test]
fn a_resize_that_nobody_watched_counts_from_when_azure_says_that_it_landed() {
    let mut journal = resizing();
    let landed = seen(2, Activity::AtRest, Some(minute(2)));
    resizing::handle_observation(&mut journal, &landed, minute(20));
    let sizes = [1, 2].map(|number| journal.state.sizes.at(minute(number).as_second()));
    assert_eq!(sizes, [Some(Units(1)), Some(Units(2))]);
}

#[test]
fn a_resize_that_failed_is_told_though_the_new_size_shows() {
    let mut journal = resizing();
    resizing::handle_observation(&mut journal, &seen(2, Activity::Failed, None), minute(1));
    let last = journal.saving(None).entries.last().unwrap();
    assert!(matches!(last.event.what, Happening::Failed(_, Some(Units(2)))));
    assert_eq!(journal.state.sizes.now(), Some(Units(2)));
}

#[test]
fn a_pin_goes_ahead_in_an_outage_unless_the_last_list_showed_a_rival() {
    let mut people = People::new();
    people.pin(Some(Pin { units: Units(8), until: minute(60) }));
    let goes_ahead = |reconciler: &mut Reconciler| {
        reconciler.step(Fact::Woken, minute(1));
        let outage = Failure::new(FailureKind::Transient, "Azure Monitor is down");
        matches!(reconciler.step(Fact::Rival(Err(outage)), minute(1)), Action::Observe { .. })
    };
    let mut reconciler = Reconciler::new(spec(&people), State::default());
    assert!(goes_ahead(&mut reconciler));

    let rival = ResourceId::resource("s", "g", SETTING_TYPE, "theirs");
    reconciler.step(Fact::Woken, minute(1));
    reconciler.step(Fact::Rival(Ok(Some(rival))), minute(1));
    let mut restarted = Reconciler::new(spec(&people), reconciler.state().clone());
    assert!(!goes_ahead(&mut restarted));
}
