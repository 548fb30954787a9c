//! The test-run policy.
