//! The shapes of the routes under `/autobus/v1`, for what ARM has no shape for.

use autobus_arm::ResourceId;
use autobus_control::{Author, Delivery, Difference, Pause, Pin, Trouble};
use autobus_engine::{Policy, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Role;

/// The body of every error, ARM's and ours.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorReply {
    /// What went wrong.
    pub error: ErrorDetail,
}

/// What went wrong.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorDetail {
    /// Azure's code for it.
    pub code: String,
    /// A sentence for a person.
    pub message: String,
    /// The member of the request that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

/// The namespaces that are scaled.
#[derive(Debug, Serialize, Deserialize)]
pub struct Namespaces {
    /// In the order of their names.
    pub namespaces: Vec<Namespace>,
    /// What is wrong with the controller as a whole, or with its configuration file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub troubles: Vec<Trouble>,
}

/// A namespace as it is now.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Namespace {
    /// Its name.
    pub name: String,
    /// Its messaging units, once they are known.
    pub units: Option<Units>,
    /// The name of the profile that runs, as written.
    pub profile: Option<String>,
    /// Why it has this size, in a sentence.
    pub reason: String,
    /// The whole reasoning behind that.
    pub reasons: Vec<String>,
    /// The most pressing thing that is wrong, and what to do about it.
    pub trouble: Option<String>,
    /// All that is wrong, the most pressing first.
    pub troubles: Vec<Trouble>,
    /// Its id.
    pub id: ResourceId,
    /// Whether it is hosted here, and not on Azure.
    pub local: bool,
    /// Whether the configuration file declares it.
    pub declared: bool,
    /// Who sets its size: `acting`, `watching` or `manual`.
    pub mode: String,
    /// Its autoscale setting.
    pub setting: Option<ResourceId>,
    /// The policy that runs the setting.
    pub policy: Policy,
    /// The size that is on its way.
    pub resizing_to: Option<Units>,
    /// The latest CPU, in percent.
    pub cpu: Option<f64>,
    /// The latest memory, in percent.
    pub memory: Option<f64>,
    /// The directions in which autoscale may not move.
    pub pause: Pause,
    /// A size that holds for now.
    pub pin: Option<Pin>,
    /// What this month has cost so far, or would have on Azure, in US dollars.
    pub cost: f64,
    /// From when that is counted, if not from the start of the month.
    pub cost_since: Option<Timestamp>,
    /// What following a `ForecastOnly` forecast would have saved this month, in US dollars.
    pub forecast_saving: Option<f64>,
}

/// A namespace's run history, oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    /// The changes of size.
    pub changes: Vec<Entry>,
    /// Every entry, changes included, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<Entry>>,
}

/// One entry of a run history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Whose it is, in the history of all namespaces. The controller's own entries have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<ResourceId>,
    /// When it happened.
    pub time: Timestamp,
    /// The size before, if it concerns a move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Units>,
    /// The size after, if it concerns a move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Units>,
    /// Whether somebody else made the move. Its time is then when autobus noticed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// What happened and why.
    pub reason: String,
    /// What sort of entry it is, such as `changed`, `held` or `watched`.
    pub kind: String,
    /// The whole reasoning of the decision behind it.
    pub reasons: Vec<String>,
    /// Who was told, and how that went.
    pub deliveries: Vec<Delivery>,
    /// Who did it, if it was an edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Author>,
    /// The old and new values of an edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
}

/// An order to scale by hand.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scale {
    /// The size, or `None` to hand back to autoscale. A slip in its name must not do that.
    #[serde(deserialize_with = "Option::deserialize")]
    pub units: Option<Units>,
}

/// An order to take on a namespace in Azure.
#[derive(Serialize, Deserialize)]
pub struct Attach {
    /// The namespace.
    pub id: ResourceId,
    /// The setting to run in place of the namespace's own.
    pub setting: Option<Value>,
    /// The policy to run it under.
    pub policy: Option<Policy>,
    /// Whether to change the namespace, and not only watch.
    #[serde(default)]
    pub apply: bool,
    /// Whether to go back to watching it, if autobus is scaling it.
    #[serde(default)]
    pub watch: bool,
    /// The units that it had wherever nothing records them.
    #[serde(default, rename = "recordedUnits", skip_serializing_if = "Option::is_none")]
    pub recorded_units: Option<Units>,
}

/// The answer to an [`Attach`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Attached {
    /// The namespace.
    #[serde(flatten)]
    pub namespace: Namespace,
    /// Which setting it runs, and anything else worth knowing.
    pub notes: Vec<String>,
}

/// What a client needs to know before it has signed in.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaysIn {
    /// The tenant that the shared identities sign in to.
    pub tenant_id: String,
    /// The page that gives a person a [`Code`], if there is an identity provider.
    pub code_url: Option<String>,
}

/// What the portal showed a person, to be traded for a [`Login`]. It has no `Debug`, to stay out of logs.
#[derive(Serialize, Deserialize)]
pub struct Code {
    /// The code.
    pub code: String,
}

/// A person's session with the API. It has no `Debug`, to stay out of logs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// What to send as `Authorization: Bearer`.
    pub token: String,
    /// When it stops working.
    pub expires: Timestamp,
}

/// Who a token stands for, and where.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    /// A person's sign-in name, or the role of a shared identity.
    pub name: String,
    /// What they may do.
    pub role: Role,
    /// The server's tenant.
    pub tenant_id: String,
    /// The subscription that holds the local resources.
    pub subscription_id: String,
}
