//! The resources that people manage: checked, stored and answered as Azure Resource Manager would.
//!
//! It knows nothing of the control loop, which learns of an edit from the target's revision.

mod authorization;
mod deployment;
mod draft;
mod history;
mod hosting;
mod kind;
mod members;
mod namespace;
mod network;
mod orders;
mod queue;
mod quota;
mod resource;
mod setting;
mod subscription;
mod write;

pub use self::authorization::{Keys, ROOT_RULE};
pub(crate) use self::authorization::{regenerate_key, rule_kind};
pub(crate) use self::deployment::Plan;
pub use self::deployment::{DeployOptions, Deployed, Deployment, ResourceChange, UNREADABLE};
pub(crate) use self::history::record_write;
pub(crate) use self::hosting::{Hosting, hosting, set_units};
pub use self::kind::Kind;
pub(crate) use self::kind::namespace_of;
pub(crate) use self::members::merge;
pub(crate) use self::namespace::sizes;
pub(crate) use self::orders::{give_order, give_order_as, target};
pub(crate) use self::quota::check_scale_in;
pub use self::resource::{Resource, Written};
pub(crate) use self::setting::{check_bounds, free_id as free_setting_id, retarget};
pub(crate) use self::subscription::Subscription;
pub(crate) use self::write::{delete, ensure_group, put, switch_setting};
