//! The commands and the API of a running `autobus serve`.

mod documents;
mod harness;
mod http;

mod access;
mod attaching;
mod azure;
mod clients;
mod deploying;
mod operating;
mod portal;
mod resources;
mod scaling;
mod serving;
