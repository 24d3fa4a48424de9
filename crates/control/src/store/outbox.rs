//! Notifications that wait to be sent, and how the sent ones went.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::database::{ANSWER_WITHIN, Store, within};
use super::error::Result;
use super::json::{from_json, json_column, to_json};
use super::undelivered::recipient_key;
use crate::model::{Delivery, Entry, Letter, Uid};

/// No letter waits this long for its next attempt, unless the clock was ahead at its last.
const LONGEST_WAIT_MILLIS: i64 = 3_600_000;

/// So many notices go into one message at most.
const MOST_NOTICES: i64 = 1_000;

/// Names a letter in the outbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LetterKey {
    target: i64,
    /// The id of its event, which is about the time at which it was written, in microseconds.
    pub(crate) event: i64,
    position: i64,
}

/// A letter that is due.
pub(crate) struct Posted {
    pub(crate) key: LetterKey,
    pub(crate) letter: Letter,
    pub(crate) delivery: Delivery,
}

impl Store {
    /// The letters that have waited longest, up to `limit`. A recipient gets those about one target
    /// in order: an alert that came after its own end would stay open for good.
    pub(crate) async fn due_letters(&self, now: Timestamp, limit: usize) -> Result<Vec<Posted>> {
        let query = sqlx::query(
            "SELECT * FROM outbox own WHERE gathers = 0 AND (due <= $1 OR due > $3) AND NOT EXISTS (
                 SELECT 1 FROM outbox WHERE due IS NOT NULL
                 AND target = own.target AND recipient = own.recipient AND event < own.event
             ) ORDER BY due, event LIMIT $2",
        );
        let query = query
            .bind(now.as_millisecond())
            .bind(limit as i64)
            .bind(now.as_millisecond() + LONGEST_WAIT_MILLIS);
        let rows = within(ANSWER_WITHIN, query.fetch_all(&self.readers)).await?;
        self.read_letters(&rows).await
    }

    /// The digest of each recipient for whom a notice is due.
    pub(crate) async fn recipients_of_due_notices(&self, now: Timestamp) -> Result<Vec<Vec<u8>>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT recipient FROM outbox WHERE gathers = 1 AND (due <= $1 OR due > $2)",
        );
        let query =
            query.bind(now.as_millisecond()).bind(now.as_millisecond() + LONGEST_WAIT_MILLIS);
        Ok(within(ANSWER_WITHIN, query.fetch_all(&self.readers)).await?)
    }

    /// Every notice that waits for a recipient, due or not, oldest first.
    pub(crate) async fn waiting_notices(&self, recipient: &[u8]) -> Result<Vec<Posted>> {
        let query = sqlx::query(
            "SELECT * FROM outbox WHERE due IS NOT NULL AND gathers = 1 AND recipient = $1 ORDER BY event LIMIT $2",
        );
        let query = query.bind(recipient.to_vec()).bind(MOST_NOTICES);
        self.read_letters(&within(ANSWER_WITHIN, query.fetch_all(&self.readers)).await?).await
    }

    async fn read_letters(&self, rows: &[AnyRow]) -> Result<Vec<Posted>> {
        let mut due = Vec::new();
        for row in rows {
            let key = LetterKey {
                target: row.try_get("target")?,
                event: row.try_get("event")?,
                position: row.try_get("position")?,
            };
            match (json_column(row, "letter"), json_column(row, "delivery")) {
                (Ok(letter), Ok(delivery)) => due.push(Posted { key, letter, delivery }),
                // Left in its place, it would hold up every later letter to its recipient.
                (Err(error), _) | (_, Err(error)) => {
                    tracing::error!(%error, "a notification is dropped");
                    let query = sqlx::query(
                        "DELETE FROM outbox WHERE target = $1 AND event = $2 AND position = $3",
                    );
                    query
                        .bind(key.target)
                        .bind(key.event)
                        .bind(key.position)
                        .execute(&self.writers)
                        .await?;
                }
            }
        }
        Ok(due)
    }

    /// Records an attempt. With no `again`, the letter and the secret in it are dropped.
    pub(crate) async fn attempted(&self, posted: &Posted, again: Option<Timestamp>) -> Result<()> {
        let LetterKey { target, event, position } = posted.key;
        let query = sqlx::query(
            "UPDATE outbox SET delivery = $1, due = $2, letter = $3
             WHERE target = $4 AND event = $5 AND position = $6",
        )
        .bind(to_json(&posted.delivery))
        .bind(again.map(Timestamp::as_millisecond))
        .bind(again.map(|_| to_json(&posted.letter)))
        .bind(target)
        .bind(event)
        .bind(position);
        within(ANSWER_WITHIN, query.execute(&self.writers)).await?;
        self.note_delivery(Uid(target), posted.letter.recipient(), &posted.delivery).await
    }

    pub(super) async fn deliveries(
        &self,
        uid: Uid,
        events: RangeInclusive<i64>,
    ) -> Result<Vec<(i64, Delivery)>> {
        let rows: Vec<(i64, String)> = sqlx::query_as(
            "SELECT event, delivery FROM outbox WHERE target = $1 AND event BETWEEN $2 AND $3
             ORDER BY event, position",
        )
        .bind(uid.0)
        .bind(*events.start())
        .bind(*events.end())
        .fetch_all(&self.readers)
        .await?;
        Ok(rows
            .iter()
            .filter_map(|(event, delivery)| Some((*event, from_json(delivery).ok()?)))
            .collect())
    }
}

pub(super) async fn post(connection: &mut AnyConnection, uid: Uid, entry: &Entry) -> Result<()> {
    for (position, letter) in (0_i64..).zip(&entry.letters) {
        let recipient = recipient_key(letter.recipient());
        // Those ahead in the line are tried at once, so that their back-off does not delay this one.
        sqlx::query(
            "UPDATE outbox SET due = 0 WHERE target = $1 AND recipient = $2 AND due IS NOT NULL",
        )
        .bind(uid.0)
        .bind(recipient.clone())
        .execute(&mut *connection)
        .await?;
        sqlx::query(
            "INSERT INTO outbox (target, event, position, recipient, letter, due, delivery, gathers)
             VALUES ($1, $2, $3, $4, $5, 0, $6, $7) ON CONFLICT DO NOTHING",
        )
        .bind(uid.0)
        .bind(entry.event.id)
        .bind(position)
        .bind(recipient)
        .bind(to_json(letter))
        .bind(to_json(&letter.pending()))
        .bind(i64::from(letter.notice().is_some()))
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}
