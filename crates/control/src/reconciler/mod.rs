//! Keeps one target at the right size: look, measure, decide, store the intent, and only then act.
//!
//! [`Reconciler::step`] takes a fact and the time, and returns the next action as data. It does no
//! I/O and reads no clock. The executor carries actions out on a [`Namespace`] and a [`Ledger`], so
//! the fault simulation runs the code that ships.

mod attendance;
mod decision;
mod executor;
mod journal;
mod protocol;
mod resizing;
#[cfg(test)]
mod simulation;
mod spec;
mod step;

pub(crate) use self::executor::{Ledger, Namespace, evaluate, save};
pub(crate) use self::protocol::{MetricWindow, MetricsWanted, Readings, Saving, Wake};
pub(crate) use self::spec::TargetSpec;
pub(crate) use self::step::Reconciler;
