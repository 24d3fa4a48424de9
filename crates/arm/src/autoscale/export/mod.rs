//! Writes a setting as a file to commit. Whatever is unknown in it becomes a parameter.

mod bicep;
mod json;
mod portable;

pub use self::bicep::bicep;
pub use self::json::json;
pub use self::portable::{Input, InputKind, Portable, completed};

/// The version of the autoscale API that is written.
pub const API_VERSION: &str = "2022-10-01";
