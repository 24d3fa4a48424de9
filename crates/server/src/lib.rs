//! The faces of the controller: the ARM API, the Service Bus administration API and the portal.
//!
//! [`Server::start`] puts them in front of a [`Control`]. The API is HTTPS, because `az`
//! demands it. The portal is plain HTTP on loopback, so that no browser warns, and HTTPS elsewhere.
//! Behind a proxy that ends TLS, both are plain HTTP.

mod access;
mod admin;
mod api;
mod connection;
mod listener;
mod portal;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use autobus_control::Control;
use tokio::task::JoinSet;
use url::Url;

use self::access::Access;
pub use self::access::{Credentials, ProviderOptions, Role, is_private};
pub use self::admin::AdminSockets;
pub use self::api::wire;
pub use self::connection::{Connection, write_private};
use self::listener::Listener;
pub use self::tls::Certificate;

/// How soon a rotation made through another replica is noticed.
const REFRESH: Duration = Duration::from_secs(1);
/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(3);

/// Where and how to listen.
#[derive(Debug)]
pub struct Options {
    /// The API's address. Port 0 picks a free one.
    pub api: SocketAddr,
    /// The portal's address. Port 0 picks a free one.
    pub portal: SocketAddr,
    /// Where the administration API listens.
    pub administration: AdminSockets,
    /// Where `/metrics` is also served, with plain HTTP and to anyone.
    pub metrics: Option<SocketAddr>,
    /// The name by which clients know this machine, if not by the addresses.
    pub host: Option<String>,
    /// The portal's address for browsers, if that is not where it listens.
    pub portal_url: Option<Url>,
    /// Whether a proxy ends TLS, so that both speak plain HTTP.
    pub is_behind_proxy: bool,
    /// The certificate for both.
    pub certificate: Certificate,
    /// Where people sign in, if they do so under their own names.
    pub provider: Option<ProviderOptions>,
}

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An address is taken, or is not this machine's.
    #[error("the {what} cannot listen on {address}")]
    Listen {
        /// Such as `API` or `portal`.
        what: &'static str,
        /// The address.
        address: SocketAddr,
        /// What the system said.
        source: io::Error,
    },
    /// A file could not be read or written.
    #[error("cannot use {}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The certificate and the key are not a pair in PEM.
    #[error("the certificate and its key are unusable")]
    Certificate(#[source] io::Error),
    /// A stored identity does not hold what its format promises.
    #[error("the control database holds an unreadable identity")]
    Identity,
    /// The options for the identity provider are wrong.
    #[error("the identity provider is unusable: {0}")]
    Provider(String),
    /// The controller failed.
    #[error(transparent)]
    Control(#[from] autobus_control::Error),
}

/// The API and the portal, listening.
pub struct Server {
    shared: Arc<Shared>,
    shutdown: axum_server::Control,
    listeners: JoinSet<()>,
    /// Those that are simply cut off at the end.
    tasks: JoinSet<()>,
}

/// What every request can reach.
struct Shared {
    control: Control,
    access: Access,
    api_url: String,
    portal_origin: String,
    announced: AtomicBool,
}

impl Server {
    /// Starts listening. Clients learn of it only from [`announce`](Self::announce).
    pub async fn start(control: Control, options: Options) -> Result<Self, Error> {
        withdraw(&control);
        let tls = options.certificate.load(&ca_file(&control)).await?;
        let identity = tls.get_inner();
        let tls = if options.is_behind_proxy { None } else { Some(tls) };
        // Commands on this machine do not go through the proxy, which is what the name leads to.
        let host = options.host.as_deref().filter(|_| !options.is_behind_proxy);
        let api = Listener::bind("API", options.api, tls.clone())?;
        let exposed = !options.portal.ip().is_loopback();
        let portal = Listener::bind("portal", options.portal, tls.filter(|_| exposed))?;
        let metrics = options.metrics.map(|it| Listener::bind("metrics endpoint", it, None));
        let metrics = metrics.transpose()?;
        let portal_origin = match &options.portal_url {
            Some(url) => url.origin().ascii_serialization(),
            None => portal.origin(host.filter(|_| exposed)),
        };
        control.set_portal_origin(portal_origin.clone());
        let shared = Arc::new(Shared {
            access: Access::load(control.clone(), options.provider).await?,
            api_url: api.origin(host),
            portal_origin,
            announced: AtomicBool::new(false),
            control,
        });

        let shutdown = axum_server::Control::new();
        let mut listeners = JoinSet::new();
        listeners.spawn(api.serve(api::router(shared.clone()), shutdown.clone()));
        listeners.spawn(portal.serve(portal::router(shared.clone()), shutdown.clone()));
        if let Some(metrics) = metrics {
            listeners.spawn(metrics.serve(api::metrics_router(shared.clone()), shutdown.clone()));
        }
        let mut tasks = JoinSet::new();
        tasks.spawn(follow_rotations(shared.clone()));
        options.administration.serve(&shared, &identity, &mut tasks);
        Ok(Self { shared, shutdown, listeners, tasks })
    }

    /// Reports the server as ready, and writes `connection.json` for its clients.
    pub async fn announce(&self) -> Result<Connection, Error> {
        self.shared.announced.store(true, Ordering::Release);
        self.shared.write_connection().await
    }

    /// Stops listening, once the requests in flight are answered or have had their time.
    pub async fn stop(mut self) {
        self.tasks.shutdown().await;
        self.shutdown.graceful_shutdown(Some(GRACE));
        self.listeners.join_all().await;
        withdraw(&self.shared.control);
    }
}

impl Shared {
    fn is_announced(&self) -> bool {
        self.announced.load(Ordering::Acquire)
    }

    async fn write_connection(&self) -> Result<Connection, Error> {
        let Credentials { client_id, client_secret } = self.access.credentials(Role::Owner);
        let connection = Connection {
            version: Connection::VERSION,
            api_url: self.api_url.clone(),
            portal_url: portal::sign_in_link(self, &self.access.shared(Role::Owner)).await?,
            ca_file: ca_file(&self.control),
            tenant_id: self.control.tenant_id().to_owned(),
            client_id,
            client_secret,
            subscription_id: self.control.subscription_id().to_owned(),
        };
        let data = &self.control.options().data;
        connection
            .write(data)
            .map_err(|source| Error::File { path: Connection::path(data), source })?;
        Ok(connection)
    }
}

/// Removes `connection.json`, which scripts take as the sign that a server is ready.
fn withdraw(control: &Control) {
    // Most often there is none.
    _ = std::fs::remove_file(Connection::path(&control.options().data));
}

fn ca_file(control: &Control) -> PathBuf {
    control.options().data.join("ca.pem")
}

async fn follow_rotations(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(REFRESH).await;
        // While the database is away the identities in memory stand, and the controller reports it.
        if shared.access.refresh().await.unwrap_or(false)
            && shared.is_announced()
            && let Err(error) = shared.write_connection().await
        {
            tracing::error!(%error, "connection.json still holds the old secret");
        }
    }
}
