//! The `http-script` runner. It needs no process and no container: the scenarios are read and
//! played inside the sandbox, against the base URL alone.

mod play;
mod scenario;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::report::{self, Verdict};
use shakedown_sdk::runner::{Assessment, Job, UnitKind};
use shakedown_sdk::{Capability, Error, Result, Runner, files};

use crate::scenario::Step;

/// Plays files of HTTP requests and expectations against the base URL.
#[derive(Deserialize, Serialize, JsonSchema)]
struct HttpScript {}

impl Runner for HttpScript {
    const NAME: &str = "http-script";
    const CAPABILITIES: &[Capability] = &[Capability::Files, Capability::Network];

    fn check(&self, job: &Job) -> Result<Assessment> {
        let mut assessment = Assessment::default();
        assessment.contract = include_str!("../scenarios.md").to_owned();
        for unit in &job.units {
            let paths = scenarios(job, unit)?;
            if !paths.is_empty() {
                assessment.translated.push(unit.clone());
            }
            for path in paths {
                if let Err(problem) = read(&path)? {
                    assessment.problems.push((path, problem));
                }
            }
        }
        Ok(assessment)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let base = job.base_url.as_deref().ok_or(Error::invalid("http-script needs a baseUrl"))?;
        for unit in &job.units {
            let mut verdict = Verdict::skipped("it has no scenario");
            for path in scenarios(job, unit)? {
                let failure = match read(&path)? {
                    Ok(steps) => play::play(&steps, base, unit)?,
                    Err(problem) => Some(problem),
                };
                if let Some(failure) = failure {
                    verdict = Verdict::failed(format!("{path}: {failure}"));
                    break;
                }
                verdict = Verdict::passed();
            }
            report::conclude(unit, verdict)?;
        }
        Ok(())
    }
}

/// The scenario files of one unit.
fn scenarios(job: &Job, unit: &str) -> Result<Vec<String>> {
    match job.kind {
        UnitKind::File => Ok(vec![unit.to_owned()]),
        UnitKind::Outcome => {
            let directory = format!("{unit}/");
            let paths = files::entries()?.into_iter().map(|entry| entry.path);
            Ok(paths
                .filter(|path| path.starts_with(&directory) && path.ends_with(".scenario"))
                .collect())
        }
        _ => Err(Error::invalid("http-script needs files, such as [\"tests/*.scenario\"]")),
    }
}

/// A scenario's steps, or what is wrong with it.
fn read(path: &str) -> Result<Result<Vec<Step>, String>> {
    Ok(scenario::parse(&String::from_utf8_lossy(&files::read(path)?)))
}

shakedown_sdk::export!(runner: HttpScript);

#[cfg(test)]
mod tests {
    use shakedown_sdk::testing::Host;

    use super::*;

    const SCENARIO: &str = "POST /notes\nbody milk\nexpect status 201\ncapture id /id\n\n\
                            GET /notes/${id}\nexpect json /text \"milk\"\n";

    fn play(second_answer: &str) -> Host {
        let mut host = Host::default();
        host.file("a.scenario", SCENARIO);
        host.response(201, &[], r#"{"id": 7}"#).response(200, &[], second_answer);
        let mut job = Job::new(UnitKind::File, ["a.scenario"]);
        job.base_url = Some("http://web/api/".into());
        host.run::<HttpScript>("{}", &job).unwrap();
        host
    }

    #[test]
    fn a_captured_value_reaches_the_next_request() {
        let host = play(r#"{"text": "milk"}"#);
        assert_eq!(host.seen().requests[1].url, "http://web/api/notes/7");
        assert_eq!(host.seen().verdicts["a.scenario"], Verdict::passed());
    }

    #[test]
    fn a_failure_names_the_line_and_both_values() {
        assert_eq!(
            play(r#"{"text": "tea"}"#).seen().verdicts["a.scenario"].message,
            r#"a.scenario: line 7: expected "milk" at /text, got "tea""#
        );
    }

    #[test]
    fn check_finds_broken_scenarios_and_outcomes_without_one() {
        let mut host = Host::default();
        host.file("e/a/x.scenario", "GET /\n").file("e/a-b/notes.txt", "");
        let job = Job::new(UnitKind::Outcome, ["e/a", "e/a-b"]);
        let assessment = host.check::<HttpScript>("{}", &job).unwrap();
        assert_eq!(assessment.translated, ["e/a"]);
        assert_eq!(assessment.problems[0].1, "line 1: the request has no expect line");
    }
}
