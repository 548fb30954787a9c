//! Outcome trees.
