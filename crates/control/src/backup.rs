//! A copy of the SQLite database of a controller that may be running.

use std::path::Path;

use crate::error::{Error, Result};
use crate::folder;
use crate::store;

/// Copies the control database in the folder `data`, as of one moment, to a new file that only its
/// owner can read. Returns the copy's size in bytes.
pub async fn back_up(data: &Path, to: &Path) -> Result<u64> {
    let failed = |error: std::io::Error| {
        Error::unavailable(format!("cannot write {}: {error}", to.display()))
    };
    let (database, to) = (folder::database(data), &std::path::absolute(to).map_err(failed)?);
    if !database.metadata().is_ok_and(|file| file.len() > 0) {
        let message =
            format!("{} holds no control database; for PostgreSQL, use pg_dump", data.display());
        return Err(Error::not_found("NotFound", message));
    }
    // A copy that was cut short never has the name of a good one.
    let draft = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to)).map_err(failed)?;
    store::copy_sqlite(&database, draft.path()).await?;
    draft.as_file().sync_all().map_err(failed)?;
    let copy = draft.persist_noclobber(to).map_err(|error| failed(error.error))?;
    Ok(copy.metadata().map_err(failed)?.len())
}
