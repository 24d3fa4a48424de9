//! What a namespace, and a whole estate of them, should do about its bill.
//!
//! An [`Assessment`] replays one namespace's past under each way of sizing it, and picks the simplest
//! that saves nearly as much as any. An [`Estate`] adds those up, as a table, CSV or a page.

mod assessment;
mod billing;
mod estate;
mod flags;
mod hourly;
mod page;

pub use self::assessment::{Assessment, Kind, Offer, Options, Outlook, Subject};
pub use self::billing::{BilledBy, BillingEvidence, BillingFinding};
pub use self::estate::{Advice, Estate, Row};
pub use self::flags::Flag;
pub use self::hourly::ComparedHour;
pub use self::page::page;
