//! End-to-end tests of plugins.
