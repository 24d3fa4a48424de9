//! Where administration requests come in. Each socket takes HTTP and HTTPS alike, because some SDKs
//! insist on one and some on the other.

use std::convert::Infallible;
use std::io;
use std::net::{self, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::error::Error;
use super::operations;
use crate::Shared;

/// A connection that asks for nothing in this time is closed.
const SILENCE: Duration = Duration::from_secs(30);
/// On one socket. Further ones wait their turn.
const MAX_CONNECTIONS: usize = 1024;
/// The pause after a failure to accept, which most often is for want of files.
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(100);
const LONGEST_ID_BYTES: u64 = 1024;
/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

/// The sockets of the administration API. They are bound before any namespace starts, which needs
/// to know [where to relay](Self::relay_address).
#[derive(Debug)]
pub struct AdminSockets {
    relay_address: SocketAddr,
    sockets: Vec<(Entrance, net::TcpListener)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entrance {
    /// From a namespace's own port. The first line is the namespace's id.
    Relay,
    /// The HTTP port of Microsoft's emulator.
    Emulator,
}

impl AdminSockets {
    /// Binds a free port on loopback, and the emulator's HTTP port if there is to be one.
    pub fn bind(emulator: Option<SocketAddr>) -> Result<Self, crate::Error> {
        let bind = |what, address| {
            let bound = net::TcpListener::bind(address).and_then(|socket| {
                socket.set_nonblocking(true)?;
                Ok((socket.local_addr()?, socket))
            });
            bound.map_err(|source| crate::Error::Listen { what, address, source })
        };
        let (relay_address, relay) = bind("administration API", (Ipv4Addr::LOCALHOST, 0).into())?;
        let mut sockets = vec![(Entrance::Relay, relay)];
        if let Some(address) = emulator {
            sockets.push((Entrance::Emulator, bind("emulator", address)?.1));
        }
        Ok(Self { relay_address, sockets })
    }

    /// Where namespaces pass on the HTTP that comes to their ports.
    pub fn relay_address(&self) -> SocketAddr {
        self.relay_address
    }

    /// Answers requests until `tasks` is shut down.
    pub(crate) fn serve(self, shared: &Arc<Shared>, tls: &ServerConfig, tasks: &mut JoinSet<()>) {
        let mut tls = tls.clone();
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        let tls = TlsAcceptor::from(Arc::new(tls));
        for (entrance, socket) in self.sockets {
            let reception = Reception { shared: shared.clone(), tls: tls.clone(), entrance };
            tasks.spawn(async move {
                let Err(error) = reception.accept(socket).await;
                tracing::error!(%error, "the administration API has stopped listening");
            });
        }
    }
}

#[derive(Clone)]
struct Reception {
    shared: Arc<Shared>,
    tls: TlsAcceptor,
    entrance: Entrance,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// What is known of a connection once it is ready for HTTP.
struct Origin {
    /// `None` is the emulator's, which is looked up for each request.
    namespace: Option<ResourceId>,
    is_tls: bool,
}

impl Reception {
    async fn accept(self, socket: net::TcpListener) -> io::Result<Infallible> {
        let socket = TcpListener::from_std(socket)?;
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => _ = connections.spawn(self.clone().converse(stream)),
                    Err(_) => sleep(ACCEPT_AGAIN_AFTER).await,
                }
            }
        }
    }

    async fn converse(self, stream: TcpStream) {
        let Ok(Ok((origin, stream))) = timeout(SILENCE, self.open(stream)).await else { return };
        let service = service_fn(|request: Request<_>| async {
            Ok::<_, Infallible>(self.answer(&origin, request.map(Body::new)).await)
        });
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(SILENCE);
        // However a connection ends, there is nobody left to tell.
        _ = server.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn open(&self, stream: TcpStream) -> io::Result<(Origin, Box<dyn Stream>)> {
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        let mut origin = Origin { namespace: None, is_tls: false };
        if self.entrance == Entrance::Relay {
            let mut line = String::new();
            (&mut stream).take(LONGEST_ID_BYTES).read_line(&mut line).await?;
            let namespace = line.trim_end().parse().map_err(io::Error::other)?;
            // A namespace that has TLS has seen to it already.
            origin.is_tls = self.shared.control.options().broker.tls_of(&namespace).is_some();
            origin.namespace = Some(namespace);
        }
        if stream.fill_buf().await?.first() != Some(&TLS_HANDSHAKE) {
            return Ok((origin, Box::new(stream)));
        }
        Ok((Origin { is_tls: true, ..origin }, Box::new(self.tls.accept(stream).await?)))
    }

    async fn answer(&self, origin: &Origin, request: Request) -> Response {
        // With a token, this path is a queue's like any other.
        let asks_for_health = self.entrance == Entrance::Emulator
            && request.uri().path() == "/health"
            && !request.headers().contains_key(header::AUTHORIZATION);
        if asks_for_health {
            return self.health().await;
        }
        let answered = async {
            // A site can point its own name at loopback, and the emulator's key is public.
            if request.headers().contains_key(header::ORIGIN) {
                return Err(Error::new(StatusCode::FORBIDDEN, "Web pages may not use this API."));
            }
            let namespace = match &origin.namespace {
                Some(namespace) => namespace.clone(),
                None => self.emulated_namespace().await?,
            };
            operations::answer(&self.shared.control, &namespace, origin.is_tls, request).await
        };
        answered.await.into_response()
    }

    /// The emulator is healthy once all is deployed and its namespace answers.
    async fn health(&self) -> Response {
        let is_healthy = match self.emulated_namespace().await {
            Ok(namespace) => self.shared.control.is_serving(&namespace).await,
            Err(_) => false,
        };
        if is_healthy {
            Json(json!({"status": "healthy"})).into_response()
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "unhealthy"}))).into_response()
        }
    }

    async fn emulated_namespace(&self) -> Result<ResourceId, Error> {
        let control = &self.shared.control;
        let found = match &control.options().broker.emulator {
            Some(emulator) if self.shared.is_announced() => {
                control.local_namespace(&emulator.namespace).await?
            }
            _ => None,
        };
        found.ok_or_else(|| {
            Error::new(StatusCode::SERVICE_UNAVAILABLE, "the emulator's namespace is not there yet")
        })
    }
}
