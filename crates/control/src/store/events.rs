//! Run history, and the one write by which the control loop saves what it knows.

use autobus_arm::ResourceId;
use jiff::Timestamp;
use sqlx::AnyConnection;

use super::database::{ANSWER_WITHIN, Edit, Store, within};
use super::error::Result;
use super::json::{from_json, to_json};
use super::outbox;
use crate::model::{Difference, Entry, Event, Happening, HistoryQuery, Letter, State, Target, Uid};

/// The history of the controller itself is kept under this, which no target has.
const CONTROLLER: Uid = Uid(0);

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
        let rows: Vec<(i64, String)> = sqlx::query_as(
            "SELECT id, body FROM events WHERE target = $1 AND id >= $2 AND id < $3
             AND ($4 = '' OR kind = $4) ORDER BY id DESC LIMIT $5",
        )
        .bind(uid.0)
        .bind(query.from.map_or(i64::MIN, Timestamp::as_microsecond))
        .bind(query.to.map_or(i64::MAX, Timestamp::as_microsecond))
        .bind(if query.changes_only { "changed" } else { "" })
        .bind(i64::from(query.limit.unwrap_or(u32::MAX)))
        .fetch_all(&self.readers)
        .await?;
        let mut events: Vec<Event> = rows.iter().rev().map(|(id, body)| read(*id, body)).collect();

        if let (Some(first), Some(last)) = (events.first(), events.last()) {
            for (id, delivery) in self.deliveries(uid, first.id..=last.id).await? {
                if let Ok(index) = events.binary_search_by_key(&id, |event| event.id) {
                    events[index].deliveries.push(delivery);
                }
            }
        }
        Ok(events)
    }

    /// The events of every namespace and of the controller, oldest first, without their deliveries.
    /// Holds are left out: they would crowd out all else.
    pub(crate) async fn all_events(
        &self,
        query: HistoryQuery,
    ) -> Result<Vec<(Option<ResourceId>, Event)>> {
        let rows: Vec<(Option<String>, i64, String)> = sqlx::query_as(
            "SELECT t.id, e.id, e.body FROM events e LEFT JOIN targets t ON t.uid = e.target
             WHERE e.id >= $1 AND e.id < $2 AND e.kind <> 'held' AND ($3 = '' OR e.kind = $3)
             ORDER BY e.id DESC LIMIT $4",
        )
        .bind(query.from.map_or(i64::MIN, Timestamp::as_microsecond))
        .bind(query.to.map_or(i64::MAX, Timestamp::as_microsecond))
        .bind(if query.changes_only { "changed" } else { "" })
        .bind(i64::from(query.limit.unwrap_or(u32::MAX)))
        .fetch_all(&self.readers)
        .await?;
        let event = |(namespace, id, body): (Option<String>, i64, String)| {
            (namespace.and_then(|id| id.parse().ok()), read(id, &body))
        };
        Ok(rows.into_iter().rev().map(event).collect())
    }
}

impl Edit {
    /// Adds what this edit did to a target's history, with its author and the values that changed.
    pub(crate) async fn note(
        &mut self,
        target: &Target,
        text: impl Into<String>,
        differences: Vec<Difference>,
    ) -> Result<()> {
        let event = Event { differences, ..self.event(Happening::Noted(text.into())) };
        self.record(target, Entry { event, letters: Vec::new() }).await
    }

    /// Adds an event to a target's history, and posts its letters.
    pub(crate) async fn tell(
        &mut self,
        target: &Target,
        what: Happening,
        letters: Vec<Letter>,
    ) -> Result<()> {
        let event = self.event(what);
        self.record(target, Entry { event, letters }).await
    }

    pub(crate) async fn record(&mut self, target: &Target, entry: Entry) -> Result<()> {
        insert(&mut self.transaction, target.uid, &entry).await?;
        self.recorded.push((target.id.name().to_owned(), entry.event));
        Ok(())
    }

    /// Adds an event to the controller's own history, and posts its letters.
    pub(crate) async fn tell_of_controller(
        &mut self,
        what: Happening,
        letters: Vec<Letter>,
    ) -> Result<()> {
        let entry = Entry { event: self.event(what), letters };
        insert(&mut self.transaction, CONTROLLER, &entry).await?;
        self.recorded.push((String::new(), entry.event));
        Ok(())
    }

    /// Says in the log alone what this edit did.
    pub(crate) fn log(&mut self, namespace: &str, text: String) {
        self.recorded.push((namespace.to_owned(), self.event(Happening::Noted(text))));
    }

    fn event(&self, what: Happening) -> Event {
        let time = Timestamp::now();
        let after_last = self.recorded.last().map_or(i64::MIN, |(_, last)| last.id + 1);
        let id = time.as_microsecond().max(after_last);
        Event { by: self.author.clone(), ..Event::new(id, time, what) }
    }
}

/// One damaged row must not hide the rest of the history.
fn read(id: i64, body: &str) -> Event {
    from_json(body).unwrap_or_else(|error| {
        let time = Timestamp::from_microsecond(id).unwrap_or_default();
        Event::new(id, time, Happening::Noted(format!("This entry is lost: {error}.")))
    })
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
