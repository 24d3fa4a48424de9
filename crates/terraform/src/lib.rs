//! Autoscale settings from Terraform's modules, plans and states, and back to files to commit.
//!
//! Reading ends in the same tree that an ARM template does, with positions and unknowns, so the same
//! checks run on both. No Terraform program, provider or network is needed, and nothing here reads a
//! file: a [`Library`] is handed their text.
//!
//! ```
//! # use std::path::{Path, PathBuf};
//! # use autobus_terraform::{Library, Variables};
//! let text = r#"
//!     variable "most" { default = 4 }
//!     resource "azurerm_monitor_autoscale_setting" "orders" {
//!       target_resource_id = azurerm_servicebus_namespace.orders.id
//!       profile {
//!         capacity {
//!           minimum = 1
//!           default = 1
//!           maximum = 2 * var.most
//!         }
//!       }
//!     }
//! "#;
//! let mut library = Library::default();
//! let root = library.load(Path::new("."), &mut |_| Ok(vec![(PathBuf::from("main.tf"), text.into())]))?;
//! let reading = library.read(root, None, &Variables::default())?;
//! let setting = reading.survey.settings[0].draft.finish()?.setting;
//! assert_eq!(setting.profiles[0].capacity.maximum.0, 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod evaluate;
mod export;
mod file;
mod library;
mod origin;
mod plan;
mod provider;
mod read;
mod syntax;

pub use self::error::Error;
pub use self::evaluate::Variables;
pub use self::export::{ExportError, FileFormat, export};
pub use self::file::{File, FileId};
pub use self::library::{Library, Listing, ModuleId, is_module_file};
pub use self::origin::Origin;
pub use self::plan::{MAX_PLAN_BYTES, is_plan, read_plan};
pub use self::read::Reading;

/// The stack that reading needs for the deepest input that it takes, with room to spare.
pub const STACK_BYTES: usize = 8 << 20;
