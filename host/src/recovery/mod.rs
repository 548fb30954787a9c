//! Cleaning up after a run that could not: the journal, the reaper and `sweep`.

mod debt;
mod journal;

pub(crate) use debt::Debt;
pub(crate) use journal::{Entry, Journal};

/// Where runs keep their state, relative to the project root.
pub(crate) const STATE_DIRECTORY: &str = ".shakedown/state";

/// Makes the state directory, which ignores itself in git.
pub(crate) fn create_state_directory(root: &crate::system::files::Root) -> std::io::Result<()> {
    use crate::system::files::Files;
    let ignore = std::path::Path::new(STATE_DIRECTORY).join(".gitignore");
    if root.is_file(&ignore).unwrap_or(false) { Ok(()) } else { root.write(&ignore, b"*\n") }
}
