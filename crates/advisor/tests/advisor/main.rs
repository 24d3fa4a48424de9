//! The advisor, through its public face.

mod backtest;
mod import;
mod lint;
mod traces;
mod tune;
