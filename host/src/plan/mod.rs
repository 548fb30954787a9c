//! From a config to one validated, immutable plan.

pub(crate) mod config;
pub(crate) mod values;
