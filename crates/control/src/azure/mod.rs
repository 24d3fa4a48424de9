//! Namespaces on Azure as targets of the control loop.

mod backfill;
mod target;

pub(crate) use self::backfill::Filled;
pub(crate) use self::target::AzureNamespace;
