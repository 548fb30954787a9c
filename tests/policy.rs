//! End-to-end tests of policy.
