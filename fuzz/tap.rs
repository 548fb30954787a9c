//! Feeds any bytes to both TAP judges. The plugin is a `cdylib`, so its modules come in by path.

#![no_main]
#![allow(dead_code)]

#[path = "../plugins/runner-tap/src/group/mod.rs"]
mod group;
#[path = "../plugins/runner-tap/src/invariants.rs"]
mod invariants;
#[path = "../plugins/runner-tap/src/parser.rs"]
mod parser;
#[path = "../plugins/runner-tap/src/point.rs"]
mod point;
#[path = "../plugins/runner-tap/src/suite/mod.rs"]
mod suite;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| invariants::check(stream));
