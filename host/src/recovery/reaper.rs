//! The reaper: a detached process that settles a run's journal if the run does not.

use std::io::{self, PipeWriter, Write};
use std::path::Path;

use crate::policy::stamps;
use crate::system::process::{self, Command};

/// The hidden subcommand that the reaper becomes: `reap ROOT RUN_ID`.
pub(crate) const REAP_COMMAND: &str = "reap";

/// While it waits, the reaper is only a shell, which costs a run next to nothing. A line on its
/// input dismisses it; the end of its input, which the kernel sees to when the host dies, does not.
const SCRIPT: &str = r#"read -r line || exec "$@""#;

/// Dropping it sets the reaper to work.
#[derive(Debug)]
pub(crate) struct Reaper(PipeWriter);

impl Reaper {
    /// `executable` is the shakedown binary.
    pub(crate) fn start(executable: &Path, root: &Path, run_id: &str) -> io::Result<Self> {
        let command = Command::new("/bin/sh", "/").args(["-c", SCRIPT, "shakedown-reaper"]).args([
            executable,
            REAP_COMMAND.as_ref(),
            root,
            run_id.as_ref(),
        ]);
        // Under another run, it must not be taken for one of that run's strays.
        process::spawn_detached(&command, stamps::RUN_ID).map(Self)
    }

    pub(crate) fn dismiss(mut self) {
        // A reaper that cannot hear this has ended already.
        let _ = self.0.write_all(b"\n");
    }
}
