//! The handle on the database, its properties, and edits.

use std::io;
use std::time::Duration;

use sqlx::{Any, AnyPool, Transaction};

use super::error::{Result, StoreError};
use crate::model::{Author, Door, Event};

/// How long a query of the control loop may take. A connection that a firewall or a failover has
/// cut gives no error, so without a limit the loop would wait on it for ever.
pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// A handle on the control database.
#[derive(Clone)]
pub(crate) struct Store {
    pub(super) readers: AnyPool,
    /// SQLite takes one writer at a time, and makes the others sleep and try again. A pool of one
    /// connection turns that into a fair queue.
    pub(super) writers: AnyPool,
    /// The lease has connections to itself, so that a queue of writes cannot make it lapse.
    pub(super) keeper: AnyPool,
}

impl Store {
    /// Waits for queries in flight and closes every connection.
    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.keeper.close().await;
        self.writers.close().await;
    }

    /// Starts an edit. Edits take turns, across replicas too, so what one reads stays true.
    ///
    /// What the control loop does by itself has no `author`.
    pub(crate) async fn edit(&self, author: Option<Author>) -> Result<Edit> {
        let mut transaction = self.writers.begin().await?;
        let revision = sqlx::query_scalar("UPDATE revision SET value = value + 1 RETURNING value")
            .fetch_one(&mut *transaction)
            .await?;
        Ok(Edit { transaction, revision, author, recorded: Vec::new() })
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
    pub(super) transaction: Transaction<'static, Any>,
    pub(super) revision: i64,
    pub(super) author: Option<Author>,
    /// What it has added to history, with each namespace's name, to be logged once it stands.
    pub(super) recorded: Vec<(String, Event)>,
}

impl Edit {
    /// The revision that everything written by this edit carries.
    pub(crate) fn revision(&self) -> i64 {
        self.revision
    }

    pub(crate) fn is_through(&self, door: Door) -> bool {
        self.author.as_ref().is_some_and(|author| author.door == door)
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.transaction.commit().await?;
        for (namespace, event) in &self.recorded {
            event.log(namespace);
        }
        Ok(())
    }
}

/// Gives up on `work` after `limit`. Whether it took effect is then unknown.
pub(super) async fn within<T, E: From<sqlx::Error>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let silent = |_| sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
    tokio::time::timeout(limit, work).await.map_err(silent)?
}
