//! Offline answers about a setting: lint, metric import, backtest, tune, advice and charts.

pub mod advice;
pub mod backtest;
pub mod chart;
mod document;
mod history;
pub mod import;
pub mod lint;
pub mod report;
pub mod tune;

pub use history::{History, Series};
