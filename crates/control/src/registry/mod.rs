//! The resources that people manage: checked, stored and answered as Azure Resource Manager would.
//!
//! It knows nothing of the control loop, which learns of an edit from the target's revision.

mod administration;
mod authorization;
mod default_rule;
mod deployment;
mod draft;
mod entity;
mod history;
mod hosting;
mod kind;
mod members;
mod namespace;
mod network;
mod orders;
mod quota;
mod relations;
mod resource;
mod rule_manager;
mod setting;
mod subscription;
mod write;

pub(crate) use self::administration::write_entity;
pub use self::administration::{EntityWrite, KeyWrite};
pub use self::authorization::{Keys, ROOT_RULE};
pub(crate) use self::authorization::{regenerate_key, rule_kind};
pub(crate) use self::deployment::Plan;
pub use self::deployment::{DeployOptions, Deployed, Deployment, ResourceChange, UNREADABLE};
pub use self::entity::{DEFAULT_RULE, Entity, destination_name};
pub(crate) use self::history::record_write;
pub(crate) use self::hosting::{Hosting, access_keys, hosting, set_units};
pub(crate) use self::kind::namespace_of;
pub use self::kind::{Kind, entity_path};
pub(crate) use self::members::merge;
pub(crate) use self::namespace::{find as find_namespace, sizes};
pub(crate) use self::orders::{give_order, give_order_as, target};
pub(crate) use self::quota::check_scale_in;
pub use self::resource::{Resource, Written};
pub(crate) use self::rule_manager::change_rule;
pub(crate) use self::setting::{check_bounds, free_id as free_setting_id, retarget};
pub(crate) use self::subscription::Subscription;
pub(crate) use self::write::{delete, ensure_group, put, switch_setting};
