//! The lease's one row.

use super::database::Store;
use super::error::Result;

/// The lease as it was read.
pub(crate) struct Beat {
    /// Empty when nobody holds it.
    pub(crate) holder: String,
    pub(crate) machine: String,
    pub(crate) count: i64,
}

impl Store {
    pub(crate) async fn lease(&self) -> Result<Beat> {
        let query = sqlx::query_as("SELECT holder, machine, beat FROM lease");
        let (holder, machine, count) = query.fetch_one(&self.keeper).await?;
        Ok(Beat { holder, machine, count })
    }

    /// Takes or renews the lease, unless someone has done so since it was `seen`.
    pub(crate) async fn claim_lease(
        &self,
        holder: &str,
        machine: &str,
        seen: &Beat,
    ) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE lease SET holder = $1, machine = $2, beat = beat + 1 WHERE beat = $3",
        );
        let done = query.bind(holder).bind(machine).bind(seen.count).execute(&self.keeper).await?;
        Ok(done.rows_affected() == 1)
    }

    pub(crate) async fn release_lease(&self, holder: &str) -> Result<()> {
        let query = sqlx::query("UPDATE lease SET holder = '', beat = beat + 1 WHERE holder = $1");
        query.bind(holder).execute(&self.keeper).await?;
        Ok(())
    }
}
