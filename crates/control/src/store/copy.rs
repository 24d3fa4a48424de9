//! A consistent copy of a SQLite database that may be in use.

use std::path::Path;

use sqlx::{AnyConnection, Connection};
use url::Url;

use super::error::{Result, StoreError};

/// Copies the database at `from` into the empty file `to`. Both paths are absolute. The original
/// is not migrated, so any release can copy any other's.
pub(crate) async fn copy_sqlite(from: &Path, to: &Path) -> Result<()> {
    sqlx::any::install_default_drivers();
    let from = Url::from_file_path(from).map_err(|()| StoreError::Url)?;
    let mut connection = AnyConnection::connect(&format!("sqlite://{}", from.path()))
        .await
        .map_err(StoreError::Open)?;
    sqlx::query("VACUUM INTO $1")
        .bind(to.to_string_lossy().into_owned())
        .execute(&mut connection)
        .await?;
    Ok(connection.close().await?)
}
