//! Who is behind a request, for the record of each change.

use std::sync::Arc;

use autobus_control::{Author, Control, Door};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};

use super::request::field;
use crate::Shared;
use crate::access::Caller;

/// The controller, with the request's caller and its `reason` as the author of each change.
pub(super) struct Authored(pub(super) Control);

impl FromRequestParts<Arc<Shared>> for Authored {
    type Rejection = StatusCode;

    async fn from_request_parts(
        parts: &mut Parts,
        shared: &Arc<Shared>,
    ) -> Result<Self, StatusCode> {
        let who = Caller::from_request_parts(parts, shared).await?.name;
        let agent = parts.headers.get(header::USER_AGENT).map(|agent| agent.as_bytes());
        let is_command = agent.is_some_and(|agent| agent.starts_with(b"autobus/"));
        let door = if is_command { Door::CommandLine } else { Door::Api };
        let reason = field(parts.uri.query().unwrap_or_default(), "reason");
        Ok(Self(shared.control.by(Author { who, door, reason })))
    }
}
