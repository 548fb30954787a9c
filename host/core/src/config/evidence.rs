//! The `evidence` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Options;
use crate::system::path::RelativePath;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Evidence {
    /// Where the evidence goes.
    pub directory: RelativePath,
    /// When to save `ps.json`, `logs.txt` and `test.log`.
    pub capture: Capture,
    /// The size limit for each of the three.
    #[schemars(range(min = 1, max = 10_485_760))]
    pub max_log_bytes: usize,
    /// Remove colour codes from them.
    pub strip_ansi: bool,
    /// Formatter plugins, each a name or an object with `type` and its options.
    pub formats: Vec<Format>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            directory: RelativePath::literal(".compose-sandbox-logs"),
            capture: Capture::OnFailure,
            max_log_bytes: 1 << 20,
            strip_ansi: true,
            formats: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Capture {
    Always,
    OnFailure,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a formatter's name, or an object with its type")]
pub enum Format {
    Named(String),
    WithOptions {
        #[serde(rename = "type")]
        kind: String,
        #[serde(flatten)]
        options: Options,
    },
}

impl Format {
    pub fn parts(&self) -> (&str, Options) {
        match self {
            Self::Named(kind) => (kind, Options::new()),
            Self::WithOptions { kind, options } => (kind, options.clone()),
        }
    }
}
