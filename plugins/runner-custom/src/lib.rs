//! The `custom` runner.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::runner::{Assessment, Job};
use shakedown_sdk::{Capability, Result, Runner, containers};
use shared_runners::container::{self, Zero};

/// Builds a group's own Dockerfile, and runs the image beside the application.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Custom {
    /// The Dockerfile, relative to the tree. By default it is the one in the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    dockerfile: Option<String>,
    /// The build context, relative to the tree. By default it is the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    dockerfile_context: Option<String>,
    /// Arguments for the image's entry point, ahead of `--` and the outcomes.
    runner_args: Vec<String>,
}

impl Runner for Custom {
    const NAME: &str = "custom";
    const CAPABILITIES: &[Capability] = &[Capability::Containers];

    fn check(&self, job: &Job) -> Result<Assessment> {
        let mut assessment = Assessment::default();
        assessment.translated.clone_from(&job.units);
        assessment.contract = include_str!("contract.md").into();
        Ok(assessment)
    }

    fn prepare(&self, job: &Job) -> Result<()> {
        container::require_group(Self::NAME, job)?;
        containers::build_configured()
    }

    fn run(&self, job: &Job) -> Result<()> {
        container::require_group(Self::NAME, job)?;
        container::run(job, &self.runner_args, Zero::Provisional)
    }
}

shakedown_sdk::export!(runner: Custom);
