//! The `tap` runner.

mod group;
#[cfg(test)]
mod invariants;
mod parser;
mod point;
mod suite;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::process::{Channel, Command, Exit, Lines};
use shakedown_sdk::report::{self, Status};
use shakedown_sdk::runner::{Assessment, Job, UnitKind};
use shakedown_sdk::{Capability, Result, Runner, files, log};
use shared_runners::Tail;

use crate::group::{Group, Update, rules};
use crate::suite::Suite;

/// Runs a program that prints the Test Anything Protocol.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Tap {
    /// The program of a `test` entry. A group runs its own `run` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    executable: Option<String>,
    /// Its arguments.
    args: Vec<String>,
    /// Variables laid over the inherited environment. A value that may be a secret is masked.
    env: BTreeMap<String, String>,
}

impl Runner for Tap {
    const NAME: &str = "tap";
    const CAPABILITIES: &[Capability] = &[Capability::Process, Capability::Files];
    const CAN_SPLIT: Option<bool> = Some(false);
    const NEEDS_RESET: Option<bool> = Some(true);

    fn check(&self, job: &Job) -> Result<Assessment> {
        let mut assessment = Assessment::default();
        assessment.translated.clone_from(&job.units);
        assessment.contract = include_str!("group/contract.md").into();
        if let Some(problem) = rules::program_problem(&files::entries()?) {
            assessment.problems.push((rules::PROGRAM.into(), problem.into()));
        }
        if *self != Self::default() {
            let problem = "its runner entry has an unknown key: `executable`, `args` and `env` \
                           belong to a `test` entry, and a group takes `runner_args`";
            assessment.problems.push((String::new(), problem.into()));
        }
        Ok(assessment)
    }

    fn run(&self, job: &Job) -> Result<()> {
        match job.kind {
            UnitKind::Outcome => run_group(&job.units),
            _ => job.units.iter().try_for_each(|unit| run_suite(unit)),
        }
    }
}

fn run_suite(unit: &str) -> Result<()> {
    let (mut suite, mut stderr) = (Suite::default(), Tail::default());
    let exit = follow(
        &Command::configured().units([unit]),
        |_| Ok(()),
        |channel, line| match channel {
            Channel::Stdout => suite.read(line).map_or(Ok(()), |case| report::case(unit, case)),
            Channel::Stderr => {
                stderr.push_line(line);
                Ok(())
            }
        },
    )?;
    let (cases, verdict) = suite.finish(&exit);
    cases.into_iter().try_for_each(|case| report::case(unit, case))?;
    // Some producers explain failures on stderr, which cannot be matched to single points.
    let stderr = stderr.into_text();
    if verdict.status == Status::Failed && !stderr.is_empty() {
        report::attach(Some(unit), "stderr.txt", stderr.as_bytes())?;
    }
    report::conclude(unit, verdict)
}

fn run_group(outcomes: &[String]) -> Result<()> {
    let record = |bytes: &[u8]| report::attach(None, "run.log", bytes);
    // Start the log afresh, even if the program prints nothing.
    record(b"")?;
    let mut group = Group::new(outcomes);
    let command = Command::in_group(rules::PROGRAM).units(outcomes);
    let exit = follow(&command, record, |channel, line| {
        group.read(channel, line).try_for_each(send_to_host)
    })?;
    group.finish(&exit).into_iter().try_for_each(send_to_host)
}

fn send_to_host(update: Update) -> Result<()> {
    match update {
        Update::Verdict(outcome, verdict) => report::conclude(outcome, verdict),
        Update::Log(outcome, line) => report::attach(Some(outcome), "log.txt", line.as_bytes()),
        Update::Warning(warning) => {
            log::warn(warning);
            Ok(())
        }
    }
}

/// Runs `command`. Its output goes to the user, to `record` as it is, and to `take` in lines.
fn follow(
    command: &Command,
    record: impl Fn(&[u8]) -> Result<()>,
    mut take: impl FnMut(Channel, &str) -> Result<()>,
) -> Result<Exit> {
    let (mut stdout, mut stderr) = (Lines::default(), Lines::default());
    let exit = command.spawn()?.each_chunk(|channel, bytes| {
        report::echo(channel, bytes)?;
        record(bytes)?;
        let lines = if channel == Channel::Stdout { &mut stdout } else { &mut stderr };
        lines.feed(bytes, |line| take(channel, line))
    })?;
    stdout.finish(|line| take(Channel::Stdout, line))?;
    stderr.finish(|line| take(Channel::Stderr, line))?;
    Ok(exit)
}

shakedown_sdk::export!(runner: Tap);

#[cfg(test)]
mod tests {
    use shakedown_sdk::testing::Host;

    use super::*;

    #[test]
    fn a_group_may_not_name_a_program_of_its_own() {
        let job = Job::new(UnitKind::Outcome, ["a/x"]);
        let mut host = Host::default();
        host.file("run", "#!/bin/sh");
        assert_eq!(host.check::<Tap>("{}", &job).unwrap().problems, []);
        let problems = host.check::<Tap>(r#"{"executable": "bats"}"#, &job).unwrap().problems;
        assert!(problems[0].1.contains("unknown key"));
    }
}
