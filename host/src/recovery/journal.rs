//! The journal: what a run is about to create, written down first.

use std::io;

use super::Debt;

/// A run's journal.
#[derive(Debug, Clone)]
pub(crate) struct Journal;

/// Names one debt in a journal.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry;

impl Journal {
    /// A journal that keeps nothing.
    pub(crate) fn none() -> Self {
        Self
    }

    /// Notes something to remove. Call it before creating that thing.
    pub(crate) fn owe(&self, _debt: &Debt) -> io::Result<Entry> {
        Ok(Entry)
    }

    /// Notes that it has been removed.
    pub(crate) fn settle(&self, _entry: Entry) {}
}
