//! Every way in which the namespace says no to a client.

use std::io;

use crate::amqp::{Descriptor, Item, Malformed};
use crate::{Metric, RuleRefusal};

/// Why a request, a link or a connection was refused. The text is what the client's user reads.
/// Where Microsoft's own tests look for one of Azure's sentences, as applications do, it is that one.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    /// The JavaScript SDK recognises this error by its wording.
    #[error("The messaging entity '{0}' could not be found.")]
    NotFound(String),
    #[error("Unauthorized: {0}.")]
    Unauthorized(&'static str),
    #[error("Unauthorized access. '{0}' claim(s) are required to perform this operation.")]
    LacksRight(&'static str),
    #[error("ExpiredToken: The token is expired. Expiration time: {0}, in Unix time.")]
    TokenExpired(i64),
    #[error("The entity is disabled for this operation.")]
    Disabled,
    #[error("The entity has reached its maximum size of {0} bytes.")]
    QueueFull(u64),
    #[error("The namespace's disk is full or failing: {0}.")]
    Disk(#[from] io::Error),
    #[error("The namespace's disk is full, but for a reserve. Receive messages, or make room.")]
    DiskReserve,
    #[error("The message is larger than the entity's limit of {0} bytes.")]
    TooLarge(u64),
    #[error("The namespace is short of memory. Try again later, or add messaging units.")]
    Busy,
    #[error("The message is too large for the namespace's memory. Add messaging units.")]
    TooFewUnits,
    #[error(
        "The lock supplied is invalid. Either the lock expired, or the message has already been \
         removed from the queue."
    )]
    LockLost,
    #[error("The session's lock has expired, or is held by another receiver.")]
    SessionLockLost,
    #[error("The session is locked by another receiver.")]
    SessionLocked,
    #[error(
        "It is not possible for an entity that requires sessions to create a non-sessionful \
         message receiver."
    )]
    NeedsSessionReceiver,
    #[error("No session became available in time.")]
    NoSession,
    #[error("No deferred or scheduled message has the sequence number {0}.")]
    MessageNotFound(u64),
    #[error("The transaction is not open on this connection. One lasts 2 minutes at most.")]
    NoTransaction,
    #[error("The transaction was rolled back. {0}")]
    RolledBack(Box<Self>),
    #[error(transparent)]
    Rule(#[from] RuleRefusal),
    #[error("Not allowed: {0}.")]
    NotAllowed(&'static str),
    #[error("Invalid argument: {0}.")]
    Argument(&'static str),
    #[error("A local namespace does not support {0}.")]
    Unsupported(String),
    #[error("The data is not valid AMQP, is nested too deeply, or is in too large a frame.")]
    Malformed,
    #[error("Protocol error: {0}.")]
    Protocol(&'static str),
    #[error("Limit exceeded: {0}.")]
    Limit(&'static str),
    #[error("The connection was closed because {0}.")]
    Forced(&'static str),
}

impl Refusal {
    /// The error condition, by which an SDK picks its exception and decides whether to retry.
    pub(crate) fn condition(&self) -> &'static str {
        self.codes().0
    }

    /// The HTTP status that stands for it in the reply to a request.
    pub(crate) fn status(&self) -> i32 {
        self.codes().1
    }

    fn codes(&self) -> (&'static str, i32) {
        match self {
            Self::NotFound(_) | Self::Rule(RuleRefusal::NotFound(_)) => ("amqp:not-found", 404),
            Self::Unauthorized(_) | Self::LacksRight(_) | Self::TokenExpired(_) => {
                ("amqp:unauthorized-access", 401)
            }
            Self::Disabled => ("com.microsoft:entity-disabled", 403),
            Self::QueueFull(_)
            | Self::Disk(_)
            | Self::DiskReserve
            | Self::TooFewUnits
            | Self::Limit(_) => ("amqp:resource-limit-exceeded", 403),
            Self::TooLarge(_) => ("amqp:link:message-size-exceeded", 403),
            Self::Busy | Self::Rule(RuleRefusal::Unavailable) => ("com.microsoft:server-busy", 503),
            Self::LockLost => ("com.microsoft:message-lock-lost", 410),
            Self::SessionLockLost => ("com.microsoft:session-lock-lost", 410),
            Self::SessionLocked => ("com.microsoft:session-cannot-be-locked", 409),
            Self::NoSession => ("com.microsoft:timeout", 408),
            Self::MessageNotFound(_) => ("com.microsoft:message-not-found", 404),
            Self::NoTransaction => ("amqp:transaction:unknown-id", 400),
            Self::RolledBack(_) => ("amqp:transaction:rollback", 409),
            Self::NotAllowed(_) | Self::Protocol(_) | Self::NeedsSessionReceiver => {
                ("amqp:not-allowed", 400)
            }
            Self::Rule(RuleRefusal::Exists(_)) => ("com.microsoft:entity-already-exists", 409),
            Self::Argument(_) | Self::Rule(RuleRefusal::Invalid(_)) => {
                ("com.microsoft:argument-error", 400)
            }
            Self::Unsupported(_) => ("amqp:not-implemented", 501),
            Self::Malformed => ("amqp:decode-error", 400),
            Self::Forced(_) => ("amqp:connection:forced", 503),
        }
    }

    /// The metric that counts it.
    pub(crate) fn metric(&self) -> Metric {
        match self {
            Self::Busy => Metric::ThrottledRequests,
            Self::Disk(_) | Self::DiskReserve => Metric::ServerErrors,
            Self::RolledBack(cause) => cause.metric(),
            _ => Metric::UserErrors,
        }
    }

    /// An encoded AMQP error.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let description = self.to_string();
        let fields = [Item::Symbol(self.condition()), Item::Str(&description)];
        Item::Composite(Descriptor::Error, &fields).to_vec()
    }
}

impl From<Malformed> for Refusal {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}
