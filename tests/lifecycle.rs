//! End-to-end tests of lifecycle.
