//! The controller: resources, deployments, the control loop, its store, targets and notifications.
//!
//! [`Control`] is the one door. An operation writes to the store in a single edit; the `fleet`
//! sees the edit and briefs the target's `pilot`, which decides and acts, and writes back to the
//! store. No request ever resizes a namespace itself.

mod attachment;
mod azure;
mod commands;
mod control;
mod deployment;
mod error;
mod event;
mod fleet;
mod lease;
mod local;
mod metrics;
mod notify;
mod options;
mod orders;
mod pilot;
mod resources;
mod status;
mod store;
mod telemetry;

pub use autobus_azure::{Failure, FailureKind};
pub use autobus_engine::Pause;

pub use self::attachment::Attachment;
pub use self::control::Control;
pub use self::deployment::{
    ChangeType, DeployOptions, Deployed, Deployment, Difference, ResourceChange, UNREADABLE,
};
pub use self::error::{Error, ErrorKind, Result};
pub use self::event::{Cause, Change, Delivery, DeliveryStatus, Event, Happening, HistoryQuery};
pub use self::metrics::{MetricQuery, Series};
pub use self::options::{BrokerOptions, MailOptions, Options};
pub use self::orders::Pin;
pub use self::resources::{Keys, Kind, Listing, Page, ROOT_RULE, Resource, Written, hide_webhooks};
pub use self::status::{Mode, Overview};
pub use self::store::StoreError;
