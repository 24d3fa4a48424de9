//! Run history, and the one write by which the control loop saves what it knows.

use jiff::{SignedDuration, Timestamp};
use sqlx::AnyConnection;

use super::{ANSWER_WITHIN, Edit, Result, Store, Uid, from_json, outbox, to_json, within};
use crate::event::{Event, Happening, HistoryQuery};
use crate::pilot::{Entry, State};

/// How long history is kept: as long as Azure keeps metrics.
pub(super) const RETENTION: SignedDuration = SignedDuration::from_hours(93 * 24);
/// How many events of each kind a target keeps, so that holds never crowd out changes.
pub(super) const EVENTS_OF_A_KIND: i64 = 10_000;

/// What must still be true for a save to count.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fence<'a> {
    /// This process holds the lease.
    pub(crate) holder: Option<&'a str>,
    /// The target has not been edited after this revision.
    pub(crate) revision: Option<i64>,
}

impl Store {
    /// Saves state, events and their letters together, or answers `false` at the fence.
    ///
    /// Saving an entry twice stores it once, so a save whose outcome is unknown can be repeated.
    pub(crate) async fn save(
        &self,
        uid: Uid,
        state: &State,
        entries: &[Entry],
        fence: Fence<'_>,
    ) -> Result<bool> {
        within(ANSWER_WITHIN, async {
            let mut transaction = self.writers.begin().await?;
            let query = sqlx::query(
                "UPDATE targets SET state = $1 WHERE uid = $2 AND revision <= $3
             AND ($4 = '' OR EXISTS (SELECT 1 FROM lease WHERE holder = $4))",
            )
            .bind(to_json(state))
            .bind(uid.0)
            .bind(fence.revision.unwrap_or(i64::MAX))
            .bind(fence.holder.unwrap_or_default());
            if query.execute(&mut *transaction).await?.rows_affected() == 0 {
                return Ok(false);
            }
            for entry in entries {
                insert(&mut transaction, uid, entry).await?;
            }
            transaction.commit().await?;
            Ok(true)
        })
        .await
    }

    /// Events with their deliveries, oldest first.
    pub(crate) async fn events(&self, uid: Uid, query: HistoryQuery) -> Result<Vec<Event>> {
        let bodies: Vec<String> = sqlx::query_scalar(
            "SELECT body FROM events WHERE target = $1 AND id >= $2 AND id < $3
             AND ($4 = '' OR kind = $4) ORDER BY id DESC LIMIT $5",
        )
        .bind(uid.0)
        .bind(query.from.map_or(i64::MIN, Timestamp::as_microsecond))
        .bind(query.to.map_or(i64::MAX, Timestamp::as_microsecond))
        .bind(if query.changes_only { "changed" } else { "" })
        .bind(i64::from(query.limit.unwrap_or(u32::MAX)))
        .fetch_all(&self.readers)
        .await?;
        let mut events: Vec<Event> =
            bodies.iter().rev().map(|body| from_json(body)).collect::<Result<_>>()?;

        if let (Some(first), Some(last)) = (events.first(), events.last()) {
            for (id, delivery) in self.deliveries(uid, first.id..=last.id).await? {
                if let Ok(index) = events.binary_search_by_key(&id, |event| event.id) {
                    events[index].deliveries.push(delivery);
                }
            }
        }
        Ok(events)
    }

    /// Drops history that is too old or too plentiful.
    pub(super) async fn prune_events(&self, now: Timestamp) -> Result<()> {
        let oldest = now.as_microsecond() - RETENTION.as_micros() as i64;
        // Searching is done on a reader, so that writers wait only for the deletes.
        let overfull: Vec<(i64, String)> = sqlx::query_as(
            "SELECT target, kind FROM events GROUP BY target, kind
             HAVING MIN(id) < $1 OR COUNT(*) > $2",
        )
        .bind(oldest)
        .bind(EVENTS_OF_A_KIND)
        .fetch_all(&self.readers)
        .await?;
        for (target, kind) in overfull {
            sqlx::query(
                "DELETE FROM events WHERE target = $1 AND kind = $2 AND (id < $3 OR id <= (
                     SELECT id FROM events WHERE target = $1 AND kind = $2
                     ORDER BY id DESC LIMIT 1 OFFSET $4))",
            )
            .bind(target)
            .bind(kind)
            .bind(oldest)
            .bind(EVENTS_OF_A_KIND)
            .execute(&self.writers)
            .await?;
        }
        sqlx::query(
            "DELETE FROM outbox WHERE due IS NULL AND NOT EXISTS (
                 SELECT 1 FROM events WHERE events.target = outbox.target AND id = outbox.event)",
        )
        .execute(&self.writers)
        .await?;
        Ok(())
    }
}

impl Edit {
    /// Adds an order to a target's history.
    pub(crate) async fn note(&mut self, uid: Uid, text: String) -> Result<()> {
        let time = Timestamp::now();
        let entry = Entry::new(time.as_microsecond(), time, Happening::Noted(text), Vec::new());
        insert(&mut self.transaction, uid, &entry).await
    }
}

async fn insert(connection: &mut AnyConnection, uid: Uid, entry: &Entry) -> Result<()> {
    sqlx::query(
        "INSERT INTO events (target, id, kind, body) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    )
    .bind(uid.0)
    .bind(entry.event.id)
    .bind(entry.event.what.kind())
    .bind(to_json(&entry.event))
    .execute(&mut *connection)
    .await?;
    outbox::post(connection, uid, entry).await
}
