//! A client that puts real load on a queue.

use std::time::Duration;

/// The load to make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The namespace's connection string.
    pub connection_string: String,
    /// The queue to send to and receive from.
    pub queue: String,
    /// Messages a second, or `None` for as many as the namespace takes.
    pub rate: Option<u32>,
    /// How long to send for.
    pub duration: Duration,
    /// The size of each message's body.
    pub message_bytes: usize,
}

/// What a run did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// Messages that the namespace acknowledged.
    pub sent: u64,
    /// Messages that came back and were completed.
    pub received: u64,
    /// Messages received for each second of the run.
    pub per_second: f64,
}

/// Why a run failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The namespace refused something.
    #[error("{0}")]
    Refused(String),
}

/// Sends and receives at once for the plan's duration, then receives what is left.
pub async fn run(_plan: Plan) -> Result<Outcome, Error> {
    Err(Error::Refused("the load client is not built yet".into()))
}
