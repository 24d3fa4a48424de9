//! The client of real Azure: sign-in, discovery, metrics, past units, resizing and refusals.
//!
//! It has no store, and knows nothing of the control loop.

mod client;
mod directory;
mod failure;
mod fetch;
mod monitor;
mod observation;
mod options;
mod pace;
mod past;
mod points;
mod recall;
mod refusal;
mod resources;
mod sign_in;
mod sizes;
pub mod trust;

pub use self::client::Azure;
pub use self::failure::{Failure, FailureKind};
pub use self::fetch::{Column, Fetched};
pub use self::monitor::{Query, fill_idle, slices};
pub use self::observation::{Activity, Observation, Receipt, floor_for};
pub use self::options::{AzureOptions, SetupError};
pub use self::past::{PastSizes, UnitsSource};
pub use self::points::pool;
pub use self::resources::{OwnSetting, switch_off_command};
pub use self::sizes::Sizes;
