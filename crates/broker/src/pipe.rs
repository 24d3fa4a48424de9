//! What a host and its process say to each other: one JSON document a line.

use serde::{Deserialize, Serialize};

use crate::{Config, Counts, PeekedMessage, Report, RuleRefusal, RuleRequest, Ticket};

/// Sent on the process's standard input. The first is always `Configure`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Command {
    Configure(Box<Config>),
    Delete { ids: Vec<String> },
    Acknowledge { damage: u64 },
    AnswerRule { ticket: Ticket, outcome: Result<(), RuleRefusal> },
    Count { paths: Vec<String> },
    Peek { address: String, from: u64, count: usize },
}

/// Sent on the process's standard output.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// The outcome of the oldest unanswered command.
    Answer(Result<Answer, Failure>),
    Report(Report),
    RuleRequest(Box<RuleRequest>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Answer {
    /// A change is in force, and this port is being served.
    Done {
        port: u16,
    },
    Counts(Vec<Option<Counts>>),
    Messages(Vec<PeekedMessage>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The reason is for the user.
    Refused(String),
    StoreMissing,
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}
