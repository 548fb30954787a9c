//! Probes: one attempt at finding out whether something is ready.

use serde_json::Value;

use crate::{Capability, ErrorKind, Options, Problems, Result};

/// A readiness probe. The host calls [`attempt`](Self::attempt) until it is ready, and owns the
/// pauses and the deadline.
pub trait Probe: Options {
    /// The `type` that users write. The file must be named `probe-<NAME>.wasm`.
    const NAME: &str;
    /// What the probe may use.
    const CAPABILITIES: &[Capability];
    /// Options to mask, as case-insensitive globs over `/`-joined keys, such as `headers/*token*`.
    const SECRETS: &[&str] = &[];

    /// Names this probe in progress lines and errors, such as `tcp localhost:5432`.
    fn label(&self) -> String;

    /// Makes one attempt. An error means "not yet", so `?` does the right thing on a refused
    /// connection; one made with [`Error::invalid`](crate::Error::invalid) ends the run.
    fn attempt(&self) -> Result<Readiness>;

    /// Refuses options that their types alone let through.
    fn validate(&self, _problems: &mut Problems) {}

    /// Two probes of this type with the same identity are refused as duplicates.
    fn identity(&self) -> String {
        self.label()
    }

    /// The options as `--dry-run` shows them.
    fn resolved(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

/// The answer of one attempt.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It would serve a client now.
    Ready,
    /// Not yet, and why.
    NotYet(String),
    /// It will never be ready.
    Failed {
        /// The cause, for the user.
        message: String,
        /// The exit code for the run, when a service or program supplied one.
        exit_code: Option<u8>,
    },
}

impl Readiness {
    /// Not ready yet, for this reason.
    pub fn not_yet(reason: impl Into<String>) -> Self {
        Self::NotYet(reason.into())
    }

    /// Never going to be ready, for this reason.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), exit_code: None }
    }

    /// Ready if `holds`, else not yet for the reason `otherwise`.
    pub fn when(holds: bool, otherwise: impl Into<String>) -> Self {
        if holds { Self::Ready } else { Self::not_yet(otherwise) }
    }

    pub(crate) fn of_attempt(attempt: Result<Self>) -> Self {
        attempt.unwrap_or_else(|error| match error.kind() {
            ErrorKind::Denied | ErrorKind::Invalid => Self::failed(error.to_string()),
            _ => Self::not_yet(error.to_string()),
        })
    }
}
