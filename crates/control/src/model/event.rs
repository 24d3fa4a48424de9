//! Run history. Commands, the activity log, notifications and the portal all render these records.

use autobus_arm::ResourceId;
use autobus_azure::{Failure, switch_off_command};
use autobus_engine::{Record, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::author::Author;
use super::difference::Difference;
use super::trouble::{Trouble, TroubleKind};

/// One entry in a namespace's run history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Rises from one event of a namespace to the next, and is close to `time` in microseconds.
    pub id: i64,
    /// When it happened.
    pub time: Timestamp,
    /// What happened.
    pub what: Happening,
    /// Who was told, and how that went.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deliveries: Vec<Delivery>,
    /// Who did it, if it was an edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Author>,
    /// The old and new values of an edit. No secret is among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
}

impl Event {
    pub(crate) fn new(id: i64, time: Timestamp, what: Happening) -> Self {
        Self { id, time, what, deliveries: Vec::new(), by: None, differences: Vec::new() }
    }

    /// Writes it to the log, once it is stored.
    pub(crate) fn log(&self, namespace: &str) {
        let (reason, by) = (self.what.reason(), self.by.as_ref().map(ToString::to_string));
        let changed =
            self.differences.iter().map(ToString::to_string).reduce(|a, b| format!("{a}; {b}"));
        match self.what {
            Happening::Held(_) => tracing::debug!(namespace, "{reason}"),
            Happening::Failed(..)
            | Happening::MetricsMissing(_)
            | Happening::Yielded(_)
            | Happening::Alerted(_) => {
                tracing::warn!(namespace, by, "{reason}");
            }
            _ => tracing::info!(namespace, by, changed, "{reason}"),
        }
    }
}

/// The kinds of [`Event`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Happening {
    /// A new size took effect.
    Changed(Change),
    /// A resize was accepted and is under way. One that ends at once has only `Changed`.
    Started(Change),
    /// There is a new reason for holding still.
    Held(Box<Record>),
    /// A change that would have been made, had the target not been only watched.
    Watched(Box<Record>),
    /// The namespace could not be read, or could not be resized to the units given.
    Failed(Failure, Option<Units>),
    /// What had failed works again.
    Recovered,
    /// A resize that failed is no longer wanted.
    Lapsed,
    /// A rule has no data, for the cause given if one is known.
    MetricsMissing(Option<Failure>),
    /// Every rule has data again.
    MetricsBack,
    /// This setting of Azure's own was switched on, so autobus went back to watching.
    Yielded(ResourceId),
    /// Trouble of any other kind began.
    Alerted(Trouble),
    /// Such trouble ended, as its text says.
    Cleared(Trouble),
    /// Anything else worth knowing, such as an order to pause.
    Noted(String),
}

/// A move from one size to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The size before.
    pub from: Units,
    /// The size after.
    pub to: Units,
    /// Why.
    pub cause: Cause,
    /// The size that was wanted, if the region had no room for it and this is a smaller step.
    #[serde(default, rename = "insteadOf", skip_serializing_if = "Option::is_none")]
    pub instead_of: Option<Units>,
}

/// Why a size changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The setting asked for it.
    Decision(Box<Record>),
    /// Someone scaled it by hand through autobus.
    Manual,
    /// Someone or something else wrote the capacity.
    Outside,
}

/// One notification to one recipient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// An e-mail address, or a webhook's origin. The rest of a webhook's URL is a secret.
    pub to: String,
    /// How it stands.
    pub status: DeliveryStatus,
    /// How often it has been tried.
    pub attempts: u32,
    /// Why the last attempt failed.
    pub problem: Option<String>,
}

/// How a [`Delivery`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeliveryStatus {
    /// Not through yet; it will be tried.
    Pending,
    /// The recipient's server took it.
    Delivered,
    /// It was refused, or tried for a day.
    Failed,
}

/// Which events to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct HistoryQuery {
    /// Only from this time on.
    pub from: Option<Timestamp>,
    /// Only before this time.
    pub to: Option<Timestamp>,
    /// Only [`Happening::Changed`].
    pub changes_only: bool,
    /// Only the newest so many.
    pub limit: Option<u32>,
}

impl Happening {
    /// The trouble that begins with it.
    pub(crate) fn begins(&self) -> Option<TroubleKind> {
        match self {
            Self::Failed(..) => Some(TroubleKind::Failing),
            Self::MetricsMissing(_) => Some(TroubleKind::Blind),
            Self::Alerted(trouble) => Some(trouble.kind),
            _ => None,
        }
    }

    /// The trouble that ends with it.
    pub(crate) fn ends(&self) -> Option<TroubleKind> {
        match self {
            Self::Recovered | Self::Lapsed => Some(TroubleKind::Failing),
            Self::MetricsBack => Some(TroubleKind::Blind),
            Self::Cleared(trouble) => Some(trouble.kind),
            _ => None,
        }
    }

    /// What happened and why, in a sentence or two.
    pub fn reason(&self) -> String {
        match self {
            Self::Changed(change) => change.reason(),
            Self::Started(change) => format!("Resizing to {:#}. {}", change.to, change.reason()),
            Self::Held(decision) => decision.headline(),
            Self::Watched(decision) => format!("Watching only: {}", decision.headline()),
            Self::Failed(failure, Some(units)) => {
                format!("Could not scale to {units:#}: {failure}")
            }
            Self::Failed(failure, None) => format!("Could not read the namespace: {failure}"),
            Self::Recovered => "Working again.".to_owned(),
            Self::Lapsed => "The resize that failed is no longer needed.".to_owned(),
            Self::MetricsMissing(cause) => {
                let cause = cause.as_ref().map(|cause| format!(" {cause}")).unwrap_or_default();
                format!("Metrics are missing; there is no scale-in until they are back.{cause}")
            }
            Self::MetricsBack => "Metrics are back.".to_owned(),
            Self::Yielded(rival) => format!(
                "Back to watching: Azure's own autoscale setting `{}` was switched on, and two \
                 scalers would fight. To hand over again, run `{}` and, unless a configuration file declares it, attach with --apply.",
                rival.name(),
                switch_off_command(rival),
            ),
            Self::Alerted(trouble) | Self::Cleared(trouble) => trouble.text.clone(),
            Self::Noted(text) => text.clone(),
        }
    }

    /// The decision behind it, with its evidence.
    pub fn decision(&self) -> Option<&Record> {
        match self {
            Self::Changed(Change { cause: Cause::Decision(decision), .. })
            | Self::Started(Change { cause: Cause::Decision(decision), .. })
            | Self::Held(decision)
            | Self::Watched(decision) => Some(decision),
            _ => None,
        }
    }

    /// A stable one-word name for the kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Changed(_) => "changed",
            Self::Started(_) => "started",
            Self::Held(_) => "held",
            Self::Watched(_) => "watched",
            Self::Failed(..) => "failed",
            Self::Recovered => "recovered",
            Self::Lapsed => "lapsed",
            Self::MetricsMissing(_) => "metricsMissing",
            Self::MetricsBack => "metricsBack",
            Self::Yielded(_) => "yielded",
            Self::Alerted(trouble) => trouble.kind.name(),
            Self::Cleared(_) => "cleared",
            Self::Noted(_) => "noted",
        }
    }
}

impl Change {
    pub(crate) fn new(from: Units, to: Units, cause: Cause) -> Self {
        Self { from, to, cause, instead_of: None }
    }

    /// Why, in a sentence or two.
    pub fn reason(&self) -> String {
        let to = self.to;
        let why = match &self.cause {
            Cause::Decision(decision) => decision.headline(),
            Cause::Manual => format!("Scaled to {:#} by hand.", self.instead_of.unwrap_or(to)),
            Cause::Outside => {
                format!(
                    "Set to {to:#} from outside: by a person, a deployment or another autoscaler."
                )
            }
        };
        match self.instead_of {
            Some(wanted) => {
                format!("{why} The region has no room for {wanted}, so it gets {to} for now.")
            }
            None => why,
        }
    }
}
