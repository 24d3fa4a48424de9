//! The HTTP request with which a WebSocket opens.

use std::net::IpAddr;

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::server::{Request, create_response, write_response};
use tungstenite::http::header::{ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use tungstenite::http::{HeaderValue, Uri};

use super::{Input, Output, WebSocket};

const PATH: &str = "/$servicebus/websocket";
/// The standard's name for the subprotocol, and the one from its draft that Java still asks for.
const SUBPROTOCOLS: [&str; 2] = ["amqp", "AMQPWSB10"];
const MAX_REQUEST_BYTES: usize = 32 << 10;

/// What a connection's first bytes come to.
pub(in crate::process) enum Greeting {
    Unfinished,
    Opened(WebSocket),
    Other,
}

/// A browser lets any site open a WebSocket to loopback. So if the namespace has a key that
/// everybody knows, only pages from this machine are let in.
pub(in crate::process) fn greet(first: &[u8], has_public_key: bool) -> Greeting {
    match Request::try_parse(first) {
        Ok(None) if first.starts_with(b"G") && first.len() < MAX_REQUEST_BYTES => {
            Greeting::Unfinished
        }
        Ok(Some((_, request))) if !has_public_key || !is_from_another_site(&request) => {
            open(&request).map_or(Greeting::Other, Greeting::Opened)
        }
        _ => Greeting::Other,
    }
}

fn open(request: &Request) -> Option<WebSocket> {
    let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
    if !path.trim_end_matches('/').eq_ignore_ascii_case(PATH) {
        return None;
    }
    let mut response = create_response(request).ok()?;
    let offered = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter();
    let mut offered = offered.flat_map(|it| it.to_str().unwrap_or_default().split(','));
    let chosen = offered.find_map(|it| SUBPROTOCOLS.into_iter().find(|&ours| ours == it.trim()))?;
    response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(chosen));
    let mut reply = Vec::new();
    write_response(&mut reply, &response).ok()?;
    Some(WebSocket { input: Input::default(), output: Output::after(reply) })
}

fn is_from_another_site(request: &Request) -> bool {
    let Some(origin) = request.headers().get(ORIGIN) else { return false };
    let origin = Uri::try_from(origin.as_bytes()).unwrap_or_default();
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']);
    host != "localhost" && !host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
