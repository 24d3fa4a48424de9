//! Azure's formats: lenient JSON with positions, ids, durations, templates and wire shapes.
//!
//! Nothing here reads a file, the clock or the network: text comes in and values go out.

pub mod duration;
mod id;
pub mod json;

pub use id::{IdError, ResourceId};
