//! A bound socket, and the HTTP server on it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::time::Duration;

use axum::Router;
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};

use crate::Error;

/// A connection that asks for nothing in this time is closed.
const SILENCE: Duration = Duration::from_secs(30);

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<RustlsConfig>,
}

impl Listener {
    pub(crate) fn bind(
        what: &'static str,
        address: SocketAddr,
        tls: Option<RustlsConfig>,
    ) -> Result<Self, Error> {
        let bind = || {
            let socket = TcpListener::bind(address)?;
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?, socket, tls })
        };
        bind().map_err(|source| Error::Listen { what, address, source })
    }

    /// The start of its URLs, under `host` if there is one.
    pub(crate) fn origin(&self, host: Option<&str>) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        match host.map(|host| (host, host.parse())) {
            Some((_, Ok(ip))) => address.set_ip(ip),
            Some((name, Err(_))) => return format!("{scheme}://{name}:{}", address.port()),
            None => {}
        }
        format!("{scheme}://{address}")
    }

    /// Answers requests until `shutdown` says to stop.
    pub(crate) async fn serve(self, router: Router, shutdown: axum_server::Control) {
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        let served = async {
            let server = axum_server::from_tcp(self.socket)?
                .handle(Handle::with_control(shutdown))
                .first_request_timeout(SILENCE);
            match self.tls {
                Some(tls) => {
                    server
                        .acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor))
                        .serve(service)
                        .await
                }
                None => server.acceptor(NoDelayAcceptor).serve(service).await,
            }
        };
        if let Err(error) = served.await {
            tracing::error!(%error, address = %self.address, "stopped listening");
        }
    }
}
