//! The routes by which a command signs in and out, and asks for a link to the portal.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::authorization;
use super::error::{Error, Result};
use super::request::Payload;
use super::wire::{Code, Login, Standing, WaysIn};
use crate::access::{Caller, Purpose};
use crate::{Shared, portal};

type App = State<Arc<Shared>>;

pub(super) const SESSION: &str = "/autobus/v1/session";
pub(super) const LINKS: &str = "/autobus/v1/links";

/// What needs no token.
pub(super) fn open() -> Router<Arc<Shared>> {
    Router::new().route("/autobus/v1/sign-in", get(ways_in).post(sign_in))
}

pub(super) fn guarded() -> Router<Arc<Shared>> {
    Router::new().route(SESSION, get(standing).delete(sign_out)).route(LINKS, post(link))
}

async fn ways_in(State(shared): App) -> Json<WaysIn> {
    let page = format!("{}{}", shared.portal_origin, portal::COMMAND_LINE);
    Json(WaysIn {
        tenant_id: shared.control.tenant_id().to_owned(),
        code_url: shared.access.provider().map(|_| page),
    })
}

async fn sign_in(State(shared): App, Payload(Code { code }): Payload<Code>) -> Result<Json<Login>> {
    let Some(caller) = shared.access.redeem(Purpose::Code, &code).await? else {
        let message = "the code is wrong, used or more than 10 minutes old; reload its page";
        return Err(Error::new(StatusCode::UNAUTHORIZED, "AuthenticationFailed", message));
    };
    let token = shared.access.grant(Purpose::Token, &caller).await?;
    tracing::info!(name = ?caller.name, role = caller.role.name(), "signed in to the command line");
    Ok(Json(Login { token: token.secret, expires: token.expires }))
}

async fn standing(State(shared): App, caller: Caller) -> Json<Standing> {
    Json(Standing {
        name: caller.name,
        role: caller.role,
        tenant_id: shared.control.tenant_id().to_owned(),
        subscription_id: shared.control.subscription_id().to_owned(),
    })
}

async fn sign_out(State(shared): App, headers: HeaderMap) -> Result<Json<Value>> {
    let token = authorization(&headers, "Bearer").unwrap_or_default();
    shared.access.revoke(Purpose::Token, token).await?;
    Ok(Json(json!({})))
}

async fn link(State(shared): App, caller: Caller) -> Result<Json<Value>> {
    Ok(Json(json!({"portalUrl": portal::sign_in_link(&shared, &caller).await?})))
}
