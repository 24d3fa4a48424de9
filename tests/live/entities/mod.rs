//! Topics, subscriptions and rules, through each door: templates, ARM, the administration API and the
//! emulator's `Config.json`.

mod administration;
mod atom;
mod emulator;
pub(crate) mod sender;
mod templates;
