//! The `junit` formatter.

mod case;
mod lifecycle;
#[cfg(test)]
mod tests;

use askama::Template;
use reporting::{Standing, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::formatter::{Evidence, File, Run};
use shakedown_sdk::{Formatter, Result};

use crate::case::{Converter, Element, Seconds, TestCase};

/// Writes `junit.xml`, for the test views of GitLab, Jenkins and GitHub.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Junit {}

impl Formatter for Junit {
    const NAME: &str = "junit";

    fn format(&self, evidence: &Evidence) -> Result<Vec<File>> {
        reporting::single_file("junit.xml", &Document::new(evidence))
    }
}

shakedown_sdk::export!(formatter: Junit);

#[derive(Template)]
#[template(path = "junit.xml")]
struct Document<'a> {
    run: &'a Run,
    project: String,
    /// In UTC, to the second and with no zone, as the Ant schema has it.
    timestamp: String,
    time: Seconds,
    tally: Tally,
    lifecycle: Vec<TestCase>,
}

impl<'a> Document<'a> {
    fn new(evidence: &'a Evidence) -> Self {
        let run = &evidence.run;
        let lifecycle = lifecycle::cases(evidence);
        let own = lifecycle.iter().map(|case| case.mark.as_ref().map(|mark| mark.element));
        let tests = run.tests.cases.iter().map(|case| Element::of(Standing::of(case)));
        Self {
            run,
            project: text::line(&run.project),
            timestamp: text::line(run.started_at.split(['.', 'Z']).next().unwrap_or_default()),
            time: Seconds(reporting::total_ms(run)),
            tally: own.chain(tests).collect(),
            lifecycle,
        }
    }

    /// Made one at a time, as there may be very many.
    fn cases(&self) -> impl Iterator<Item = TestCase> {
        let mut converter = Converter::new();
        let tests = self.run.tests.cases.iter().map(move |case| converter.convert(case));
        self.lifecycle.iter().cloned().chain(tests)
    }
}

#[derive(Default)]
struct Tally {
    tests: u64,
    failures: u64,
    errors: u64,
    skipped: u64,
}

impl FromIterator<Option<Element>> for Tally {
    fn from_iter<I: IntoIterator<Item = Option<Element>>>(elements: I) -> Self {
        let mut tally = Self::default();
        for element in elements {
            tally.tests += 1;
            match element {
                Some(Element::Failure) => tally.failures += 1,
                Some(Element::Error) => tally.errors += 1,
                Some(Element::Skipped) => tally.skipped += 1,
                None => {}
            }
        }
        tally
    }
}
