//! Errors, in ARM's shape.

use autobus_control::ErrorKind;
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::wire::{ErrorDetail, ErrorReply};

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that was turned down.
#[derive(Debug)]
pub(super) struct Error {
    status: StatusCode,
    detail: ErrorDetail,
}

impl Error {
    pub(super) fn new(status: StatusCode, code: &str, message: impl ToString) -> Self {
        let detail =
            ErrorDetail { code: code.to_owned(), message: message.to_string(), target: None };
        Self { status, detail }
    }

    pub(super) fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequest", message)
    }

    pub(super) fn content(problem: impl std::fmt::Display) -> Self {
        let message = format!("the request's body is unreadable: {problem}");
        Self::new(StatusCode::BAD_REQUEST, "InvalidRequestContent", message)
    }

    pub(super) fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", "there is nothing at this path")
    }

    pub(super) fn no_method() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "MethodNotAllowed",
            "this path does not take this method",
        )
    }
}

impl From<autobus_control::Error> for Error {
    fn from(error: autobus_control::Error) -> Self {
        let status = match error.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Stale => StatusCode::PRECONDITION_FAILED,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        let autobus_control::Error { code, message, target, .. } = error;
        Self { status, detail: ErrorDetail { code: code.to_owned(), message, target } }
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Control(error) => error.into(),
            error => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalServerError", error),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::warn!(code = self.detail.code, "{}", self.detail.message);
        }
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(ErrorReply { error: self.detail })).into_response()
    }
}
