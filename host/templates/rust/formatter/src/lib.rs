use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::formatter::{Evidence, File};
use shakedown_sdk::{Formatter, Result};

/// Writes the score, and why the run failed.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Plugin {
    /// Text to put before the score.
    prefix: String,
}

impl Formatter for Plugin {
    const NAME: &str = "{{name}}";

    fn format(&self, evidence: &Evidence) -> Result<Vec<File>> {
        let (passed, selected) = (evidence.run.tests.passed, evidence.run.tests.selected);
        let mut text = format!("{}{passed} of {selected} passed\n", self.prefix);
        if let Some(error) = &evidence.run.errors.primary {
            writeln!(text, "{error}")?;
        }
        Ok(vec![File::new(format!("{}.txt", Self::NAME), text)])
    }
}

shakedown_sdk::export!(formatter: Plugin);

#[cfg(test)]
mod tests {
    use shakedown_sdk::testing::Host;

    use super::*;

    #[test]
    fn a_failed_run_shows_its_cause() -> Result<()> {
        let run = r#"{"tests": {"selected": 2, "passed": 1}, "errors": {"primary": "db died"}}"#;
        let files = Host::default().format::<Plugin>("{}", run)?;
        assert_eq!(files[0].contents, b"1 of 2 passed\ndb died\n");
        Ok(())
    }
}
