//! Offline answers about a setting: lint, metric import, backtest, tune and charts.

mod history;

pub use history::{History, Series};
