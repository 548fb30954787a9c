//! One image for a runner's group, run beside the application.
//! Needs [`Capability::Containers`](crate::Capability::Containers).

use std::time::Duration;

use crate::Result;
use crate::bindings::host::containers::{self, Recipe};

/// Builds the entry's `dockerfile` in its `dockerfile_context`, or else the group's `Dockerfile`.
/// Call it from [`Runner::prepare`](crate::Runner::prepare).
pub fn build_configured() -> Result<()> {
    Ok(containers::build(&Recipe::Configured)?)
}

/// Builds from `files`, one of them named `Dockerfile`. The context also holds the group, as
/// `group/`. Call it from [`Runner::prepare`](crate::Runner::prepare).
pub fn build_generated(files: Vec<(String, Vec<u8>)>) -> Result<()> {
    Ok(containers::build(&Recipe::Generated(files))?)
}

/// How to start the group's image, built step by step.
#[derive(Debug, Clone)]
#[must_use]
pub struct Launch(containers::Launch);

impl Launch {
    /// A container that leaves its results in `results_directory`, and creates `done_file` there
    /// once it has finished.
    pub fn new(results_directory: impl Into<String>, done_file: impl Into<String>) -> Self {
        Self(containers::Launch {
            arguments: Vec::new(),
            environment: Vec::new(),
            results_directory: results_directory.into(),
            done_file: done_file.into(),
        })
    }

    /// Adds arguments for the image's entry point.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds a variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.environment.push((name.into(), value.into()));
        self
    }

    /// Starts it on the sandbox's network.
    pub fn start(&self) -> Result<Container> {
        Ok(Container(containers::start(&self.0)?))
    }
}

/// How far a container has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It is still working.
    Running,
    /// The done file exists.
    Finished,
    /// It ended, with this code, before the done file appeared.
    Exited(i32),
}

/// A started container. Dropping it removes it.
#[derive(Debug)]
pub struct Container(containers::Container);

impl Container {
    /// Waits until it finishes or exits, or for `timeout` at most.
    pub fn wait(&self, timeout: Duration) -> Result<Progress> {
        Ok(match self.0.wait(timeout.as_millis().try_into().unwrap_or(u32::MAX))? {
            containers::Progress::Running => Progress::Running,
            containers::Progress::Finished => Progress::Finished,
            containers::Progress::Exited(code) => Progress::Exited(code),
        })
    }

    /// Reads a small file below the results directory, if it is there.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.read(path)?)
    }

    /// Copies the results directory out, into the group's results.
    pub fn collect(&self) -> Result<()> {
        Ok(self.0.collect()?)
    }
}
