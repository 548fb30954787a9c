//! The `command` runner.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::process::{Command, CommandOptions};
use shakedown_sdk::report::{self, Verdict};
use shakedown_sdk::runner::Job;
use shakedown_sdk::{Capability, Result, Runner};

/// Runs a command, once or for each file, and takes its exit code as the verdict.
#[derive(Deserialize, Serialize, JsonSchema)]
struct ExitCode {
    #[serde(flatten)]
    command: CommandOptions,
}

impl Runner for ExitCode {
    const NAME: &str = "command";
    const CAPABILITIES: &[Capability] = &[Capability::Process];

    fn run(&self, job: &Job) -> Result<()> {
        for unit in &job.units {
            let exit = Command::configured().units([unit]).run()?;
            report::conclude(unit, Verdict::of_exit(&exit))?;
        }
        Ok(())
    }
}

shakedown_sdk::export!(runner: ExitCode);
