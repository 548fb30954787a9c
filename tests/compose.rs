//! End-to-end tests of compose.
