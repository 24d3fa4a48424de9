//! Offline answers about a setting: lint, metric import, backtest, tune and charts.
