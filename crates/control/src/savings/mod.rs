//! What autobus has saved, or would have: a simulation beside the record, hour by hour.

mod month;
mod simulation;

pub use self::month::{Month, Saving, Savings};
pub(crate) use self::simulation::{Alternative, window};
