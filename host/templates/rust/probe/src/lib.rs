use std::io::{BufRead, BufReader};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::net::Endpoint;
use shakedown_sdk::{Capability, Probe, Readiness, Result};

/// Waits for a server's first line.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Plugin {
    #[serde(flatten)]
    endpoint: Endpoint,
    /// What the line must start with.
    #[serde(default = "mail_greeting")]
    greeting: String,
}

fn mail_greeting() -> String {
    "220".into()
}

impl Probe for Plugin {
    const NAME: &str = "{{name}}";
    const CAPABILITIES: &[Capability] = &[Capability::Network];

    fn label(&self) -> String {
        format!("{} {}", Self::NAME, self.endpoint)
    }

    fn attempt(&self) -> Result<Readiness> {
        let mut line = String::new();
        BufReader::new(self.endpoint.connect()?).read_line(&mut line)?;
        let reason = format!("it said {:?}", line.trim_end());
        Ok(Readiness::when(line.starts_with(&self.greeting), reason))
    }
}

shakedown_sdk::export!(probe: Plugin);

#[cfg(test)]
mod tests {
    use shakedown_sdk::testing::Host;

    use super::*;

    #[test]
    fn only_the_greeting_is_ready() {
        let mut host = Host::default();
        host.peer("421 busy\r\n").peer("220 hello\r\n");
        let options = r#"{"host": "mail", "port": 25}"#;
        let busy = Readiness::not_yet(r#"it said "421 busy""#);
        assert_eq!(host.attempt::<Plugin>(options), busy);
        assert_eq!(host.attempt::<Plugin>(options), Readiness::Ready);
    }
}
