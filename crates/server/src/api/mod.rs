//! The HTTPS API: Azure Resource Manager's routes, and a few of our own under `/autobus`.

mod arm;
mod author;
mod error;
mod own;
mod request;
mod sessions;
mod sign_in;
pub mod wire;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use self::error::{Error, Result};
use crate::Shared;
use crate::access::{Caller, Purpose, Rejected, Role};

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    // The guard also covers the fallback, so a route is closed unless it is listed as open.
    let guarded = Router::new()
        .route("/metrics", get(telemetry))
        .nest("/autobus/v1", own::router())
        .merge(sessions::guarded())
        .method_not_allowed_fallback(async || Error::no_method())
        .fallback(arm::answer)
        .layer(middleware::from_fn_with_state(shared.clone(), guard));
    let open = sign_in::router()
        .merge(sessions::open())
        .route("/healthz", get(async || status("ok")))
        .route("/readyz", get(ready));
    open.merge(guarded).layer(middleware::from_fn(finish)).with_state(shared)
}

/// `/metrics` alone and with no guard, for a scraper that cannot be given this server's secrets.
pub(crate) fn metrics_router(shared: Arc<Shared>) -> Router {
    Router::new().route("/metrics", get(telemetry)).with_state(shared)
}

/// Lets through only a valid token whose role is enough. Handlers can then take the [`Caller`].
async fn guard(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let caller = identify(&shared, request.headers()).await?;
    let route = request.extensions().get().map_or("", MatchedPath::as_str);
    let needed = least_role(request.method(), route);
    if caller.role < needed {
        return Err(Error::new(
            StatusCode::FORBIDDEN,
            "AuthorizationFailed",
            caller.refusal(needed),
        ));
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn identify(shared: &Shared, headers: &HeaderMap) -> Result<Caller> {
    let unauthorized = |code, message: &str| Error::new(StatusCode::UNAUTHORIZED, code, message);
    let token = authorization(headers, "Bearer").ok_or_else(|| {
        unauthorized("AuthenticationFailed", "the `Authorization: Bearer` header is missing")
    })?;
    // A shared identity's token is a JWT, and a person's is the secret of a session.
    if !token.contains('.') {
        let message = "the access token is not known here, or its session has ended";
        let caller = shared.access.redeem(Purpose::Token, token).await?;
        return caller.ok_or_else(|| unauthorized("InvalidAuthenticationToken", message));
    }
    let role = shared.access.verify(token).map_err(|rejected| match rejected {
        Rejected::Invalid => unauthorized("InvalidAuthenticationToken", &rejected.to_string()),
        Rejected::Expired => unauthorized("ExpiredAuthenticationToken", &rejected.to_string()),
    })?;
    Ok(shared.access.shared(role))
}

/// Whatever is not reading takes an owner, unless it is listed here.
fn least_role(method: &Method, route: &str) -> Role {
    let order = route.strip_prefix("/autobus/v1/namespaces/{name}/");
    match (method, route, order) {
        (&Method::GET | &Method::HEAD, ..) => Role::Reader,
        (_, sessions::SESSION | sessions::LINKS, _) => Role::Reader,
        (.., Some("scale" | "pause" | "pin")) => Role::Operator,
        _ => Role::Owner,
    }
}

/// What follows `scheme` in the `Authorization` header.
fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

/// Gives each reply an id, keeps it out of caches, and logs it without its query or body.
async fn finish(request: Request, next: Next) -> Response {
    let (started, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let mut response = next.run(request).await;
    let id = uuid::Uuid::new_v4().to_string();
    let status = response.status().as_u16();
    tracing::debug!(%method, path = uri.path(), status, elapsed = ?started.elapsed(), id, "request");
    let headers = response.headers_mut();
    headers.insert("x-ms-request-id", HeaderValue::try_from(id).expect("a UUID is ASCII"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Anyone may ask, so it names the kinds of trouble and no namespace.
async fn ready(State(shared): State<Arc<Shared>>) -> (StatusCode, Json<Value>) {
    let troubles = match shared.control.readiness().await {
        _ if !shared.is_announced() => vec!["starting"],
        Ok(kinds) if kinds.is_empty() => return (StatusCode::OK, status("ready")),
        Ok(kinds) => kinds.into_iter().map(|kind| kind.name()).collect(),
        Err(_) => vec!["database"],
    };
    (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "not ready", "troubles": troubles})))
}

fn status(word: &str) -> Json<Value> {
    Json(json!({"status": word}))
}

async fn telemetry(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    ([(header::CONTENT_TYPE, kind)], shared.control.telemetry())
}
