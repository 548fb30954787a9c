//! The steps of `action.yml`, run in Bash with the variables that GitHub documents.

use std::fs;
use std::process::Command;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::release::Release;
use crate::support::{Finished, Project, Running, repository};

struct Job {
    project: Project,
    release: Release,
}

impl Job {
    fn new(test: &str) -> Self {
        let test = json!({ "executable": test });
        let project =
            Project::new(json!({ "test": test, "evidence": { "formats": ["markdown"] } }));
        Self { project, release: Release::new() }
    }

    /// Runs the step at `index`, whatever its `if` says.
    fn step(&self, index: usize, with: &Value) -> Finished {
        let text = fs::read_to_string(repository("action.yml")).unwrap();
        let action: Value = serde_saphyr::from_str(&text).unwrap();
        let input = |found: &Captures| {
            let Some(name) = found[1].strip_prefix("inputs.") else {
                assert!(found[1].starts_with("github.action_repository"));
                return "owner/shakedown";
            };
            with[name].as_str().or(action["inputs"][name]["default"].as_str()).unwrap_or_default()
        };
        let pattern = Regex::new(r"\$\{\{ (.+?) \}\}").unwrap();
        let expand = |text: &Value| pattern.replace(text.as_str().unwrap(), &input).into_owned();

        let (step, file) = (&action["runs"]["steps"][index], |name| self.project.outside(name));
        let added = fs::read_to_string(file("path")).unwrap_or_default().replace('\n', ":");
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", &expand(&step["run"])]);
        self.project
            .isolate(&mut bash)
            .envs(step["env"].as_object().unwrap().iter().map(|(name, it)| (name, expand(it))))
            .env("PATH", added + &std::env::var("PATH").unwrap())
            .env("GITHUB_ACTION_PATH", repository(""))
            .env("GITHUB_PATH", file("path"))
            .env("GITHUB_SERVER_URL", self.release.server())
            .env("GITHUB_STEP_SUMMARY", file("summary"))
            .env("RUNNER_TEMP", file("temp"));
        Running::start(&mut bash).wait()
    }

    fn summary(&self) -> String {
        fs::read_to_string(self.project.outside("summary")).unwrap_or_default()
    }
}

#[test]
#[ignore = "needs curl; CI runs it"]
fn it_installs_runs_and_publishes_the_summary_of_a_pass_or_a_failure() {
    for (test, code) in [("true", 0), ("false", 1)] {
        let job = Job::new(test);
        let with = json!({ "version": "0.1.0", "sha256": job.release.sha256 });
        job.step(0, &with).exits(0);
        job.step(1, &with).exits(code);
        job.step(2, &with).exits(0).never_says("::notice::");
        assert_eq!(job.summary(), job.project.evidence("summary.md"));
    }
}

#[test]
#[ignore = "needs curl; CI runs it"]
fn the_summary_of_an_earlier_run_is_not_published() {
    let job = Job::new("true");
    job.project.run(&[]).exits(0);
    let mirror = format!("{}/owner/shakedown/releases/download/", job.release.server());
    let with = json!({ "version": "v0.1.0", "releases": mirror, "run": "shakedown --shard 3/2" });
    job.step(0, &with).exits(0);
    job.step(1, &with).exits(2);
    job.step(2, &with).exits(0).prints("::notice::shakedown wrote no summary");
    assert_eq!(job.summary(), "");
}

#[test]
#[ignore = "needs curl; CI runs it"]
fn only_a_pinned_release_with_the_right_checksum_is_installed() {
    let job = Job::new("true");
    for version in ["", "latest", "0.1", "0.1.0$(touch ran)"] {
        job.step(0, &json!({ "version": version })).exits(1).says("must name one release");
    }
    let with = json!({ "version": "0.1.0", "sha256": "0".repeat(64) });
    job.step(0, &with).exits(1).says("nothing was installed");
    assert!(!job.project.has("ran") && !job.project.outside("path").exists());
}
