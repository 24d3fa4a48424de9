//! The ways in which a target lets us down, and how long each is worth waiting for.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

/// A read of, or a write to, a target that did not work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}. {}", detail.trim_end_matches('.'), kind.advice())]
pub struct Failure {
    /// What sort of trouble it is.
    pub kind: FailureKind,
    /// What happened, in the target's own words where it had any.
    pub detail: String,
    /// How long the target asked us to stay away.
    #[serde(skip)]
    pub retry_after: Option<SignedDuration>,
    /// Azure's error reply, if there was one.
    #[serde(skip)]
    pub reply: Option<Box<ErrorReply>>,
}

/// The parts of an error reply that are meant for programs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorReply {
    /// The HTTP status.
    pub status: u16,
    /// Azure's code, such as `ScopeLocked`. It may be empty.
    pub code: String,
}

/// The kinds of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// Another operation is running on the namespace.
    Busy,
    /// ARM's request limit was reached.
    RateLimited,
    /// The namespace itself is throttled.
    Throttled,
    /// The region has no messaging units to give.
    NoCapacity,
    /// The namespace is the read-only secondary of a Geo-DR pair.
    Secondary,
    /// A management lock forbids writes.
    Locked,
    /// The identity lacks a right.
    Forbidden,
    /// An autoscale setting could be hidden from the identity, so another scaler may be at work.
    RivalUnseen,
    /// No token could be had, or a fresh one was refused.
    SignIn,
    /// The resource does not exist.
    Gone,
    /// The request was refused as wrong.
    Rejected,
    /// A resize was accepted and came to nothing.
    Ineffective,
    /// A server error, a time-out or a lost reply. A write may have happened all the same.
    Transient,
}

impl Failure {
    /// A failure that names no time to stay away.
    pub fn new(kind: FailureKind, detail: impl ToString) -> Self {
        Self { kind, detail: detail.to_string(), retry_after: None, reply: None }
    }

    /// A failure that carries the whole chain of an error's causes.
    pub fn caused_by(kind: FailureKind, doing: &str, error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let causes: Vec<_> = causes.map(ToString::to_string).collect();
        Self::new(kind, format!("{doing}: {}", causes.join(": ")))
    }

    /// The same failure, with what was being attempted before its detail.
    pub fn during(self, doing: &str) -> Self {
        Self { detail: format!("{doing}: {}", self.detail), ..self }
    }

    /// The same failure, on a later page: a list that breaks off must not pass for one that does
    /// not exist.
    pub(crate) fn in_mid_list(self) -> Self {
        if self.kind.is_absence() { Self { kind: FailureKind::Transient, ..self } } else { self }
    }

    pub(crate) fn has_status(&self, status: u16) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.status == status)
    }

    /// The message for a command. That is not tried again by itself, so most of the advice does
    /// not fit it.
    pub fn for_command(&self) -> String {
        let detail = self.detail.trim_end_matches('.');
        match self.kind {
            FailureKind::SignIn | FailureKind::RivalUnseen => self.to_string(),
            kind if kind.passes() => format!("{detail}. Try again shortly."),
            _ => detail.to_owned(),
        }
    }

    /// How long to wait after `streak` failures in a row, this one included.
    ///
    /// `jitter`, from 0 to 1, keeps targets that failed together from coming back together.
    pub fn backoff(&self, streak: u32, jitter: f64) -> SignedDuration {
        if let Some(asked) = self.retry_after {
            return asked;
        }
        let (first_secs, longest_secs) = match self.kind {
            FailureKind::Transient => (2, 120),
            FailureKind::Busy | FailureKind::RateLimited | FailureKind::SignIn => (5, 120),
            FailureKind::Throttled => (15, 300),
            // Units come free as other tenants scale in, and people are waiting for them.
            FailureKind::NoCapacity => (30, 180),
            // A role that was just given takes some minutes to arrive.
            FailureKind::RivalUnseen => (60, 300),
            FailureKind::Ineffective => (180, 900),
            // Asking again cannot help until a person has acted, and nobody tells us when they
            // have. A rare probe keeps the namespace from staying at the wrong size for ever.
            FailureKind::Secondary
            | FailureKind::Locked
            | FailureKind::Forbidden
            | FailureKind::Gone
            | FailureKind::Rejected => (900, 900),
        };
        let seconds = (first_secs << streak.saturating_sub(1).min(10)).min(longest_secs);
        SignedDuration::from_secs(seconds).mul_f64(1.0 + jitter / 4.0)
    }
}

impl FailureKind {
    /// Whether it tends to pass by itself, so that one occurrence should wake nobody.
    pub fn passes(self) -> bool {
        matches!(self, Self::Busy | Self::RateLimited | Self::Throttled | Self::Transient)
    }

    /// Whether it can mean that the thing asked for is not there.
    pub fn is_absence(self) -> bool {
        matches!(self, Self::Gone | Self::Rejected)
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Busy => "Another operation is running; autobus will decide afresh when it ends.",
            Self::RateLimited => "Azure is limiting requests; autobus will wait as long as asked.",
            Self::Throttled => "The namespace is throttled; autobus will back off and try again.",
            Self::NoCapacity => {
                "The region has no messaging units to spare; autobus will keep trying. \
                 If it lasts, open a support request."
            }
            Self::Secondary => {
                "This is the read-only secondary of a Geo-DR pair; attach the primary instead."
            }
            Self::Locked => {
                "Remove the read-only lock (`az lock list`). autobus tries again every 15 minutes."
            }
            Self::Forbidden => {
                "Give autobus's identity the right that is missing (a resize needs \
                 Microsoft.ServiceBus/namespaces/write). autobus tries again every 15 minutes."
            }
            Self::RivalUnseen => {
                "Give autobus's identity Microsoft.Insights/autoscalesettings/read on the \
                 subscription, or keep a disabled setting for the namespace where it can read it."
            }
            Self::SignIn => {
                "Run `az login`, or check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."
            }
            Self::Gone => "Check the id; if the namespace was deleted, detach it.",
            Self::Rejected => "Put that right. autobus tries again every 15 minutes.",
            Self::Ineffective => {
                "Look at the namespace's activity log; autobus will try again in some minutes."
            }
            Self::Transient => "autobus will try again.",
        }
    }
}
