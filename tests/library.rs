//! End-to-end tests of library.
