//! The control database: SQLite by default, PostgreSQL for standbys, the same queries for both.

mod connect;
mod copy;
mod database;
mod error;
mod events;
mod hours;
mod json;
mod lease;
mod outbox;
mod prune;
mod resources;
mod samples;
mod sessions;
mod targets;
#[cfg(test)]
mod tests;
mod undelivered;
mod upgrade;

pub(crate) use self::copy::copy_sqlite;
pub(crate) use self::database::{Edit, Store};
pub use self::error::StoreError;
pub(crate) use self::events::Fence;
pub(crate) use self::hours::Total;
pub(crate) use self::lease::Beat;
pub(crate) use self::outbox::{LetterKey, Posted};
pub(crate) use self::resources::{Filter, Stored};
pub(crate) use self::samples::Samples;
pub(crate) use self::targets::{TargetRow, Which};
pub(crate) use self::undelivered::Miss;
