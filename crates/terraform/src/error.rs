//! Why Terraform could not be read.

use autobus_arm::json::Span;

/// A file that is not HCL, a value that its variable does not take, or a limit that was passed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}, column {}: {message}", span.line, span.column)]
pub struct Error {
    /// Where, in the [file](crate::Library::file) that the span names.
    pub span: Span,
    /// The cause. It never quotes a variable's value.
    pub message: String,
}

impl Error {
    pub(crate) fn at(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }
}
