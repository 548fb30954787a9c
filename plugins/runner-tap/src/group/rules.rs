//! What `shakedown check` asks of a `tap` group.

use shakedown_sdk::files::Entry;

/// The group's program.
pub const PROGRAM: &str = "run";

/// Why the group's program cannot be started, if it cannot.
pub fn program_problem(files: &[Entry]) -> Option<&'static str> {
    match files.iter().find(|file| file.path == PROGRAM) {
        None => Some("is not there: a `tap` group needs an executable `run` that prints TAP"),
        Some(file) if !file.executable => Some("is not executable: run `chmod +x` on it"),
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_must_be_at_the_top_and_executable() {
        let problem = |path, executable| program_problem(&[Entry::new(path, executable)]);
        assert_eq!(problem("run", true), None);
        assert!(problem("run", false).unwrap().contains("not executable"));
        assert!(problem("cli/help/run", true).unwrap().contains("is not there"));
    }
}
