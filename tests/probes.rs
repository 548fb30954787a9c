//! End-to-end tests of probes.
