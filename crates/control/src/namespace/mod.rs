//! The two kinds of namespace that a reconciler can be given: a local process, and one on Azure.

mod azure;
mod backfill;
mod local;

pub(crate) use self::azure::AzureNamespace;
pub(crate) use self::backfill::Filled;
pub(crate) use self::local::{Heard, LocalNamespace, messages_folder};
