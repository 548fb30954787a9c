//! Starts a project's real services, waits until they are ready, runs its tests, keeps the
//! evidence and leaves nothing behind.
#![allow(dead_code)]

mod cli;
mod event;
mod evidence;
mod outcomes;
mod plan;
mod plugin;
mod policy;
mod recovery;
mod sandbox;
mod system;
#[cfg(test)]
mod testing;
