//! Scripted containers.

pub(crate) use super::generated::containers::{Launch, Progress, Recipe};
use super::{Capability, ErrorKind, Result, error, with};
use crate::containers;
use crate::testing::Files;

#[derive(Debug)]
pub(crate) struct Container {
    progress: containers::Progress,
    results: Files,
}

impl Container {
    pub(crate) fn wait(&self, _timeout_ms: u32) -> Result<Progress> {
        Ok(match self.progress {
            containers::Progress::Running => Progress::Running,
            containers::Progress::Finished => Progress::Finished,
            containers::Progress::Exited(code) => Progress::Exited(code),
        })
    }

    pub(crate) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.results.get(path).cloned())
    }

    pub(crate) fn collect(&self) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn build(recipe: &Recipe) -> Result<()> {
    with(Capability::Containers, |host| {
        if let Recipe::Generated(files) = recipe {
            host.seen.files.extend(files.iter().cloned());
        }
        Ok(())
    })
}

pub(crate) fn start(launch: &Launch) -> Result<Container> {
    with(Capability::Containers, |host| {
        host.seen.commands.push(launch.arguments.clone());
        host.seen.variables.extend(launch.environment.iter().cloned());
        let failed = || error(ErrorKind::Failed, "the container did not start");
        let (progress, results) = host.containers.pop_front().ok_or_else(failed)?;
        Ok(Container { progress, results })
    })
}
