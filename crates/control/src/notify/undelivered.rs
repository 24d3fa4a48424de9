//! How an attempt to notify can fail.

/// Why an attempt failed. The text never holds a webhook's path or query.
#[derive(Debug, PartialEq)]
pub(super) enum Undelivered {
    /// Another attempt may work.
    ForNow(String),
    /// No attempt will.
    ForGood(String),
}
