//! The command line.

mod console;
