//! `process`: the entry's own command, or a program in the runner's group.

use std::path::{Path, PathBuf};

use wasmtime::component::Resource;

use super::{Result, invalid, while_trying};
use crate::plan::config::Program;
use crate::plugin::bindings::host::process::{self, Activity, Host, HostChild, OutputMode};
use crate::plugin::bindings::host::types;
use crate::plugin::entry::command_options;
use crate::plugin::grants::Capability;
use crate::plugin::instance::State;
use crate::plugin::runner::UnitKind;
use crate::plugin::scope::{Passthrough, PassthroughGuard};
use crate::system::children::{self, Channel};
use crate::system::files::{Files, Root};
use crate::system::path::RelativePath;
use crate::system::process::{Command, Exit, Stdio, signal_name};

/// A plugin's child.
pub struct Child {
    running: children::Child,
    /// Whether its output is for the user rather than the plugin.
    shown: bool,
    passthrough: Option<PassthroughGuard>,
}

impl State {
    fn own_command(&mut self, cwd: &Path) -> Result<Command> {
        let program = command_options(&self.scope.options)
            .and_then(|options| serde_json::from_value::<Program>(options).ok())
            .ok_or_else(|| self.deny("tried to start a program, but its entry names none"))?;
        Ok(program.command(cwd))
    }

    fn group_command(&mut self, program: &str, cwd: PathBuf) -> Result<Command> {
        let group = self.scope.job.as_ref().and_then(|job| job.group.as_ref());
        let Some((group, path)) = group.zip(RelativePath::new(program).ok()) else {
            return Err(self.deny(format!("may not start {program:?}, which is not in its group")));
        };
        let arguments = self.scope.options.get("runner_args").and_then(|list| list.as_array());
        let arguments = arguments.into_iter().flatten().filter_map(|argument| argument.as_str());
        Ok(Command::new(group.directory().join(path), cwd).args(arguments))
    }

    fn unit_arguments(&mut self, units: Vec<String>) -> Result<Vec<String>> {
        units.iter().try_for_each(|unit| self.require_unit(unit))?;
        // A file's name must not be read as an option.
        let as_path = |unit: String| if unit.starts_with('-') { format!("./{unit}") } else { unit };
        Ok(match self.scope.job.as_ref().map(|job| job.kind) {
            None | Some(UnitKind::Command) => Vec::new(),
            Some(UnitKind::File | UnitKind::Outcome) => units.into_iter().map(as_path).collect(),
        })
    }
}

impl Host for State {
    async fn spawn(&mut self, request: process::Command) -> Result<Resource<Child>> {
        let reach = self.reach(Capability::Process)?;
        if !request.arguments.is_empty() || !request.environment.is_empty() {
            self.require(Capability::ProcessArgs)?;
        }
        let command = match &request.program {
            None => self.own_command(&reach.cwd)?.args(request.arguments),
            Some(path) => self.group_command(path, reach.cwd)?.args(request.arguments).args(["--"]),
        };
        let command = command.args(self.unit_arguments(request.units)?).envs(request.environment);

        let shown = matches!(request.output, OutputMode::Inherit);
        let results = self.scope.job.as_ref().and_then(|job| job.results.as_ref());
        let passthrough = results.and_then(|it| it.passthrough.as_ref()).filter(|_| shown);
        let stdio = match (shown, results, passthrough) {
            (true, None, _) => Stdio::Discard,
            (_, _, Some(_)) => Stdio::Inherit,
            _ => Stdio::Capture,
        };
        let passthrough = passthrough.map(Passthrough::begin);
        let running = reach.children.spawn(command.stdio(stdio))?;
        Ok(self.table.push(Child { running, shown, passthrough })?)
    }

    async fn variable(&mut self, name: String) -> Result<Option<String>> {
        let reach = self.reach(Capability::ProcessArgs)?;
        let own = self.scope.options.get("env").and_then(|env| env.get(&name)?.as_str());
        Ok(own.map(str::to_owned).or_else(|| reach.children.variable(&name)))
    }

    async fn stage_file(&mut self, name: String, contents: Vec<u8>) -> Result<String> {
        let reach = self.reach(Capability::ProcessArgs)?;
        self.spend(contents.len())?;
        let name =
            RelativePath::new(&name).map_err(|cause| invalid(format!("the name {cause}")))?;
        let directory = match &mut self.held.staged {
            Some(directory) => directory,
            empty => empty.insert(reach.children.scratch_directory()?),
        };
        let root = Root::open(directory.path())?;
        root.write(&name, &contents).map_err(while_trying(format_args!("cannot stage {name}")))?;
        Ok(root.path().join(name).to_string_lossy().into_owned())
    }
}

impl HostChild for State {
    async fn next(&mut self, handle: Resource<Child>) -> Result<Activity> {
        loop {
            let child = self.table.get_mut(&handle)?;
            match child.running.next().await? {
                children::Activity::Output(channel, bytes) if child.shown => {
                    self.show(channel, &bytes);
                }
                children::Activity::Output(channel, bytes) => {
                    let channel = match channel {
                        Channel::Stdout => types::Channel::Stdout,
                        Channel::Stderr => types::Channel::Stderr,
                    };
                    return Ok(Activity::Output((channel, bytes.into())));
                }
                children::Activity::Exited(exit) => {
                    child.passthrough = None;
                    return Ok(Activity::Exited(match exit {
                        Exit::Code(code) => process::Exit::Code(code),
                        Exit::Signal(number) => process::Exit::Signal(signal_name(number)),
                    }));
                }
            }
        }
    }

    async fn drop(&mut self, child: Resource<Child>) -> wasmtime::Result<()> {
        self.table.delete(child)?;
        Ok(())
    }
}
