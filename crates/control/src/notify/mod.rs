//! Telling people and programs what happened.
//!
//! Letters are written with their event, in one transaction, and sent by a courier of their own.
//! So none is lost to a crash, and none can delay scaling. One may arrive twice.

mod chat;
mod compose;
mod courier;
mod mail;
mod recipients;
mod transport;
mod undelivered;
mod webhook;

pub(crate) use self::compose::{Audience, Subject};
pub(crate) use self::courier::Courier;
pub(crate) use self::recipients::check_recipients;
