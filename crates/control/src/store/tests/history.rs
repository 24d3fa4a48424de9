//! What the control loop saves: state, events, letters and samples, and how long they are kept.

use std::time::Duration;

use autobus_engine::{CPU, Point, Units};
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use super::{on_both_databases, with_target};
use crate::model::{Cause, Change, DeliveryStatus, Entry, Event, Happening, HistoryQuery, Letter};
use crate::model::{Series, SeriesKey, State, Step, Uid};
use crate::store::prune::{EVENTS_OF_A_KIND, RETENTION};
use crate::store::{Fence, Samples, Store, Which};

on_both_databases!(
    a_save_stops_at_the_fence,
    history_is_stored_once_and_can_be_narrowed,
    a_letter_waits_until_it_is_settled,
    samples_come_back_as_they_were,
    plentiful_events_do_not_crowd_out_changes,
    a_clock_that_is_months_ahead_erases_nothing,
    a_damaged_event_or_letter_hides_no_other,
    a_year_leaves_no_more_than_four_months_do,
);

/// A whole hour.
const START: i64 = 1_800_000_000;
/// So much real time that the pruning clock keeps up with any wall clock here.
const LONG_UPTIME: Duration = Duration::from_secs(100 * 365 * 86_400);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn entry(second: i64, what: Happening, letters: Vec<Letter>) -> Entry {
    Entry { event: Event::new(at(second).as_microsecond(), at(second), what), letters }
}

/// A change with a letter.
fn change(second: i64) -> Entry {
    let change = Change::new(Units(1), Units(2), Cause::Manual);
    let letter = Letter::Webhook {
        url: "https://example.com/secret".to_owned(),
        body: "{}".to_owned(),
        number: None,
    };
    entry(second, Happening::Changed(change), vec![letter])
}

fn cpu(entity: &str, points: &[Point]) -> Samples {
    let mut samples = Samples::default();
    samples.add(SeriesKey { metric: CPU, entity: entity.to_owned() }, points);
    samples
}

impl Store {
    async fn enter(&self, uid: Uid, entries: &[Entry]) {
        assert!(self.save(uid, &State::default(), entries, Fence::default()).await.unwrap());
    }

    async fn seconds_of_events(&self, uid: Uid, query: HistoryQuery) -> Vec<i64> {
        let events = self.events(uid, query).await.unwrap();
        events.iter().map(|event| event.time.as_second() - START).collect()
    }
}

async fn a_save_stops_at_the_fence(url: &str) {
    let (store, target) = with_target(url).await;
    store.claim_lease("leader", "m", &store.lease().await.unwrap()).await.unwrap();
    let state = State { last_change: Some(at(START)), ..State::default() };
    let save = async |holder, revision| {
        let fence = Fence { holder: Some(holder), revision: Some(revision) };
        store.save(target.uid, &state, &[change(START)], fence).await.unwrap()
    };
    let stored = async || {
        let state = store.listed(Which::Id(&target.id)).await[0].state().unwrap();
        let events = store.seconds_of_events(target.uid, HistoryQuery::default()).await;
        (state, events.len(), store.due_letters(at(START), 9).await.unwrap().len())
    };

    assert!(!save("standby", target.revision).await);
    assert!(!save("leader", target.revision - 1).await);
    assert_eq!(stored().await, (State::default(), 0, 0));
    assert!(save("leader", target.revision).await);
    assert_eq!(stored().await, (state.clone(), 1, 1));

    // An edit leaves the state alone, and a purged target takes nothing more.
    store.add(target.clone()).await;
    assert_eq!(stored().await.0, state);
    store.purge(target.uid).await.unwrap();
    assert!(!save("leader", i64::MAX).await);
}

async fn history_is_stored_once_and_can_be_narrowed(url: &str) {
    let (store, target) = with_target(url).await;
    let entries =
        [change(START), entry(START + 1, Happening::Recovered, Vec::new()), change(START + 2)];
    store.enter(target.uid, &entries).await;
    store.enter(target.uid, &entries).await;

    let all = HistoryQuery::default();
    for (query, seconds) in [
        (all, &[0, 1, 2][..]),
        (HistoryQuery { changes_only: true, ..all }, &[0, 2]),
        (HistoryQuery { limit: Some(2), ..all }, &[1, 2]),
        (HistoryQuery { from: Some(at(START + 1)), to: Some(at(START + 2)), ..all }, &[1]),
    ] {
        assert_eq!(store.seconds_of_events(target.uid, query).await, seconds, "{query:?}");
    }
    assert_eq!(store.events(target.uid, all).await.unwrap()[1], entries[1].event);
    assert_eq!(store.number("SELECT COUNT(*) FROM outbox").await, 2);
}

async fn a_letter_waits_until_it_is_settled(url: &str) {
    let (store, target) = with_target(url).await;
    store.enter(target.uid, &[change(START), change(START + 1)]).await;
    let due = async |second| store.due_letters(at(second), 9).await.unwrap();

    let mut first = due(START).await.remove(0);
    first.delivery.attempts = 1;
    store.attempted(&first, Some(at(START + 5))).await.unwrap();
    assert_eq!(due(START + 4).await.len(), 0, "the second is for the same recipient");
    let retry = due(START + 5).await.remove(0);
    assert!(retry.key == first.key && retry.letter == first.letter && retry.delivery.attempts == 1);

    first.delivery.status = DeliveryStatus::Delivered;
    store.attempted(&first, None).await.unwrap();
    let events = store.events(target.uid, HistoryQuery::default()).await.unwrap();
    assert_eq!(events[0].deliveries, [first.delivery]);
    assert_eq!(store.number("SELECT COUNT(*) FROM outbox WHERE letter LIKE '%secret%'").await, 1);

    // The other still goes out after its namespace is gone.
    store.purge(target.uid).await.unwrap();
    store.prune(at(START), LONG_UPTIME).await.unwrap();
    assert_eq!(due(START).await.len(), 1);
    assert_eq!(store.number("SELECT COUNT(*) FROM outbox").await, 1);
}

async fn samples_come_back_as_they_were(url: &str) {
    let (store, target) = with_target(url).await;
    let save = async |entity, points: &[Point]| {
        store.save_samples(target.uid, Step::Second, &cpu(entity, points)).await.unwrap();
    };
    let read = async |step, entities, seconds| {
        store.samples(target.uid, CPU, step, entities, seconds).await.unwrap()
    };
    let point = |second: i64| Point::single(START + second, second as f64 / 3.0, Units(16));
    let mut points: Vec<_> = (50..130).filter(|&second| second != 70).map(point).collect();

    save("", &points[40..]).await;
    save("", &points[..40]).await;
    points[0] = Point::single(START + 50, 99.5, Units(64));
    save("", &points[..1]).await;
    save("new", &points[5..6]).await;

    let whole = Series { entity: None, points: points.clone() };
    let queue = Series { entity: Some("new".to_owned()), points: points[5..6].to_vec() };
    assert_eq!(read(Step::Second, true, START..START + 200).await, [whole, queue]);
    let narrow = read(Step::Second, false, START + 55..START + 62).await;
    assert_eq!(narrow, [Series { entity: None, points: points[5..12].to_vec() }]);

    let minutes = read(Step::Minute, false, START..START + 200).await.remove(0).points;
    let counts: Vec<_> =
        minutes.iter().map(|minute| (minute.second - START, minute.count)).collect();
    assert_eq!(counts, [(0, 10), (60, 59), (120, 10)]);
    // The least was 17% of 16 units, and a minute is stated for the most units that it saw.
    assert_eq!((minutes[0].min, minutes[0].max, minutes[0].units), (4.25, 99.5, Units(64)));

    store.purge(target.uid).await.unwrap();
    save("", &points).await;
    assert_eq!(store.number("SELECT COUNT(*) FROM samples").await, 0);
}

async fn plentiful_events_do_not_crowd_out_changes(url: &str) {
    let (store, target) = with_target(url).await;
    store.enter(target.uid, &[change(START)]).await;
    let first = at(START).as_microsecond();
    let flood = format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
         INSERT INTO events SELECT target, id + i, 'held', body FROM events, n",
        EVENTS_OF_A_KIND + 50
    );
    sqlx::query(AssertSqlSafe(flood)).execute(&store.writers).await.unwrap();

    store.prune(at(START + 1), LONG_UPTIME).await.unwrap();
    assert_eq!(store.number("SELECT COUNT(*) FROM events").await, EVENTS_OF_A_KIND + 1);
    assert_eq!(store.number("SELECT MIN(id) FROM events WHERE kind = 'held'").await, first + 51);
    assert_eq!(store.number("SELECT id FROM events WHERE kind = 'changed'").await, first);
}

async fn a_clock_that_is_months_ahead_erases_nothing(url: &str) {
    let (store, target) = with_target(url).await;
    let point = Point::single(START, 50.0, Units(1));
    store.save_samples(target.uid, Step::Minute, &cpu("", &[point])).await.unwrap();
    store.enter(target.uid, &[change(START)]).await;
    store.prune(at(START), LONG_UPTIME).await.unwrap();
    let rows = async || {
        store.number("SELECT (SELECT COUNT(*) FROM events) + (SELECT COUNT(*) FROM samples)").await
    };

    let ahead = at(START + 100 * 86_400);
    for uptime in [Duration::ZERO, Duration::from_secs(86_400)] {
        store.prune(ahead, uptime).await.unwrap();
        assert_eq!(rows().await, 2);
    }
    // If that is the true time after all, pruning catches up.
    store.prune(ahead, Duration::from_secs(50 * 86_400)).await.unwrap();
    assert_eq!(rows().await, 0);
}

async fn a_damaged_event_or_letter_hides_no_other(url: &str) {
    let (store, target) = with_target(url).await;
    store.enter(target.uid, &[change(START)]).await;
    for damage in ["UPDATE events SET body = '{'", "UPDATE outbox SET letter = '{'"] {
        sqlx::query(damage).execute(&store.writers).await.unwrap();
    }
    store.enter(target.uid, &[change(START + 1)]).await;

    let events = store.events(target.uid, HistoryQuery::default()).await.unwrap();
    assert_eq!(
        events.iter().map(|event| event.what.kind()).collect::<Vec<_>>(),
        ["noted", "changed"]
    );
    store.due_letters(at(START + 1), 9).await.unwrap();
    assert_eq!(store.due_letters(at(START + 1), 9).await.unwrap().len(), 1);
}

/// To be quick, each week has only a few hours of activity.
async fn a_year_leaves_no_more_than_four_months_do(url: &str) {
    const WEEK: i64 = 7 * 86_400;
    let (store, target) = with_target(url).await;
    let size = async || {
        let rows = "SELECT (SELECT COUNT(*) FROM events) + (SELECT COUNT(*) FROM samples)
                    + (SELECT COUNT(*) FROM outbox)";
        // PostgreSQL reuses space only once it has vacuumed, in its own time.
        let pages =
            if url.starts_with("sqlite") { store.number("PRAGMA page_count").await } else { 0 };
        (store.number(rows).await, pages)
    };

    let mut sizes = Vec::new();
    for now in (0..53).map(|week| START + week * WEEK) {
        for (step, count) in [(Step::Minute, 240), (Step::Second, 120)] {
            let point = |index| Point::single(now + index * step.secs(), 50.0, Units(1));
            let points: Vec<_> = (0..count).map(point).collect();
            store.save_samples(target.uid, step, &cpu("", &points)).await.unwrap();
        }
        store.enter(target.uid, &[change(now), change(now + 1)]).await;
        while let Some(posted) = store.due_letters(at(now), 9).await.unwrap().pop() {
            store.attempted(&posted, None).await.unwrap();
        }
        store.prune(at(now), LONG_UPTIME).await.unwrap();
        sizes.push(size().await);
    }
    let ((rows, pages), (rows_at_end, pages_at_end)) = (sizes[17], sizes[52]);
    assert!(rows_at_end == rows && pages_at_end <= pages + 2, "{sizes:?}");

    // Nothing went before its time.
    let ago = |second: i64| START + 52 * WEEK - second;
    let oldest_event = store.seconds_of_events(target.uid, HistoryQuery::default()).await[0];
    assert_eq!(ago(START + oldest_event), RETENTION.as_secs() / WEEK * WEEK);
    for (step, weeks) in [(Step::Minute, 5), (Step::Second, 0)] {
        let kept = store.samples(target.uid, CPU, step, false, 0..i64::MAX).await.unwrap();
        assert_eq!(ago(kept[0].points[0].second), weeks * WEEK);
    }
}
