//! From a config to one validated, immutable plan.

pub(crate) mod config;
mod display;
mod error;
mod resolve;
mod rules;
pub(crate) mod secrets;
pub(crate) mod shape;
pub(crate) mod source;
pub(crate) mod template;
pub(crate) mod values;

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use self::config::{Config, ProcessService};
pub use self::error::ConfigError;
pub(crate) use self::error::Key;
pub(crate) use self::resolve::resolve_config;
pub use self::resolve::resolve_plan;
use self::template::StandIns;
use self::values::{Millis, Name};
use crate::evidence::redact::Redactor;
use crate::plugin::{Entry, Plugins};
use crate::system::files::Root;
use crate::system::path::RelativePath;

/// Everything that a run will do, checked and with its plugins compiled.
#[derive(Clone)]
pub struct Plan {
    /// The project root, as an absolute path with links untouched.
    pub(crate) root: PathBuf,
    pub(crate) config: Config,
    /// The config as written, which the green ledger's fingerprint covers.
    pub(crate) document: Value,
    /// Whether it stands for an outcome tree that has no config. Such a run has no cap and no stamps.
    pub(crate) bare: bool,
    pub(crate) plugins: Plugins,
    /// `config.processes`, each after those that it depends on.
    pub(crate) processes: Vec<(Name, ProcessService)>,
    pub(crate) probes: Vec<Probe>,
    pub(crate) test: Option<Test>,
    pub(crate) formatters: Vec<Entry>,
    pub(crate) stand_ins: StandIns,
    pub(crate) redactor: Redactor,
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Plan({})", self.to_json())
    }
}

impl Plan {
    /// The project root.
    pub fn root(&self) -> &Path {
        &self.root
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Probe {
    pub(crate) entry: Entry,
    /// The limit for one attempt.
    pub(crate) timeout: Millis,
    /// `None` lets the pause adapt.
    pub(crate) interval: Option<Duration>,
}

#[derive(Debug, Clone)]
pub(crate) struct Test {
    pub(crate) entry: Entry,
    pub(crate) cwd: Option<RelativePath>,
    pub(crate) files: Option<Vec<String>>,
    pub(crate) workers: usize,
    pub(crate) base_url: Option<String>,
}

/// Reads a config into its types. Plugins' options are left to [`resolve_plan`].
pub(crate) fn parse_config(document: &Value) -> Result<Config, ConfigError> {
    let document = shape::normalise(document, &Key::root())?;
    if document.get("config").is_some() {
        return Err(Key::new("config").error("is an option of the command line, not of a file"));
    }
    shape::check(&document, &Config::schema(), &Key::root(), &[])?;
    shape::deserialize(&document, &Key::root())
}

/// The project root: the config's `cwd`, from `base`, with `.` and `..` resolved as text.
pub(crate) fn project_root(config: &Config, base: &Path) -> PathBuf {
    let mut root = PathBuf::new();
    for part in base.join(config.cwd.as_deref().unwrap_or(".")).components() {
        match part {
            Component::ParentDir => drop(root.pop()),
            Component::CurDir => {}
            other => root.push(other),
        }
    }
    root
}

pub(crate) fn open_root(path: &Path) -> Result<Root, ConfigError> {
    let refuse = |error| format!("cannot open the project root {}: {error}", path.display());
    Root::open(path).map_err(|error| ConfigError::new(refuse(error)))
}
