//! Errors, in the shape that the SDKs read.

use autobus_control::ErrorKind;
use axum::Extension;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::ext::ReasonPhrase;

use super::xml::Element;

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that was turned down.
#[derive(Debug)]
pub(super) struct Error {
    status: StatusCode,
    detail: String,
    /// What follows the number in the status line, if it is not the usual phrase.
    reason: Option<Extension<ReasonPhrase>>,
}

impl Error {
    pub(super) fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string(), reason: None }
    }

    pub(super) fn with_reason(self, reason: String) -> Self {
        Self { reason: reason.try_into().ok().map(Extension), ..self }
    }

    pub(super) fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(super) fn not_found(path: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no entity `{path}`"))
    }
}

impl From<autobus_control::Error> for Error {
    fn from(error: autobus_control::Error) -> Self {
        let status = match error.kind {
            // The SDKs take every conflict for an entity that exists already.
            ErrorKind::Conflict if error.code == "QuotaExceeded" => StatusCode::FORBIDDEN,
            ErrorKind::Conflict | ErrorKind::Stale => StatusCode::CONFLICT,
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::warn!("{}", self.detail);
        }
        let fields =
            [Element::leaf("Code", self.status.as_u16()), Element::leaf("Detail", self.detail)];
        let kind = [(header::CONTENT_TYPE, "application/xml; charset=utf-8")];
        (self.status, self.reason, kind, Element::new("Error").with(fields).to_bytes())
            .into_response()
    }
}
