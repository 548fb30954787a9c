//! The docker CLI's own settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use shakedown_core::system::text;

const FILE_LIMIT: u64 = 16 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CliConfig {
    pub(crate) current_context: String,
    pub(crate) cli_plugins_extra_dirs: Option<Vec<PathBuf>>,
}

impl CliConfig {
    /// `variable` gives the value of a variable that is set and not empty.
    pub(crate) fn directory(variable: impl Fn(&str) -> Option<String>) -> PathBuf {
        let path = |name| variable(name).map(PathBuf::from);
        path("DOCKER_CONFIG")
            .or_else(|| Some(path("HOME").or_else(std::env::home_dir)?.join(".docker")))
            .unwrap_or_default()
    }

    /// The CLI also carries on with its defaults when it cannot read this file.
    pub(crate) fn read(directory: &Path) -> Self {
        read_json(&directory.join("config.json")).unwrap_or_default()
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_str(&text::read(path, FILE_LIMIT)?)?)
}
