//! Real namespaces on Azure, reached through Azure Resource Manager.

mod backfill;
mod client;
mod directory;
mod fetch;
mod monitor;
mod pace;
mod past;
mod recall;
mod refusal;
mod resources;
mod sign_in;
mod target;

use autobus_arm::ResourceId;

pub(crate) use self::backfill::Filled;
pub use self::client::Azure;
pub use self::fetch::{Column, Fetched};
pub use self::past::UnitsSource;
pub(crate) use self::resources::OwnSetting;
pub(crate) use self::target::AzureNamespace;

/// The command that switches off one of Azure's own settings, safe to paste into a POSIX shell.
pub(crate) fn switch_off_command(setting: &ResourceId) -> String {
    let id = setting.as_str().replace('\'', r"'\''");
    format!("az monitor autoscale update --ids '{id}' --enabled false")
}
