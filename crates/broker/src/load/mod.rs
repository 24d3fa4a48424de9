//! A client that puts real load on a queue: it sends, receives and completes, all pipelined.
//!
//! It does far less for each message than the namespace does, so that one core of it can
//! saturate a namespace of any size.

pub(crate) mod client;
mod dial;
mod endpoint;
mod run;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;

pub use dial::{Dial, Tally};
use endpoint::Endpoint;
use run::Run;

/// Azure's largest message.
const MAX_MESSAGE_BYTES: usize = 100 << 20;

/// The load to make.
#[derive(Clone, PartialEq, Eq)]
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
    /// Messages that came back and were completed. It differs from `sent` only if they expire,
    /// or if another receiver or another run shares the queue.
    pub received: u64,
    /// Messages received for each second of the run.
    pub per_second: f64,
}

/// Why a run failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The connection string lacks this part.
    #[error("the connection string has no valid {0}")]
    ConnectionString(&'static str),
    /// The messages would be larger than any queue takes.
    #[error("a message is 100 MiB at most")]
    MessageTooLarge,
    /// The connection could not be made, broke or went silent.
    #[error("the connection to the namespace failed")]
    Connection(#[from] io::Error),
    /// The namespace gave this reason for refusing the key, a link or a message.
    #[error("the namespace refused: {0}")]
    Refused(String),
    /// The queue is in real use.
    #[error(
        "the queue holds messages that are not test load, and they were left alone; use an empty queue"
    )]
    ForeignMessages,
}

/// Sends and receives at once for the plan's duration, then receives what is left.
///
/// Only messages that some run of this sent are ever completed. On a queue with sessions it keeps
/// to a session of its own.
pub async fn run(plan: Plan) -> Result<Outcome, Error> {
    connect_and_run(plan, None).await
}

/// As [`run`], at the rate that `dial` is set to and not the plan's.
pub async fn follow(plan: Plan, dial: Arc<Dial>) -> Result<Outcome, Error> {
    connect_and_run(plan, Some(&dial)).await
}

async fn connect_and_run(plan: Plan, dial: Option<&Dial>) -> Result<Outcome, Error> {
    if plan.message_bytes > MAX_MESSAGE_BYTES {
        return Err(Error::MessageTooLarge);
    }
    let endpoint = Endpoint::parse(&plan.connection_string)?;
    let stream = TcpStream::connect((endpoint.host, endpoint.port)).await?;
    stream.set_nodelay(true)?;
    let run = Run::new(&plan, dial, &endpoint);
    if endpoint.plain {
        run.over(stream).await
    } else {
        run.over(endpoint.secure(stream).await?).await
    }
}
