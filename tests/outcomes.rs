//! End-to-end tests of outcomes.
