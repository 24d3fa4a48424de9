//! A real namespace process, driven from outside.

mod hosting;
mod sdks;
mod support;
