//! What a host and its process say to each other: one JSON document a line.

use serde::{Deserialize, Serialize};

use crate::{Config, Report};

/// Sent on the process's standard input. The first is always `Configure`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Command {
    Configure(Config),
    DeleteQueue { id: String },
}

/// Sent on the process's standard output.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// The outcome of the oldest unanswered command: the port being served, or why it failed.
    Answer(Result<u16, String>),
    Report(Report),
}
