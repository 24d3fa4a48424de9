//! Offline answers about a setting: lint, metric import, backtest, tune and charts.

pub mod backtest;
mod history;
pub mod import;
pub mod lint;

pub use history::{History, Series};
