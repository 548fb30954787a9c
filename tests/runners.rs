//! End-to-end tests of runners.
