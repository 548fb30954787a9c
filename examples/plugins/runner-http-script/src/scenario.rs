//! The scenario language, which `scenarios.md` describes.

use serde_json::Value;

/// One request, and what is done with its response.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Step {
    pub(crate) line: usize,
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<String>,
    /// Each with the number of its line.
    pub(crate) checks: Vec<(usize, Check)>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Check {
    Status(u16),
    Header { name: String, text: String },
    Body(String),
    Json { pointer: String, value: Value },
    Capture { name: String, pointer: String },
}

pub(crate) fn parse(text: &str) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        parse_line(number, line, &mut steps).map_err(|cause| format!("line {number}: {cause}"))?;
    }
    let expects =
        |step: &Step| step.checks.iter().any(|(_, check)| !matches!(check, Check::Capture { .. }));
    match steps.iter().find(|step| !expects(step)) {
        Some(step) => Err(format!("line {}: the request has no expect line", step.line)),
        None if steps.is_empty() => Err("it holds no request".into()),
        None => Ok(steps),
    }
}

fn parse_line(line: usize, text: &str, steps: &mut Vec<Step>) -> Result<(), &'static str> {
    let (word, rest) = first_word(text);
    if word.bytes().all(|byte| byte.is_ascii_uppercase()) {
        if !rest.starts_with('/') {
            return Err("a request's path starts with /, as it follows the base URL");
        }
        steps.push(Step { line, method: word.into(), path: rest.into(), ..Step::default() });
        return Ok(());
    }
    let step = steps.last_mut().ok_or("a scenario starts with a request, such as GET /")?;
    match word {
        "header" => step.headers.push(header(rest)?),
        "body" => step.body.push(rest.into()),
        "expect" => step.checks.push((line, expectation(rest)?)),
        "capture" => {
            let (name, rest) = first_word(rest);
            step.checks.push((line, Check::Capture { name: name.into(), pointer: pointer(rest)? }));
        }
        _ => return Err("a line starts with a method, header, body, expect or capture"),
    }
    Ok(())
}

fn expectation(text: &str) -> Result<Check, &'static str> {
    match first_word(text) {
        ("status", code) => code.parse().map(Check::Status).or(Err("a status is a number")),
        ("header", rest) => header(rest).map(|(name, text)| Check::Header { name, text }),
        ("body", "") => Err("expect body needs the text to look for"),
        ("body", text) => Ok(Check::Body(text.into())),
        ("json", rest) => {
            let (at, value) = first_word(rest);
            let value = serde_json::from_str(value).or(Err("the expected value is not JSON"))?;
            Ok(Check::Json { pointer: pointer(at)?, value })
        }
        _ => Err("expect is followed by status, header, body or json"),
    }
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("a header is written Name: value")?;
    Ok((name.trim().into(), value.trim().into()))
}

fn pointer(text: &str) -> Result<String, &'static str> {
    text.starts_with('/').then(|| text.into()).ok_or("a JSON pointer starts with /")
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let clean = parse("GET /é\nexpect status 200\n").unwrap();
        assert_eq!(parse("\u{feff}GET /é\r\n  expect status 200\r\n\r\n").unwrap(), clean);
    }

    #[test]
    fn a_scenario_that_could_not_fail_or_would_leave_the_base_is_refused() {
        for (text, cause) in [
            ("# nothing\n", "it holds no request"),
            ("GET /\ncapture id /id", "line 1: the request has no expect line"),
            ("GET /\nexpect body", "line 2: expect body needs"),
            ("GET /\nexpcet status 200", "line 2: a line starts with"),
            ("GET http://elsewhere/", "line 1: a request's path starts with /"),
        ] {
            assert!(parse(text).unwrap_err().starts_with(cause), "{text}");
        }
    }
}
