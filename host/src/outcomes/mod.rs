//! Outcome trees.

mod codeowners;
mod findings;
mod history;
mod layout;
mod listing;
mod location;
mod manifest;
mod ownership;
mod regression;
mod report;
mod results;
mod slug;
mod state;
mod touched;
mod tree;
mod walk;
