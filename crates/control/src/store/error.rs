//! Why the control database could not be used.

use autobus_azure::{Failure, FailureKind};
use sqlx::migrate::MigrateError;

use crate::error::Error;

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

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(FailureKind::Transient, error)
    }
}
