//! Opening and closing a controller, and the work that it does in the background.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::handle::Control;
use super::keeper::IS_FRESH_START;
use crate::error::{Error, Result};
use crate::fleet::{Fleet, Services, watch_for_no_leader};
use crate::folder::DataFolder;
use crate::lease::Lease;
use crate::notify::Courier;
use crate::options::Options;
use crate::registry::Subscription;
use crate::store::Store;

const PRUNE_EVERY: Duration = Duration::from_secs(15 * 60);
const CHECK_DISK_EVERY: Duration = Duration::from_secs(1);
/// How long the database gets to take the last writes.
const CLOSE_WITHIN: Duration = Duration::from_secs(3);

impl Control {
    /// Locks the data folder, migrates the database, and starts local namespaces and the loop.
    pub async fn open(mut options: Options) -> Result<Self> {
        if !options.broker.host.is_loopback() && options.broker.tls.is_none() {
            let message = "local namespaces need TLS to listen on any address but loopback";
            return Err(Error::invalid("BadRequest", message));
        }
        let courier = Courier::new(&options.mail)?;
        let folder = DataFolder::lock(&options.data)?;
        options.data = folder.path().to_owned();
        let is_shared = options.database.is_some();
        let store = match &options.database {
            Some(url) => Store::open(url.expose_secret()).await?,
            None => folder.open_database().await?,
        };
        if store.property("subscriptionId").await?.is_none() {
            folder.check_new_database(is_shared)?;
            store.property_or(IS_FRESH_START, "true").await?;
        }
        let subscription = Arc::new(Subscription {
            id: store.property_or("subscriptionId", &Uuid::new_v4().to_string()).await?,
            tenant: store.property_or("tenantId", &Uuid::new_v4().to_string()).await?,
            machine: folder.machine(&store, is_shared).await?,
            options: Arc::new(options),
        });
        let lease = Lease::open(&store, &subscription.machine, is_shared).await?;
        let services = Services::new(store.clone(), lease, Arc::clone(&subscription), courier);

        let control = Self {
            store,
            subscription,
            fleet: Arc::new(Fleet::new(Arc::new(services))),
            folder: Arc::new(folder),
            supervisor: Arc::default(),
            declared: Arc::default(),
            latest_savings: Arc::default(),
            author: None,
        };
        control.start_background_work();
        control.fleet.applied().await;
        Ok(control)
    }

    /// Saves what is unsaved, stops local namespaces, and hands the lease to any standby.
    pub async fn close(&self) {
        self.fleet.close().await;
        self.supervisor.stop().await;
        _ = timeout(CLOSE_WITHIN, self.fleet.services().lease.release(&self.store)).await;
        _ = timeout(CLOSE_WITHIN, self.store.close()).await;
    }

    fn start_background_work(&self) {
        let Services { store, lease, courier, telemetry, subscription, .. } = self.fleet.services();
        let supervisor = &self.supervisor;

        let keeper = (lease.clone(), store.clone(), subscription.machine.clone());
        supervisor.keep_running("keeps the lease", keeper, |(lease, store, machine)| {
            lease.keep(store, machine)
        });
        let sender = (Arc::clone(courier), store.clone(), lease.clone(), Arc::clone(telemetry));
        supervisor.keep_running(
            "sends notifications",
            sender,
            |(courier, store, lease, telemetry)| courier.run(store, lease, telemetry),
        );
        supervisor.keep_running(
            "drops old history",
            (store.clone(), lease.clone()),
            |(store, lease)| prune(store, lease),
        );
        supervisor.keep_running("keeps room on the disk", Arc::clone(&self.folder), keep_room);
        supervisor.keep_running("works out the savings", self.clone(), Self::keep_accounts);
        supervisor.keep_running("follows edits", Arc::clone(&self.fleet), Fleet::run);
        supervisor.keep_running(
            "watches for a leader",
            Arc::clone(&self.fleet),
            watch_for_no_leader,
        );
    }
}

/// Keeps the database bounded.
async fn prune(store: Store, lease: Lease) {
    let mut last_round = Instant::now();
    loop {
        let elapsed = std::mem::replace(&mut last_round, Instant::now()).elapsed();
        if lease.is_held()
            && let Err(error) = store.prune(Timestamp::now(), elapsed).await
        {
            tracing::warn!(%error, "cannot drop old history");
        }
        sleep(PRUNE_EVERY).await;
    }
}

async fn keep_room(folder: Arc<DataFolder>) {
    loop {
        sleep(CHECK_DISK_EVERY).await;
        folder.keep_room();
    }
}
