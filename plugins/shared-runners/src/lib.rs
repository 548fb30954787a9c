//! What the built-in runners share.

pub mod container;
mod tail;

pub use tail::Tail;
