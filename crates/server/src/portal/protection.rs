//! What keeps other sites from using a browser that has signed in.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{App, Error, Result};

/// plotly.js styles what it draws inline. No script runs that is not one of our files.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; \
    style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

/// Turns away what another site has made a browser ask for, and hardens every reply.
pub(super) async fn protect(State(shared): App, request: Request, next: Next) -> Response {
    let mut response = match admit(&shared.portal_origin, &request) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The name and port under which a request came.
pub(super) fn host<'a>(uri: &'a Uri, headers: &'a HeaderMap) -> Option<&'a str> {
    let named = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    named.or(uri.authority().map(Authority::as_str))
}

fn admit(own_origin: &str, request: &Request) -> Result<()> {
    let host = host(request.uri(), request.headers());
    let Some(host) = host.filter(|host| is_own_host(own_origin, host)) else {
        let message = "The portal does not answer to this name. `serve --host` or `--portal-url` gives it one.";
        return Err(Error::new(StatusCode::MISDIRECTED_REQUEST, message));
    };
    // SameSite is not enough: to a browser, every port of localhost is the same site.
    let sender =
        request.headers().get(header::ORIGIN).and_then(|it| it.to_str().ok()?.split_once("://"));
    let is_reading = matches!(*request.method(), Method::GET | Method::HEAD);
    if !is_reading && !sender.is_some_and(|(_, sender)| sender.eq_ignore_ascii_case(host)) {
        return Err(Error::new(StatusCode::FORBIDDEN, "Only the portal's own pages may do this."));
    }
    Ok(())
}

/// DNS rebinding needs a name that someone else controls, so any address will do, and any port.
fn is_own_host(own_origin: &str, host: &str) -> bool {
    let (Ok(own), Ok(host)) = (own_origin.parse::<Uri>(), host.parse::<Authority>()) else {
        return false;
    };
    let name = host.host();
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || own.host().into_iter().chain(["localhost"]).any(|own| own.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::is_own_host;

    #[test]
    fn only_its_own_name_and_plain_addresses_are_hosts() {
        let own = "https://scale.example:8443";
        for host in ["Scale.Example", "localhost:9000", "127.0.0.1:1", "[::1]:8443"] {
            assert!(is_own_host(own, host), "{host}");
        }
        for host in ["other.example:8443", "localhost.other.example", "127.0.0.1.example", ""] {
            assert!(!is_own_host(own, host), "{host}");
        }
    }
}
