//! The keys of local namespaces.

use autobus_arm::ResourceId;
use autobus_broker::AccessKey;
use serde_json::Value;

use super::handle::Control;
use crate::error::{Error, Result};
use crate::registry::{self, Keys};

impl Control {
    /// The keys and connection strings of an authorization rule.
    pub async fn keys(&self, rule: &ResourceId) -> Result<Keys> {
        let kind = registry::rule_kind(rule)?;
        let stored = self.store.resource(rule).await?.ok_or_else(|| kind.missing(rule))?;
        let namespace = registry::namespace_of(rule).ok_or_else(|| kind.missing(rule))?;
        let (target, broker) = (self.target(&namespace).await?, &self.options().broker);
        // A replica knows no host name but its own.
        if target.machine.as_ref() != Some(&self.subscription.machine) && !broker.host.is_loopback()
        {
            let message = format!("ask the replica that hosts namespace `{}`", namespace.name());
            return Err(Error::conflict("Conflict", message));
        }
        if target.port == 0 {
            return Err(Error::unavailable(format!(
                "namespace `{}` has not started",
                namespace.name()
            )));
        }
        Keys::of(&stored, broker, target.port)
    }

    /// Every key that a local namespace takes.
    pub async fn access_keys(&self, namespace: &ResourceId) -> Result<Vec<AccessKey>> {
        registry::access_keys(&self.store, &self.options().broker, namespace).await
    }

    /// Replaces a key, given the body of ARM's `regenerateKeys`: a `keyType`, and perhaps a `key`.
    pub async fn regenerate_key(&self, rule: &ResourceId, request: Value) -> Result<Keys> {
        let mut edit = self.edit().await?;
        registry::regenerate_key(&mut edit, rule, request).await?;
        self.commit(edit).await?;
        self.keys(rule).await
    }
}
