//! The operations that every door goes through, and the controller's start and end.

mod attachment;
mod choice;
mod declaration;
mod deployments;
mod entities;
mod estate;
mod handle;
mod health;
mod keeper;
mod keys;
mod lifecycle;
mod metrics;
mod orders;
mod overview;
mod resources;
mod savings;
mod sessions;

pub use self::attachment::{Attachment, Permission};
pub use self::declaration::{Declaration, Estate, Selector};
pub use self::handle::Control;
pub use self::metrics::MetricQuery;
pub use self::resources::{Listing, Page};
