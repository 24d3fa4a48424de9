//! The control database: SQLite by default, PostgreSQL for standbys, the same queries for both.

mod connect;
mod events;
mod lease;
mod outbox;
mod resources;
mod samples;
mod targets;
#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::migrate::MigrateError;
use sqlx::{Any, AnyPool, Row, Transaction};

pub(crate) use self::events::Fence;
pub(crate) use self::lease::Beat;
pub(crate) use self::outbox::Posted;
pub(crate) use self::resources::{Filter, Stored};
pub(crate) use self::samples::SeriesKey;
pub(crate) use self::targets::{Listed, Target, Uid, Which};

/// How long a query of the control loop may take. A connection that a firewall or a failover has
/// cut gives no error, so without a limit the loop would wait on it for ever.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// Why the control database could not be used.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The first connection could not be made.
    #[error("cannot open the control database: {0}")]
    Open(sqlx::Error),
    /// A query failed.
    #[error("the control database failed: {0}")]
    Database(sqlx::Error),
    /// The tables could not be brought up to date.
    #[error("the control database could not be migrated: {0}")]
    Migration(MigrateError),
    /// A later release wrote this database.
    #[error("the control database has format version {0}, which needs a newer autobus")]
    TooNew(i64),
    /// A row does not hold what its format promises.
    #[error("the control database holds an unreadable row: {0}")]
    Corrupt(String),
    /// The URL names neither of the two databases.
    #[error("the database URL must start with postgres:// or sqlite://")]
    Url,
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A handle on the control database.
#[derive(Clone)]
pub(crate) struct Store {
    readers: AnyPool,
    /// SQLite takes one writer at a time, and makes the others sleep and try again. A pool of one
    /// connection turns that into a fair queue.
    writers: AnyPool,
    /// The lease has connections to itself, so that a queue of writes cannot make it lapse.
    keeper: AnyPool,
}

impl Store {
    /// Waits for queries in flight and closes every connection.
    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.keeper.close().await;
        self.writers.close().await;
    }

    /// Starts an edit. Edits take turns, across replicas too, so what one reads stays true.
    pub(crate) async fn edit(&self) -> Result<Edit> {
        let mut transaction = self.writers.begin().await?;
        let revision = sqlx::query_scalar("UPDATE revision SET value = value + 1 RETURNING value")
            .fetch_one(&mut *transaction)
            .await?;
        Ok(Edit { transaction, revision })
    }

    /// Drops the history and metrics that are past their retention.
    pub(crate) async fn prune(&self, now: jiff::Timestamp) -> Result<()> {
        self.prune_samples(now).await?;
        self.prune_events(now).await
    }

    /// A property, if it is set.
    pub(crate) async fn property(&self, name: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT value FROM properties WHERE name = $1").bind(name);
        Ok(query.fetch_optional(&self.readers).await?)
    }

    /// A property, which is first set to `initial` unless some replica already set it.
    pub(crate) async fn property_or(&self, name: &str, initial: &str) -> Result<String> {
        let query = sqlx::query_scalar(
            "INSERT INTO properties (name, value) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET value = properties.value RETURNING value",
        );
        // Reading every row lets SQLite finish, and so commit, before this returns.
        let mut values = query.bind(name).bind(initial).fetch_all(&self.writers).await?;
        values.pop().ok_or(StoreError::Database(sqlx::Error::RowNotFound))
    }

    /// Replaces a property.
    pub(crate) async fn set_property(&self, name: &str, value: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO properties (name, value) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        );
        query.bind(name).bind(value).execute(&self.writers).await?;
        Ok(())
    }
}

/// Changes to resources and orders that happen together or not at all. Dropping it undoes them.
pub(crate) struct Edit {
    transaction: Transaction<'static, Any>,
    revision: i64,
}

impl Edit {
    /// The revision that everything written by this edit carries.
    pub(crate) fn revision(&self) -> i64 {
        self.revision
    }

    pub(crate) async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

/// Gives up on `work` after `limit`. Whether it took effect is then unknown.
async fn within<T, E: From<sqlx::Error>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let silent = |_| sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
    tokio::time::timeout(limit, work).await.map_err(silent)?
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| StoreError::Corrupt(error.to_string()))
}

fn json_column<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    from_json(&row.try_get::<String, _>(column)?)
}

fn parse_id(text: &str) -> Result<autobus_arm::ResourceId> {
    text.parse().map_err(|_| StoreError::Corrupt(format!("`{text}` is no resource id")))
}
