//! The plugin host.

pub(crate) mod distribution;
