//! What a client needs before it has a token: the cloud's description, and the token endpoint.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::error::Result;
use super::request::{self, Address};
use crate::Shared;
use crate::access::{Credentials, Denied};

/// How long a token holds, unless its client asks for less.
const TOKEN_LIFE_SECS: i64 = 3600;
const MAX_FORM_BYTES: usize = 16 << 10;

/// `az` uses the paths under `/adfs`, the SDKs those under a tenant, and Terraform a mixture.
pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/metadata/endpoints", get(cloud))
        .route("/{tenant}/.well-known/openid-configuration", get(discovery))
        .route("/{tenant}/v2.0/.well-known/openid-configuration", get(discovery))
        .route("/{tenant}/oauth2/token", post(token))
        .route("/{tenant}/oauth2/v2.0/token", post(token))
        .route("/adfs/{tenant}/oauth2/v2.0/token", post(token))
}

async fn cloud(address: Address) -> Json<Value> {
    let origin = address.origin();
    Json(json!({
        "name": "autobus",
        "resourceManager": origin,
        // Terraform demands these three, though nothing that is hosted here uses them.
        "microsoftGraphResourceId": origin,
        "suffixes": {"storage": "localhost", "keyVaultDns": "localhost"},
        "authentication": {
            // An authority that ends in `/adfs` keeps MSAL from asking Microsoft about it.
            "loginEndpoint": format!("{origin}/adfs"),
            "audiences": [origin],
            "tenant": "common",
            "identityProvider": "AAD",
        },
    }))
}

async fn discovery(State(shared): State<Arc<Shared>>, address: Address) -> Json<Value> {
    let authority = format!("{}/{}", address.origin(), shared.control.tenant_id());
    Json(json!({
        "issuer": format!("{authority}/v2.0"),
        "token_endpoint": format!("{authority}/oauth2/v2.0/token"),
        // Required by MSAL, and never called for client credentials.
        "authorization_endpoint": format!("{authority}/oauth2/v2.0/authorize"),
        "grant_types_supported": ["client_credentials"],
    }))
}

/// The client credentials grant of RFC 6749, whose errors have a shape of their own.
async fn token(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let form = request::text(body, MAX_FORM_BYTES).await?;
    let field = |name| request::field(&form, name).unwrap_or_default();
    let refuse = |status: StatusCode, error, description| {
        (status, Json(json!({"error": error, "error_description": description})))
    };
    if field("grant_type") != "client_credentials" {
        let description = "only client_credentials is granted; sign in as a service principal";
        return Ok(
            refuse(StatusCode::BAD_REQUEST, "unsupported_grant_type", description).into_response()
        );
    }
    let offered = basic(&headers).unwrap_or_else(|| Credentials {
        client_id: field("client_id"),
        client_secret: field("client_secret"),
    });
    Ok(match shared.access.sign_in(peer.ip(), &offered) {
        Ok(role) => {
            let life =
                field("expires_in").parse().unwrap_or(TOKEN_LIFE_SECS).clamp(0, TOKEN_LIFE_SECS);
            let token = shared.access.issue(role, SignedDuration::from_secs(life));
            Json(json!({"token_type": "Bearer", "expires_in": life, "access_token": token}))
                .into_response()
        }
        Err(Denied::Wrong) => refuse(
            StatusCode::UNAUTHORIZED,
            "invalid_client",
            "the client id or the secret is wrong",
        )
        .into_response(),
        Err(Denied::Throttled(wait)) => {
            let refusal = refuse(
                StatusCode::TOO_MANY_REQUESTS,
                "temporarily_unavailable",
                "too many failed sign-ins",
            );
            ([(header::RETRY_AFTER, wait.as_secs() + 1)], refusal).into_response()
        }
    })
}

/// Credentials in an `Authorization` header, which is how Prometheus offers them first.
fn basic(headers: &HeaderMap) -> Option<Credentials> {
    let pair =
        String::from_utf8(BASE64_STANDARD.decode(super::authorization(headers, "Basic")?).ok()?)
            .ok()?;
    let (id, secret) = pair.split_once(':')?;
    Some(Credentials { client_id: id.to_owned(), client_secret: secret.to_owned() })
}
