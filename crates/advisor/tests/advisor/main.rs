//! The advisor, through its public face.

mod backtest;
mod import;
mod lint;
mod overload;
mod traces;
mod tune;
