//! A real namespace process, driven from outside.
#![cfg(unix)]

// The tests speak AMQP with the crate's own codec, which is not public. The official SDKs and Qpid
// Proton are the independent check of it.
#[expect(dead_code, unused_imports)]
#[path = "../../src/amqp/mod.rs"]
mod amqp;
#[expect(dead_code)]
#[path = "../../src/load/client.rs"]
mod client;
#[expect(dead_code)]
#[path = "../../src/time.rs"]
mod time;

mod atomicity;
#[cfg(target_os = "linux")]
mod budget;
mod coordinator;
mod durability;
mod hosting;
#[cfg(target_os = "linux")]
mod outside;
mod peer;
mod sdks;
mod support;
mod websockets;

use client::Client;
