//! The client of real Azure: sign-in, discovery, metrics, past units, resizing and refusals.
//!
//! It has no store, and knows nothing of the control loop. `client` sends requests; each module
//! above it adds to [`Azure`] the calls for one subject.

mod activity_log;
mod cache;
mod client;
mod estate;
mod failure;
mod fetch;
mod monitor;
mod namespaces;
mod observation;
mod options;
mod pace;
mod past;
mod recall;
mod refusal;
mod resize;
mod rights;
mod settings;
mod sign_in;
mod sizes;
mod tags;
mod transcript;
pub mod trust;
mod verify;

pub use self::client::{Azure, patiently};
pub use self::estate::Discovered;
pub use self::failure::{ErrorReply, Failure, FailureKind};
pub use self::fetch::{Column, FetchOptions, Fetched};
pub use self::monitor::{Query, fill_idle, slices};
pub use self::namespaces::Pairing;
pub use self::observation::{Activity, Observation, Receipt, floor_for};
pub use self::options::{AzureOptions, SetupError};
pub use self::past::{PastSizes, Testimony, UnitsSource};
pub use self::resize::PropertyChange;
pub use self::settings::{OwnSetting, switch_off_command};
pub use self::sizes::{Scale, Sizes};
pub use self::verify::{Check, Verification, VerifyOptions};
