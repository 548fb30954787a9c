//! The `command` probe.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shakedown_sdk::process::{Command, CommandOptions};
use shakedown_sdk::{Capability, Probe, Readiness, Result};

/// Ready when a command exits 0. Its output is not shown.
#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(transform = set_timing)]
struct Succeeds {
    #[serde(flatten)]
    command: CommandOptions,
}

/// Tells the host that a program gets longer than a connection, and takes no `intervalMs`.
fn set_timing(schema: &mut Schema) {
    let properties = &mut schema.ensure_object()["properties"];
    properties["timeoutMs"] = json!({ "default": 30_000 });
    properties["intervalMs"] = json!(false);
}

impl Probe for Succeeds {
    const NAME: &str = "command";
    const CAPABILITIES: &[Capability] = &[Capability::Process];

    fn label(&self) -> String {
        format!("command {}", self.command)
    }

    fn identity(&self) -> String {
        json!([self.command.executable, self.command.args]).to_string()
    }

    fn attempt(&self) -> Result<Readiness> {
        // A program that cannot be started may be one that a service is still building.
        Ok(match Command::configured().run() {
            Ok(exit) => Readiness::when(exit.success(), format!("it {exit}")),
            Err(error) => Readiness::not_yet(error.to_string()),
        })
    }
}

shakedown_sdk::export!(probe: Succeeds);
