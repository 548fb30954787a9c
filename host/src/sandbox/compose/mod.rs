//! The compose sandbox.

/// What another process needs to remove it.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Teardown {}
