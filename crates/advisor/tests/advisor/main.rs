//! The advisor, through its public face.

mod advice;
mod backtest;
mod import;
mod lint;
mod overload;
mod rehearsal;
mod traces;
mod tune;
