//! The commands and the API of a running `autobus serve`.

mod database;
mod documents;
mod harness;
mod http;
#[path = "../../crates/control/src/store/tests/postgres.rs"]
mod postgres;

mod access;
mod attaching;
mod azure;
mod clients;
mod damage;
mod deploying;
mod entities;
mod messages;
mod operating;
mod packaging;
mod passwords;
mod portal;
mod rehearsing;
mod resources;
mod scaling;
mod sdks;
mod serving;
mod upgrading;
mod upkeep;
