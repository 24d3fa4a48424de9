//! Sessions. What they hold is the server's business.

use jiff::Timestamp;

use super::database::Store;
use super::error::Result;

impl Store {
    /// Adds a session, and drops those that have expired.
    pub(crate) async fn put_session(
        &self,
        key: &[u8],
        body: &str,
        expires: Timestamp,
    ) -> Result<()> {
        let expired = sqlx::query("DELETE FROM sessions WHERE expires <= $1");
        expired.bind(Timestamp::now().as_second()).execute(&self.writers).await?;
        let insert = sqlx::query("INSERT INTO sessions (key, body, expires) VALUES ($1, $2, $3)");
        insert.bind(key).bind(body).bind(expires.as_second()).execute(&self.writers).await?;
        Ok(())
    }

    pub(crate) async fn session(&self, key: &[u8], now: Timestamp) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT body FROM sessions WHERE key = $1 AND expires > $2");
        Ok(query.bind(key).bind(now.as_second()).fetch_optional(&self.readers).await?)
    }

    /// Of several callers, on whichever replicas, one gets the body.
    pub(crate) async fn take_session(&self, key: &[u8], now: Timestamp) -> Result<Option<String>> {
        let query = sqlx::query_scalar(
            "DELETE FROM sessions WHERE key = $1 AND expires > $2 RETURNING body",
        );
        // Reading every row lets SQLite finish, and so commit, before this returns.
        Ok(query.bind(key).bind(now.as_second()).fetch_all(&self.writers).await?.pop())
    }
}
