//! Where a plugin's bytes come from: the plugin directory, the lock, the store and the binary.

mod binary;
mod catalog;
mod digest;
mod download;
mod id;
mod location;
mod lock;
mod registry;
mod store;

pub(crate) use catalog::{Catalog, Origin, Source};

/// The largest plugin. Python and JavaScript plugins, which carry an interpreter, are under 20 MiB.
const SIZE_LIMIT: u64 = 128 << 20;
