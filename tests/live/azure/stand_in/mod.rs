//! A stand-in for Azure on loopback, with TLS: sign-in, Resource Manager and Azure Monitor.
//!
//! It knows nothing of autobus. Its replies are written from Microsoft's OpenAPI files, and the
//! second tier checks them against those. It also has the habits that users have reported of Azure.

mod arm;
mod monitor;
mod namespace;
mod world;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use autobus_server::Certificate;
use axum::Router;
use axum_server::tls_rustls::RustlsConfig;
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::JoinHandle;

pub(crate) use self::namespace::{Fault, Namespace, Patch, Resize};
pub(crate) use self::world::{Sight, World};
use crate::harness::{RUNTIME, Serve};

pub(crate) struct StandIn {
    pub(crate) origin: String,
    /// Its certificate and key.
    pub(crate) certificate: PathBuf,
    world: Arc<Mutex<World>>,
    server: JoinHandle<std::io::Result<()>>,
    _folder: TempDir,
}

impl StandIn {
    pub(crate) fn start() -> Self {
        crate::http::install_crypto();
        let folder = TempDir::new().unwrap();
        let certificate = Certificate::self_signed(folder.path(), &[]).unwrap().chain;
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("https://{}", listener.local_addr().unwrap());
        let world = Arc::new(Mutex::new(World::new(&origin)));

        let routes = Router::new().fallback(arm::answer).with_state(Arc::clone(&world));
        let tls = RUNTIME.block_on(RustlsConfig::from_pem_file(&certificate, &certificate));
        let server = RUNTIME.spawn(async move {
            axum_server::from_tcp_rustls(listener, tls?)?.serve(routes.into_make_service()).await
        });
        Self { origin, certificate, world, server, _folder: folder }
    }

    /// A `serve`, not yet started, that takes this for Azure. So do its commands.
    pub(crate) fn serve(&self) -> Serve {
        Serve::new()
            .env("AUTOBUS_AZURE_ENDPOINT", &self.origin)
            .env("AZURE_AUTHORITY_HOST", &self.origin)
            .env("SSL_CERT_FILE", &self.certificate)
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Adds a namespace, and returns its id.
    pub(crate) fn add(&self, namespace: Namespace) -> String {
        let id = namespace.id.clone();
        self.world().namespaces.insert(id.to_lowercase(), namespace);
        id
    }

    pub(crate) fn edit(&self, id: &str, change: impl FnOnce(&mut Namespace)) {
        change(self.world().namespaces.get_mut(&id.to_lowercase()).unwrap());
    }

    /// The body of each request to a namespace that was not a read.
    pub(crate) fn writes(&self, id: &str) -> Vec<Value> {
        let world = self.world();
        let writes = world.writes.iter().filter(|(path, _)| path.starts_with(&id.to_lowercase()));
        writes.map(|(_, body)| body.clone()).collect()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.abort();
    }
}
