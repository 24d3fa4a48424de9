//! Why an operation was turned down, in the terms that ARM uses.

use autobus_azure::{Failure, FailureKind, SetupError};

/// The result of an operation of the controller.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An operation that did not happen. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What a caller can do about it.
    pub kind: ErrorKind,
    /// Azure's code for it, such as `ResourceNotFound`.
    pub code: &'static str,
    /// A sentence for a person.
    pub message: String,
    /// The path of the member at fault, such as `sku.capacity`.
    pub target: Option<String>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is wrong in itself.
    Invalid,
    /// What it names does not exist.
    NotFound,
    /// It clashes with what is there.
    Conflict,
    /// Someone else changed the resource after the caller read it.
    Stale,
    /// The database, a local namespace or Azure failed; the same request may work later.
    Unavailable,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, code: &'static str, message: impl ToString) -> Self {
        Self { kind, code, message: message.to_string(), target: None }
    }

    /// Names the member at fault.
    pub(crate) fn at(self, path: impl Into<String>) -> Self {
        Self { target: Some(path.into()), ..self }
    }

    pub(crate) fn invalid(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, code, message)
    }

    pub(crate) fn not_found(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::NotFound, code, message)
    }

    pub(crate) fn no_namespace(name: &str) -> Self {
        Self::not_found("ResourceNotFound", format!("there is no namespace `{name}`"))
    }

    pub(crate) fn conflict(code: &'static str, message: impl ToString) -> Self {
        Self::new(ErrorKind::Conflict, code, message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::new(ErrorKind::Unavailable, "ServiceUnavailable", message)
    }
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        Self::invalid("BadRequest", error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let message = failure.for_command();
        match failure.kind {
            FailureKind::Gone => Self::not_found("ResourceNotFound", message),
            FailureKind::Rejected => Self::conflict("RefusedByAzure", message),
            _ => Self::unavailable(message),
        }
    }
}
