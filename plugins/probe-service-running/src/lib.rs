//! The `service-running` probe.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_sdk::{Capability, Probe, Problems, Readiness, Result};
use shared::{Service, summary};

/// Ready when every replica of a service is running, and none is marked unhealthy.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Running {
    #[serde(flatten)]
    service: Service,
}

impl Probe for Running {
    const NAME: &str = "service-running";
    const CAPABILITIES: &[Capability] = &[Capability::Services];

    fn validate(&self, problems: &mut Problems) {
        self.service.validate(problems);
    }

    fn label(&self) -> String {
        format!("service-running {}", self.service)
    }

    fn attempt(&self) -> Result<Readiness> {
        let service = &self.service;
        service.judge(|replica| {
            Ok(match (replica.state.as_str(), replica.health.as_deref()) {
                ("running", Some("unhealthy")) => {
                    Readiness::not_yet("it is running, but unhealthy")
                }
                ("running", _) => Readiness::Ready,
                ("exited", _) => Readiness::failed(format!(
                    "service {service} has exited: {}; for a one-shot job, use service-completed",
                    summary(replica)
                )),
                (state, _) => Readiness::not_yet(format!("its state is {state}")),
            })
        })
    }
}

shakedown_sdk::export!(probe: Running);
