//! Pinning, fetching and publishing plugins.
