//! Who may see the portal, and what a browser is told to let its pages do.
//!
//! The link and the cookie are signed with the owner's secret, so every replica honours them and a
//! rotation ends them. Neither is worth anything to the API: a browser sends a cookie to every port
//! of a host, and so to other programs on it.

use std::net::IpAddr;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use ring::hmac;
use serde::Deserialize;

use super::{App, Error, Result};
use crate::{Role, Shared};

const SESSION_SECS: i64 = 12 * 3_600;
const LINK: &str = "portal link";

/// plotly.js styles what it draws inline. No script runs that is not one of our files.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; \
    style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

/// A link that signs the owner in.
pub(crate) fn sign_in_link(shared: &Shared) -> String {
    format!("{}/sign-in?key={}", shared.portal_origin, sign(shared, LINK))
}

#[derive(Deserialize)]
pub(super) struct Link {
    #[serde(default)]
    key: String,
}

/// Trades the link for a cookie, and takes it out of the address bar.
pub(super) async fn sign_in(State(shared): App, Query(link): Query<Link>) -> Result<Response> {
    if !is_signed(&shared, LINK, &link.key) {
        let message = "This link is incomplete or out of date. `autobus portal` prints a new one.";
        return Err(Error::new(StatusCode::UNAUTHORIZED, message));
    }
    let expiry = Timestamp::now().as_second() + SESSION_SECS;
    let session = format!("{expiry}.{}", sign(&shared, &session_text(expiry)));
    Ok(home_with_cookie(&shared, &session, SESSION_SECS))
}

pub(super) async fn sign_out(State(shared): App) -> Response {
    home_with_cookie(&shared, "", 0)
}

/// Lets through only a browser that has signed in.
pub(super) async fn require(State(shared): App, request: Request, next: Next) -> Result<Response> {
    if !has_session(&shared, request.headers()) {
        let message = "To sign in, open the link that `autobus serve` or `autobus portal` prints.";
        return Err(Error::new(StatusCode::UNAUTHORIZED, message));
    }
    Ok(next.run(request).await)
}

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

fn admit(own_origin: &str, request: &Request) -> Result<()> {
    let text = |name| request.headers().get(name)?.to_str().ok();
    let host = text(header::HOST).or(request.uri().authority().map(Authority::as_str));
    let Some(host) = host.filter(|host| is_own_host(own_origin, host)) else {
        let message = "The portal does not answer to this name. `serve --host` gives it one.";
        return Err(Error::new(StatusCode::MISDIRECTED_REQUEST, message));
    };
    // SameSite is not enough: to a browser, every port of localhost is the same site.
    let sender = text(header::ORIGIN).and_then(|origin| origin.split_once("://"));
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

fn has_session(shared: &Shared, headers: &HeaderMap) -> bool {
    let (name, now) = (cookie_name(shared), Timestamp::now().as_second());
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(|line| line.split(';'))
        .filter_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('=')?.split_once('.'))
        .filter_map(|(expiry, signature)| Some((expiry.parse::<i64>().ok()?, signature)))
        .any(|(expiry, signature)| {
            expiry > now && is_signed(shared, &session_text(expiry), signature)
        })
}

fn home_with_cookie(shared: &Shared, value: &str, life_secs: i64) -> Response {
    let secure = if shared.portal_origin.starts_with("https:") { "; Secure" } else { "" };
    let name = cookie_name(shared);
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={life_secs}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

/// Two installations on one machine must not sign each other out.
fn cookie_name(shared: &Shared) -> String {
    format!("autobus-{:.8}", shared.control.tenant_id())
}

fn session_text(expiry: i64) -> String {
    format!("portal session until {expiry}")
}

fn key(shared: &Shared) -> hmac::Key {
    let secret = shared.access.credentials(Role::Owner).client_secret;
    hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())
}

fn sign(shared: &Shared, text: &str) -> String {
    BASE64.encode(hmac::sign(&key(shared), text.as_bytes()))
}

fn is_signed(shared: &Shared, text: &str, signature: &str) -> bool {
    let signature = BASE64.decode(signature).unwrap_or_default();
    hmac::verify(&key(shared), text.as_bytes(), &signature).is_ok()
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
