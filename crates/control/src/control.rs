//! Opening and closing a controller, and the work that it does in the background.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use secrecy::ExposeSecret;
use tokio::task::JoinSet;
use tokio::time::timeout;
use uuid::Uuid;

use crate::fleet::Fleet;
use crate::lease::Lease;
use crate::notify::Courier;
use crate::store::Store;
use crate::telemetry::Telemetry;
use crate::{Error, Options, Result};

const PRUNE_EVERY: Duration = Duration::from_secs(15 * 60);
/// How long the database gets to answer a readiness probe, or to take the last writes.
const PATIENCE: Duration = Duration::from_secs(3);

/// A running controller. Clones share it; [`Control::close`] ends it.
#[derive(Clone)]
pub struct Control(Arc<Parts>);

/// What a [`Control`] is made of.
pub struct Parts {
    pub(crate) store: Store,
    pub(crate) fleet: Fleet,
    pub(crate) lease: Lease,
    pub(crate) courier: Arc<Courier>,
    pub(crate) telemetry: Arc<Telemetry>,
    options: Options,
    machine: String,
    subscription_id: String,
    tenant_id: String,
    background: Mutex<JoinSet<()>>,
    /// The system lets go of this lock when the process ends, however it ends.
    _lock: File,
}

impl std::ops::Deref for Control {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Control {
    /// Locks the data folder, migrates the database, and starts local namespaces and the loop.
    pub async fn open(mut options: Options) -> Result<Self> {
        if !options.broker.host.is_loopback() && options.broker.tls.is_none() {
            let message = "local namespaces need TLS to listen on any address but loopback";
            return Err(Error::invalid("BadRequest", message));
        }
        let (lock, machine) = claim_folder(&options.data)?;
        options.data = std::path::absolute(&options.data).map_err(Error::unavailable)?;
        let store = match &options.database {
            Some(url) => Store::open(url.expose_secret()).await?,
            None => Store::open_file(&options.data.join("control.db")).await?,
        };
        let control = Self(Arc::new(Parts {
            subscription_id: store
                .property_or("subscriptionId", &Uuid::new_v4().to_string())
                .await?,
            tenant_id: store.property_or("tenantId", &Uuid::new_v4().to_string()).await?,
            lease: Lease::open(&store, &machine).await?,
            courier: Arc::new(Courier::new(&options.mail)?),
            telemetry: Arc::default(),
            fleet: Fleet::new(store.clone(), options.azure.clone()),
            background: Mutex::default(),
            _lock: lock,
            store,
            options,
            machine,
        }));

        {
            let Parts { store, lease, courier, telemetry, machine, .. } = &*control;
            let mut background = control.background.lock().unwrap();
            background.spawn(lease.clone().keep(store.clone(), machine.clone()));
            background.spawn(Arc::clone(courier).run(
                store.clone(),
                lease.clone(),
                Arc::clone(telemetry),
            ));
            background.spawn(prune(store.clone(), lease.clone()));
            background.spawn(Fleet::run(control.clone()));
        }
        control.applied().await;
        Ok(control)
    }

    /// Saves what is unsaved, stops local namespaces, and hands the lease to any standby.
    pub async fn close(&self) {
        self.fleet.land().await;
        let mut background = std::mem::take(&mut *self.background.lock().unwrap());
        background.shutdown().await;
        _ = timeout(PATIENCE, self.lease.release(&self.store)).await;
        _ = timeout(PATIENCE, self.store.close()).await;
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The subscription that local namespaces are in. A target in any other is on Azure.
    pub fn subscription_id(&self) -> &str {
        &self.subscription_id
    }

    /// The tenant that clients sign in to.
    pub fn tenant_id(&self) -> &str {
        &self.tenant_id
    }

    /// Whether the database answers. A standby is ready too: it serves the API and the portal.
    pub async fn ready(&self) -> Result<()> {
        let answer = timeout(PATIENCE, self.store.property("tenantId")).await;
        answer.map_err(|_| Error::unavailable("the control database does not answer"))??;
        Ok(())
    }

    /// The controller's own metrics, in the Prometheus text format.
    pub fn telemetry(&self) -> String {
        self.telemetry.encode(&self.fleet, self.lease.is_held())
    }

    /// A value that all replicas share, if it is set.
    pub async fn property(&self, name: &str) -> Result<Option<String>> {
        Ok(self.store.property(name).await?)
    }

    /// A shared value, which is first set to `initial` unless some replica already set it.
    pub async fn property_or(&self, name: &str, initial: &str) -> Result<String> {
        Ok(self.store.property_or(name, initial).await?)
    }

    /// Replaces a shared value.
    pub async fn set_property(&self, name: &str, value: &str) -> Result<()> {
        Ok(self.store.set_property(name, value).await?)
    }

    /// Names the data folder, so that a local namespace runs only where its messages are.
    pub(crate) fn machine(&self) -> &str {
        &self.machine
    }

    /// Waits until the loop has read every edit so far, and local namespaces have them in force.
    pub(crate) async fn applied(&self) {
        self.fleet.applied().await;
    }
}

/// Makes and locks the data folder. Returns the lock, and the folder's lasting name.
fn claim_folder(data: &Path) -> Result<(File, String)> {
    let failed = |error| Error::unavailable(format!("cannot use {}: {error}", data.display()));
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(data).map_err(failed)?;

    // The folder may be one that others can read. SQLite gives its other files this one's mode.
    let private = |name: &str| {
        let mut file = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
        file.append(true).create(true).open(data.join(name)).map_err(failed)
    };
    let lock = private("lock")?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::Error(error)) => return Err(failed(error)),
        Err(TryLockError::WouldBlock) => {
            let message = format!("another `autobus serve` is using {}", data.display());
            return Err(Error::conflict("DataFolderInUse", message));
        }
    }
    private("control.db")?;

    let mut file = private("machine")?;
    let mut machine = fs::read_to_string(data.join("machine")).map_err(failed)?;
    if machine.trim().is_empty() {
        machine = Uuid::new_v4().to_string();
        std::io::Write::write_all(&mut file, machine.as_bytes()).map_err(failed)?;
        file.sync_all().map_err(failed)?;
    }
    Ok((lock, machine.trim().to_owned()))
}

/// Keeps the database bounded.
async fn prune(store: Store, lease: Lease) {
    loop {
        if lease.is_held()
            && let Err(error) = store.prune(Timestamp::now()).await
        {
            tracing::warn!(%error, "cannot drop old history");
        }
        tokio::time::sleep(PRUNE_EVERY).await;
    }
}
