//! Messages for the person at the terminal.

use crate::bindings::host::log::{Level, log};

/// Shown with `--verbose`.
pub fn debug(message: impl AsRef<str>) {
    log(Level::Debug, message.as_ref());
}

/// Shown unless `--quiet`.
pub fn info(message: impl AsRef<str>) {
    log(Level::Info, message.as_ref());
}

/// Always shown. A warning never changes a verdict.
pub fn warn(message: impl AsRef<str>) {
    log(Level::Warning, message.as_ref());
}
