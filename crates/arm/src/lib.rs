//! Azure's formats: lenient JSON with positions, ids, durations, templates and wire shapes.
//!
//! Nothing here reads a file, the clock or the network: text comes in and values go out.

pub mod autoscale;
pub mod documents;
pub mod duration;
mod id;
pub mod json;
pub mod metrics;
pub mod template;
pub mod words;

pub use id::{IdError, ResourceId};

/// The resource type of a Service Bus namespace.
pub const NAMESPACE_TYPE: &str = "Microsoft.ServiceBus/namespaces";

/// The resource type of an autoscale setting.
pub const SETTING_TYPE: &str = "Microsoft.Insights/autoscaleSettings";
