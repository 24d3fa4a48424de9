//! Opening the control database, and bringing its tables up to date.

use std::path::Path;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, Connection, Executor, SqlSafeStr};
use url::Url;

use super::database::{ANSWER_WITHIN, Store, within};
use super::error::{Result, StoreError};

/// The format versions, oldest first. A released migration never changes; add one instead.
const MIGRATIONS: &[(i64, &str, &str)] = &[
    (1, "start", include_str!("../../migrations/0001_start.sql")),
    (2, "authority", include_str!("../../migrations/0002_authority.sql")),
    (3, "sessions", include_str!("../../migrations/0003_sessions.sql")),
    (4, "notices", include_str!("../../migrations/0004_notices.sql")),
    (5, "undelivered", include_str!("../../migrations/0005_undelivered.sql")),
    (6, "savings", include_str!("../../migrations/0006_savings.sql")),
];

/// A pooled connection that is silent for this long is dropped, and a new one takes its place.
const PING_WITHIN: Duration = Duration::from_secs(2);

impl Store {
    /// Opens the SQLite database at an absolute `path`, making it if need be.
    pub(crate) async fn open_file(path: &Path) -> Result<Self> {
        let file = Url::from_file_path(path).map_err(|()| StoreError::Url)?;
        Self::open(&format!("sqlite://{}?mode=rwc", file.path())).await
    }

    /// Connects and migrates.
    pub(crate) async fn open(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (options, setup, writers) = match url.split_once(':') {
            Some(("sqlite", _)) => {
                (AnyPoolOptions::new(), "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", 1)
            }
            Some(("postgres" | "postgresql", _)) => (
                // The pool's own tests of a connection have no limit, so a dead one would keep its
                // place for good.
                AnyPoolOptions::new()
                    .before_acquire(|connection, _| Box::pin(ping(connection)))
                    .after_release(|connection, _| Box::pin(ping(connection))),
                // A replica that hangs inside an edit must not hold up the others for ever.
                "SET idle_in_transaction_session_timeout = '5s'; SET client_min_messages = warning",
                4,
            ),
            _ => return Err(StoreError::Url),
        };
        migrate(url, setup).await?;

        let options = options.test_before_acquire(false).after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(setup).await.map(drop) })
        });
        let pool = |connections| options.clone().max_connections(connections).connect_lazy(url);
        let store = Self { readers: pool(4)?, writers: pool(writers)?, keeper: pool(2)? };
        store.upgrade_targets().await?;
        store.start_prune_clock(jiff::Timestamp::now()).await?;
        Ok(store)
    }
}

/// Uses no pool, which would hide the reason for a refused connection behind a long wait.
async fn migrate(url: &str, setup: &'static str) -> Result<()> {
    let mut connection =
        within(ANSWER_WITHIN, AnyConnection::connect(url)).await.map_err(StoreError::Open)?;
    connection.execute(setup).await.map_err(StoreError::Open)?;
    let migrations = MIGRATIONS.iter().map(|&(version, name, sql)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    match Migrator::with_migrations(migrations.collect())
        .run_direct(None, &mut connection, false)
        .await
    {
        Ok(()) => Ok(connection.close().await?),
        Err(MigrateError::VersionMissing(version)) => Err(StoreError::TooNew(version)),
        Err(error) => Err(StoreError::Migration(error)),
    }
}

async fn ping(connection: &mut AnyConnection) -> sqlx::Result<bool> {
    within(PING_WITHIN, connection.ping()).await.map(|()| true)
}
