//! Sessions, which all replicas share. What they hold is the server's business.

use jiff::Timestamp;

use super::handle::Control;
use crate::error::Result;

impl Control {
    /// Stores a session until it `expires`.
    pub async fn put_session(&self, key: &[u8], body: &str, expires: Timestamp) -> Result<()> {
        Ok(self.store.put_session(key, body, expires).await?)
    }

    /// What a session holds, unless it has ended.
    pub async fn session(&self, key: &[u8]) -> Result<Option<String>> {
        Ok(self.store.session(key, Timestamp::now()).await?)
    }

    /// Ends a session, and gives what it held to one caller only.
    pub async fn take_session(&self, key: &[u8]) -> Result<Option<String>> {
        Ok(self.store.take_session(key, Timestamp::now()).await?)
    }
}
