//! Deployments: a document is expanded into a plan, and only then carried out in one edit.

mod change;
mod emulator;
mod execution;
mod plan;
mod record;
mod request;

pub use self::change::ResourceChange;
pub(crate) use self::plan::Plan;
pub use self::request::{DeployOptions, Deployed, Deployment, UNREADABLE};
