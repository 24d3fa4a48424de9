//! Drops what is past its retention, by a clock that cannot jump ahead.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::database::Store;
use super::error::Result;
use super::samples::row_start;
use crate::model::Step;

/// How long history is kept: as long as Azure keeps metrics.
pub(super) const RETENTION: SignedDuration = SignedDuration::from_hours(93 * 24);
/// How many events of each kind a target keeps, so that holds never crowd out changes.
pub(super) const EVENTS_OF_A_KIND: i64 = 10_000;
/// Samples are dropped this many seconds' worth at a time, so that writers never wait long.
const SLICE_SECS: i64 = 3_600;

/// The property that holds the second from which ages were last counted.
const CLOCK: &str = "pruneClock";
/// How much faster than real time that clock may run, to catch up after the controller was down.
const CATCH_UP: i64 = 2;

impl Store {
    /// Sets the pruning clock, if it has never been set, to the newest time that is known to have
    /// been. It must be called before anything is stored under a wall clock that may be wrong.
    pub(super) async fn start_prune_clock(&self, now: Timestamp) -> Result<()> {
        if self.property(CLOCK).await?.is_none() {
            let query =
                sqlx::query_scalar("SELECT COALESCE(MAX(start), $1) FROM samples WHERE step = $2");
            let query = query.bind(now.as_second()).bind(Step::Minute.secs());
            let newest: i64 = query.fetch_one(&self.readers).await?;
            self.property_or(CLOCK, &newest.min(now.as_second()).to_string()).await?;
        }
        Ok(())
    }

    /// Drops old history and metrics. `elapsed` is the time since the last call by a monotonic clock.
    ///
    /// A wall clock that is weeks ahead looks just like weeks of downtime, and would erase the
    /// forecast's history for good. So ages are counted from a time that follows the wall clock
    /// only a little faster than time really passes.
    pub(crate) async fn prune(&self, now: Timestamp, elapsed: Duration) -> Result<()> {
        let last: Option<i64> = self.property(CLOCK).await?.and_then(|text| text.parse().ok());
        let allowed = last.map(|last| last + CATCH_UP * elapsed.as_secs() as i64);
        let second = allowed.map_or(now.as_second(), |allowed| allowed.min(now.as_second()));
        self.set_property(CLOCK, &second.to_string()).await?;
        self.prune_samples(second).await?;
        self.prune_hours(second).await?;
        self.prune_events(second).await
    }

    async fn prune_samples(&self, second: i64) -> Result<()> {
        for step in [Step::Second, Step::Minute] {
            let keep_from = row_start(step, second - step.retention_secs());
            loop {
                let done = sqlx::query(
                    "DELETE FROM samples WHERE step = $1 AND start < $2
                     AND start < $3 + (SELECT MIN(start) FROM samples WHERE step = $1)",
                );
                let done = done.bind(step.secs()).bind(keep_from).bind(SLICE_SECS);
                if done.execute(&self.writers).await?.rows_affected() == 0 {
                    break;
                }
            }
        }
        let query = sqlx::query("DELETE FROM plateaus WHERE until < $1");
        query.bind(second - Step::Minute.retention_secs()).execute(&self.writers).await?;
        Ok(())
    }

    /// Drops history that is too old or too plentiful.
    async fn prune_events(&self, second: i64) -> Result<()> {
        let oldest = (second - RETENTION.as_secs()) * 1_000_000;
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
