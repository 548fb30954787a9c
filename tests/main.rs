//! End-to-end tests: the real binary, real plugins and real processes, and never a container.
//!
//! They are one test binary, as each would link the WebAssembly engine.
#![allow(clippy::unwrap_used, clippy::needless_pass_by_value, reason = "a test fails by panicking")]

mod architecture;
mod builtins;
mod compose;
mod config;
mod console;
mod daily_loop;
mod evidence;
mod explanations;
mod kubernetes;
mod library;
mod lifecycle;
mod local_services;
mod outcomes;
mod packaging;
mod plugins;
mod policy;
mod probes;
mod recovery;
mod released;
mod reports;
mod runners;
mod secrets;
mod setup;
mod snapshots;
mod support;
