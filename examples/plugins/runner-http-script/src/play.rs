//! Sends a scenario's requests and judges the answers.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Instant;

use serde_json::Value;
use shakedown_sdk::Result;
use shakedown_sdk::http::{Request, Response};
use shakedown_sdk::report::{self, Case, Status};

use crate::scenario::{Check, Step};

const BODY_LIMIT: u64 = 8 << 20;
const EXCERPT_CHARACTERS: usize = 2000;

/// Reports a case for each step, up to the first that fails, and returns that failure.
pub(crate) fn play(steps: &[Step], base: &str, unit: &str) -> Result<Option<String>> {
    let mut player = Player { base: base.trim_end_matches('/'), ..Player::default() };
    for step in steps {
        let started = Instant::now();
        let failure = player.step(step).err();
        let name = format!("{} {} (line {})", step.method, step.path, step.line);
        let mut case = Case::new(name, Status::Passed);
        case.duration = Some(started.elapsed());
        if let Some(failure) = &failure {
            (case.status, case.message) = (Status::Failed, failure.clone());
            case.output = player.body.chars().take(EXCERPT_CHARACTERS).collect();
        }
        report::case(unit, case)?;
        if failure.is_some() {
            return Ok(failure);
        }
    }
    Ok(None)
}

#[derive(Default)]
struct Player<'a> {
    base: &'a str,
    captured: BTreeMap<String, String>,
    /// The body of the last response.
    body: String,
}

impl Player<'_> {
    fn step(&mut self, step: &Step) -> Result<(), String> {
        let response = self.send(step).map_err(|error| format!("line {}: {error}", step.line))?;
        step.checks.iter().try_for_each(|(line, check)| {
            self.check(check, &response).map_err(|cause| format!("line {line}: {cause}"))
        })
    }

    fn send(&mut self, step: &Step) -> Result<Response> {
        self.body.clear();
        let url = format!("{}{}", self.base, self.fill(&step.path));
        let mut request = Request::new(&step.method, url).body(self.fill(&step.body.join("\n")));
        for (name, value) in &step.headers {
            request = request.header(name, self.fill(value));
        }
        let (mut response, mut body) = (request.send()?, Vec::new());
        response.body.by_ref().take(BODY_LIMIT).read_to_end(&mut body)?;
        self.body = String::from_utf8_lossy(&body).into_owned();
        Ok(response)
    }

    fn check(&mut self, check: &Check, response: &Response) -> Result<(), String> {
        let require = |holds: bool, otherwise: String| holds.then_some(()).ok_or(otherwise);
        match check {
            Check::Status(status) => {
                let found = response.status;
                require(found == *status, format!("expected status {status}, got {found}"))
            }
            Check::Header { name, text } => {
                let found = response.header(name).ok_or(format!("there is no {name} header"))?;
                let text = self.fill(text);
                require(
                    found.contains(&text),
                    format!("expected {text:?} in {name}, got {found:?}"),
                )
            }
            Check::Body(text) => {
                let text = self.fill(text);
                require(self.body.contains(&text), format!("expected {text:?} in the body"))
            }
            Check::Json { pointer, value } => {
                let found = self.json(pointer)?;
                require(found == *value, format!("expected {value} at {pointer}, got {found}"))
            }
            Check::Capture { name, pointer } => {
                let found = self.json(pointer)?;
                let text = found.as_str().map_or_else(|| found.to_string(), str::to_owned);
                self.captured.insert(format!("${{{name}}}"), text);
                Ok(())
            }
        }
    }

    fn json(&self, pointer: &str) -> Result<Value, String> {
        let document: Value = serde_json::from_str(&self.body).or(Err("the body is not JSON"))?;
        document.pointer(pointer).cloned().ok_or(format!("the body has nothing at {pointer}"))
    }

    fn fill(&self, text: &str) -> String {
        self.captured.iter().fold(text.to_owned(), |text, (mark, value)| text.replace(mark, value))
    }
}
