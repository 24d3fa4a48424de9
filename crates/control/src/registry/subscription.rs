//! The one subscription that is hosted here.

use std::sync::Arc;

use autobus_arm::ResourceId;

use crate::error::{Error, Result};
use crate::options::Options;

/// Where local resources live.
pub(crate) struct Subscription {
    pub(crate) id: String,
    /// The tenant that clients sign in to.
    pub(crate) tenant: String,
    /// The name of this replica's data folder, which new namespaces are put in.
    pub(crate) machine: String,
    pub(crate) options: Arc<Options>,
}

impl Subscription {
    /// Whether an id is in it, and so not on Azure.
    pub(crate) fn hosts(&self, id: &ResourceId) -> bool {
        id.subscription().eq_ignore_ascii_case(&self.id)
    }

    /// Refuses an id outside it.
    pub(crate) fn check(&self, id: &ResourceId) -> Result<()> {
        if self.hosts(id) {
            return Ok(());
        }
        let (given, own) = (id.subscription(), &self.id);
        let message = format!("there is no subscription `{given}` here; this server's is `{own}`");
        Err(Error::not_found("SubscriptionNotFound", message))
    }
}
