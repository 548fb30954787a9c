//! End-to-end tests of kubernetes.
