//! The controller: the store, a registry of resources and deployments, a reconciler for each
//! target, and notifications.
//!
//! [`Control`] is the one way in. An operation writes to the store in a single edit; the fleet sees
//! the edit and hands it to the target's reconciler, which decides and acts, and writes back to the
//! store. No request ever resizes a namespace itself.

// Each group of modules uses only those above it, which a test checks.
mod error;
mod model;
mod options;

mod store;
mod supervisor;
mod telemetry;

mod folder;
mod lease;
mod metrics;

mod backup;

mod notify;

mod reconciler;
mod registry;

mod namespace;

mod fleet;

mod savings;
mod status;

mod control;

pub use autobus_azure::{Failure, FailureKind};
pub use autobus_broker::{AccessKey, Counts, PeekedMessage, check_manage_right};
pub use autobus_engine::Pause;

pub use self::backup::back_up;
pub use self::control::{
    Attachment, Control, Declaration, Estate, Listing, MetricQuery, Page, Permission, Selector,
};
pub use self::error::{Error, ErrorKind, Result};
pub use self::model::{
    Author, Cause, Change, ChangeType, Channel, Delivery, DeliveryStatus, Difference, Door, Event,
    Happening, HistoryQuery, Interest, Mode, Pin, Recipient, Series, Trouble, TroubleKind,
    hide_webhooks,
};
pub use self::options::{BrokerOptions, Emulator, MailOptions, Options};
pub use self::registry::{
    DEFAULT_RULE, DeployOptions, Deployed, Deployment, Entity, EntityWrite, KeyWrite, Keys, Kind,
    ROOT_RULE, Resource, ResourceChange, UNREADABLE, Written, destination_name, entity_path,
};
pub use self::savings::{Month, Saving, Savings};
pub use self::status::Overview;
pub use self::store::StoreError;
