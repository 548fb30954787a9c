//! The `service-completed` probe.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::{Capability, Probe, Problems, Readiness, Result};
use shared::{Service, summary};

/// Ready when every replica of a one-shot service has exited with code 0.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Completed {
    #[serde(flatten)]
    service: Service,
}

impl Probe for Completed {
    const NAME: &str = "service-completed";
    const CAPABILITIES: &[Capability] = &[Capability::Services];

    fn validate(&self, problems: &mut Problems) {
        self.service.validate(problems);
    }

    fn label(&self) -> String {
        format!("service-completed {}", self.service)
    }

    fn attempt(&self) -> Result<Readiness> {
        let service = &self.service;
        service.judge(|replica| {
            Ok(match (replica.state.as_str(), replica.exit_code) {
                ("exited", Some(0)) => Readiness::Ready,
                ("exited", Some(code)) => Readiness::Failed {
                    message: format!(
                        "service {service} completed with failure: {}",
                        summary(replica)
                    ),
                    exit_code: code.try_into().ok(),
                },
                ("exited", None) => Readiness::not_yet("it has exited, but its code is not known"),
                (state, _) => Readiness::not_yet(format!("its state is {state}")),
            })
        })
    }
}

shakedown_sdk::export!(probe: Completed);
