use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::process::{Command, CommandOptions};
use shakedown_sdk::report::{self, Verdict};
use shakedown_sdk::runner::{Job, UnitKind};
use shakedown_sdk::{Capability, Result, Runner};

/// Runs each outcome's `test.sh`, or a `test` entry's command, and goes by its exit code.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Plugin {
    #[serde(flatten)]
    command: Option<CommandOptions>,
}

impl Runner for Plugin {
    const NAME: &str = "{{name}}";
    const CAPABILITIES: &[Capability] = &[Capability::Process];

    fn run(&self, job: &Job) -> Result<()> {
        for unit in &job.units {
            let command = match job.kind {
                UnitKind::Outcome => Command::in_group(format!("{unit}/test.sh")),
                _ => Command::configured(),
            };
            let exit = command.units([unit]).run()?;
            report::conclude(unit, Verdict::of_exit(&exit))?;
        }
        Ok(())
    }
}

shakedown_sdk::export!(runner: Plugin);

#[cfg(test)]
mod tests {
    use shakedown_sdk::process::Exit;
    use shakedown_sdk::report::Status;
    use shakedown_sdk::testing::Host;

    use super::*;

    #[test]
    fn each_outcome_gets_the_verdict_of_its_script() -> Result<()> {
        let mut host = Host::default();
        host.program("", "", Exit::Code(0));
        host.program("", "", Exit::Code(3));
        let job = Job::new(UnitKind::Outcome, ["cart/add", "cart/pay"]);
        host.run::<Plugin>("{}", &job)?;
        assert_eq!(host.seen().commands[0], ["cart/add/test.sh", "cart/add"]);
        assert_eq!(host.seen().verdicts["cart/add"].status, Status::Passed);
        assert_eq!(host.seen().verdicts["cart/pay"].status, Status::Failed);
        Ok(())
    }
}
