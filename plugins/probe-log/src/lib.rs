//! The `log` probe.

use std::io::{BufRead, BufReader, Read};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::services::Replica;
use shakedown_sdk::{Capability, Probe, Problems, Readiness, Result};
use shared::{Pattern, Service, summary, without_colours};

/// A longer line is searched in pieces of this size, so that no log can exhaust the memory.
const LINE_LIMIT: u64 = 1 << 20;

/// Ready when every replica of a service has printed a matching line since it last started.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Log {
    #[serde(flatten)]
    service: Service,
    /// A regular expression, looked for in each line with its colours removed.
    pattern: Pattern,
    /// How many lines must match.
    #[serde(default = "once")]
    #[schemars(range(min = 1))]
    times: u32,
}

fn once() -> u32 {
    1
}

impl Log {
    /// Counts matching lines, and stops reading once there are enough.
    fn count(&self, log: impl Read) -> Result<u32> {
        let mut log = BufReader::with_capacity(64 << 10, log);
        let (mut line, mut count) = (Vec::new(), 0);
        while count < self.times && (&mut log).take(LINE_LIMIT).read_until(b'\n', &mut line)? > 0 {
            let text = String::from_utf8_lossy(&line);
            let text = without_colours(text.trim_end_matches(['\r', '\n']));
            count += u32::from(self.pattern.is_in(&text));
            line.clear();
        }
        Ok(count)
    }

    fn judge(&self, replica: &Replica) -> Result<Readiness> {
        let Self { service, pattern, times } = self;
        let shortfall = match self.count(replica.logs()?)? {
            count if count == *times => return Ok(Readiness::Ready),
            0 => format!("no line matches {pattern}"),
            count => format!("only {count} of {times} lines match {pattern}"),
        };
        Ok(if replica.state == "exited" {
            let summary = summary(replica);
            Readiness::failed(format!("service {service} has exited, and {shortfall}: {summary}"))
        } else {
            Readiness::NotYet(shortfall)
        })
    }
}

impl Probe for Log {
    const NAME: &str = "log";
    const CAPABILITIES: &[Capability] = &[Capability::Services];

    fn validate(&self, problems: &mut Problems) {
        self.service.validate(problems);
    }

    fn label(&self) -> String {
        format!("log {} {}", self.service, self.pattern)
    }

    fn attempt(&self) -> Result<Readiness> {
        self.service.judge(|replica| self.judge(replica))
    }
}

shakedown_sdk::export!(probe: Log);

#[cfg(test)]
mod tests {
    use super::*;

    fn count(log: &[u8]) -> u32 {
        let options = r#"{"service": "db", "pattern": "is ready$", "times": 9}"#;
        shakedown_sdk::parse_options::<Log>(options).unwrap().count(log).unwrap()
    }

    #[test]
    fn line_ends_colours_and_bad_bytes_hide_no_match() {
        assert_eq!(count(b"is ready\r\n\xff is \x1b[32mready\x1b[0m\nis ready?\nis ready"), 3);
    }

    #[test]
    fn a_huge_line_is_read_past() {
        assert_eq!(count(&[&vec![b'x'; 2 << 20][..], b"\nis ready\n"].concat()), 1);
    }
}
