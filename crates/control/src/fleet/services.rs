//! What the tasks of all targets share.

use std::sync::{Arc, OnceLock};

use autobus_azure::Azure;
use tokio::sync::Notify;

use crate::error::Result;
use crate::lease::Lease;
use crate::notify::Courier;
use crate::registry::Subscription;
use crate::store::Store;
use crate::telemetry::Telemetry;

pub(crate) struct Services {
    pub(crate) store: Store,
    pub(crate) lease: Lease,
    pub(crate) subscription: Arc<Subscription>,
    pub(crate) courier: Arc<Courier>,
    pub(crate) telemetry: Arc<Telemetry>,
    /// Made on first use: loading the system's roots would slow every start.
    azure: OnceLock<Arc<Azure>>,
    /// Wakes the fleet after an edit through this replica.
    pub(super) edited: Notify,
}

impl Services {
    pub(crate) fn new(
        store: Store,
        lease: Lease,
        subscription: Arc<Subscription>,
        courier: Courier,
    ) -> Self {
        Self {
            store,
            lease,
            subscription,
            courier: Arc::new(courier),
            telemetry: Arc::default(),
            azure: OnceLock::new(),
            edited: Notify::new(),
        }
    }

    pub(crate) fn azure(&self) -> Result<Arc<Azure>> {
        if let Some(azure) = self.azure.get() {
            return Ok(Arc::clone(azure));
        }
        let azure = Azure::new(&self.subscription.options.azure)?;
        Ok(Arc::clone(self.azure.get_or_init(|| Arc::new(azure))))
    }
}
