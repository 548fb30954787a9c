//! Reading a runner's tests. Needs [`Capability::Files`](crate::Capability::Files).
//!
//! In an outcome tree, paths are relative to the group. For a `test` entry they are the file units.

use std::io::Read;

use crate::bindings::host::files;
use crate::{Reader, Result};

/// A regular file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its path, with `/` between the parts.
    pub path: String,
    /// Whether it may be executed.
    pub executable: bool,
}

impl Entry {
    /// An entry, for unit tests.
    pub fn new(path: impl Into<String>, executable: bool) -> Self {
        Self { path: path.into(), executable }
    }
}

/// Every file in scope, at any depth, sorted by path.
pub fn entries() -> Result<Vec<Entry>> {
    Ok(files::entries()?.into_iter().map(|file| Entry::new(file.path, file.executable)).collect())
}

/// Opens a file.
pub fn open(path: &str) -> Result<Reader> {
    Ok(Reader(files::open(path)?))
}

/// Reads a whole file.
pub fn read(path: &str) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    open(path)?.read_to_end(&mut contents)?;
    Ok(contents)
}
