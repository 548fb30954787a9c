//! End-to-end tests of outcome trees.

mod authoring;
mod check;
mod fixture;
mod history;
mod resets;
mod running;
mod tap;
