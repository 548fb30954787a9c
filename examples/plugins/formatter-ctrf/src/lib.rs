//! The `ctrf` formatter.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shakedown_sdk::formatter::{Case, CaseStatus, Evidence, File, Outcome, Run};
use shakedown_sdk::{Error, Formatter, Result};

const STATUSES: [&str; 5] = ["passed", "failed", "skipped", "pending", "other"];

/// Writes `ctrf-report.json`, in the Common Test Report Format.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Ctrf {}

impl Formatter for Ctrf {
    const NAME: &str = "ctrf";

    fn format(&self, evidence: &Evidence) -> Result<Vec<File>> {
        let run = &evidence.run;
        let mut tests: Vec<_> = run.tests.cases.iter().map(test).collect();
        // A run that failed outside its tests must not read as a clean one.
        if run.outcome != Outcome::Success && count(&tests, "failed") == 0 {
            tests.push(json!({
                "name": format!("shakedown {}", run.phase),
                "status": "failed",
                "duration": run.timings.get(&run.phase).unwrap_or(&0),
                "message": run.errors.primary.as_deref().unwrap_or_default(),
            }));
        }
        let report = json!({
            "reportFormat": "CTRF",
            "specVersion": "0.0.0",
            "results": { "tool": { "name": "shakedown" }, "summary": summary(run, &tests)?, "tests": tests },
        });
        Ok(vec![File::new("ctrf-report.json", format!("{report:#}\n"))])
    }
}

fn test(case: &Case) -> Value {
    let status = match case.status {
        CaseStatus::Passed => "passed",
        CaseStatus::Skipped => "skipped",
        CaseStatus::Left => "pending",
        _ if case.quarantined => "other",
        _ => "failed",
    };
    let duration = case.duration_ms.unwrap_or(0);
    let mut test = json!({ "name": case.name, "status": status, "duration": duration });
    for (key, text) in
        [("filePath", &case.unit), ("message", &case.message), ("trace", &case.output)]
    {
        if !text.is_empty() {
            test[key] = text.as_str().into();
        }
    }
    test
}

fn summary(run: &Run, tests: &[Value]) -> Result<Value> {
    let start: jiff::Timestamp =
        run.started_at.parse().map_err(|_| Error::invalid("startedAt is no time"))?;
    let start = start.as_millisecond();
    let stop = start.saturating_add_unsigned(*run.timings.get("total").unwrap_or(&0));
    let mut summary = json!({ "tests": tests.len(), "start": start, "stop": stop });
    for status in STATUSES {
        summary[status] = count(tests, status).into();
    }
    Ok(summary)
}

fn count(tests: &[Value], status: &str) -> usize {
    tests.iter().filter(|test| test["status"] == status).count()
}

shakedown_sdk::export!(formatter: Ctrf);

#[cfg(test)]
mod tests {
    use shakedown_sdk::testing::Host;

    use super::*;

    #[test]
    fn a_failure_outside_the_tests_is_a_failed_test() -> Result<()> {
        let run = r#"{
            "startedAt": "1970-01-01T00:00:01Z", "timings": {"total": 250},
            "outcome": "failure", "phase": "cleanup", "errors": {"primary": "db would not stop"},
            "tests": {"cases": [{"name": "a", "status": "passed"}, {"name": "b", "status": "failed", "quarantined": true}]}
        }"#;
        let files = Host::default().format::<Ctrf>("{}", run)?;
        let results = &serde_json::from_slice::<Value>(&files[0].contents)?["results"];
        assert_eq!(results["tests"][2]["message"], "db would not stop");
        assert_eq!(
            results["summary"],
            json!({ "tests": 3, "passed": 1, "failed": 1, "skipped": 0, "pending": 0, "other": 1, "start": 1000, "stop": 1250 })
        );
        Ok(())
    }
}
