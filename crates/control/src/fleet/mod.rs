//! Keeps one task running for each target that is this replica's to scale.
//!
//! The store is the only channel: an edit, made through any replica, raises a target's revision,
//! and the fleet reads whatever has been edited since it last looked. Each target has a task of its
//! own, so one that hangs or crashes delays no other.

mod azure;
mod ledger;
mod local;
mod losses;
mod roster;
mod services;
mod task;
mod watchdog;
mod worker;

pub(crate) use self::roster::Fleet;
pub(crate) use self::services::Services;
pub(crate) use self::watchdog::watch_for_no_leader;
pub(crate) use self::worker::Snapshot;
