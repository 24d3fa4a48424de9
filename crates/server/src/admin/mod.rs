//! The Service Bus administration API, which the SDKs speak in Atom XML over HTTP.
//!
//! It is a face of the same registry as the ARM API, for whoever has a key with the Manage right.
//! Clients reach it on a namespace's own port, so that one connection string serves for both.

mod atom;
mod denial;
mod description;
mod error;
mod operations;
mod route;
mod rule;
mod sockets;
mod xml;

pub use self::sockets::AdminSockets;
