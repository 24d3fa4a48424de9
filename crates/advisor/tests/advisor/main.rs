//! The advisor, through its public face.

mod import;
mod lint;
