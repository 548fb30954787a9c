//! The plugin host: finding, compiling and calling components, and all that they may access.
//!
//! This crate is internal to shakedown, and any release may change it.
#![allow(missing_docs, missing_debug_implementations, reason = "it has no users of its own")]

mod bindings;
mod child_output;
mod compiler;
mod component;
pub mod distribution;
mod engine;
mod entry;
mod formatter;
mod grants;
mod imports;
mod instance;
mod limits;
mod probe;
mod report_files;
mod resources;
mod runner;
mod scope;
mod snapshot;
mod stderr_tail;

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde_json::Value;
use shakedown_core::config::{Config, ConfigError, PluginKind, PluginSettings, parse_config};
use shakedown_core::system::{Locked, text};

pub use self::component::Plugin;
use self::distribution::Catalog;
use self::engine::Runtime;
pub use self::entry::ConfiguredPlugin;
pub use self::formatter::{FormatterInput, OutputFile};
pub use self::grants::{Capability, MissingGrant, check_grant};
pub use self::probe::{Prober, Readiness};
pub use self::runner::Selection;
pub use self::scope::{
    CaseDetails, GroupSource, HostAccess, Passthrough, ResultSink, RunnerJob, RunnerOutput, Scope,
    SnapshotAccess, UnitKind, Verdict,
};
pub use self::snapshot::Snapshotter;

/// Longer than it usually takes to load a plugin that has been compiled before.
const SLOW_LOAD: Duration = Duration::from_millis(150);

type Callback = Box<dyn FnOnce() + Send>;

/// The plugins that a project can use. Each is compiled when it is first asked for.
#[derive(Clone)]
pub struct Plugins(Arc<Shared>);

struct Shared {
    catalog: Catalog,
    settings: IndexMap<String, PluginSettings>,
    runtime: OnceLock<Result<Arc<Runtime>, String>>,
    loaded: Mutex<BTreeMap<String, Arc<Plugin>>>,
    on_slow_load: Mutex<Option<Callback>>,
}

impl std::fmt::Debug for Plugins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Plugins").field(&self.0.loaded.locked().keys()).finish()
    }
}

impl Plugins {
    /// Compiles the plugins that `config` names: from `.shakedown/plugins/` below `root`, from its
    /// lock, or from among the built-ins.
    pub async fn load(root: &Path, config: &Value) -> Result<Self, ConfigError> {
        let config = parse_config(config)?;
        let plugins = Self::new(Catalog::open(root, None, false)?, config.plugins.clone());
        plugins.load_for(&config).await?;
        Ok(plugins)
    }

    #[doc(hidden)]
    pub fn new(catalog: Catalog, settings: IndexMap<String, PluginSettings>) -> Self {
        let (runtime, loaded, on_slow_load) = Default::default();
        Self(Arc::new(Shared { catalog, settings, runtime, loaded, on_slow_load }))
    }

    /// Has `callback` called once, when a plugin is first slow to load, as it is while being compiled.
    #[doc(hidden)]
    pub fn on_slow_load(&self, callback: impl FnOnce() + Send + 'static) {
        *self.0.on_slow_load.locked() = Some(Box::new(callback));
    }

    #[doc(hidden)]
    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    /// Compiles, in parallel, those of the plugins named by `config` that exist.
    #[doc(hidden)]
    pub async fn load_for(&self, config: &Config) -> Result<()> {
        try_join_all(config.plugin_ids().iter().map(|id| self.get(id))).await.map(drop)
    }

    /// The plugin of this id, compiled if need be. `None` when there is no such plugin.
    #[doc(hidden)]
    pub async fn get(&self, id: &str) -> Result<Option<Arc<Plugin>>> {
        if let Some(plugin) = self.loaded(id) {
            return Ok(Some(plugin));
        }
        let Some(source) = self.0.catalog.read(id, self.settings(id).replace).await? else {
            return Ok(None);
        };
        let plugin = Arc::new(self.compile(Some(id), source).await?);
        self.0.loaded.locked().insert(id.to_owned(), Arc::clone(&plugin));
        Ok(Some(plugin))
    }

    /// What the config says about the plugin of this id.
    #[doc(hidden)]
    pub fn settings(&self, id: &str) -> PluginSettings {
        self.0.settings.get(id).cloned().unwrap_or_default()
    }

    /// Compiles a plugin that need not be in the catalog. With no `id` to hold it to, it is taken
    /// for what it says it is, and granted nothing.
    #[doc(hidden)]
    pub async fn compile(&self, id: Option<&str>, source: distribution::Source) -> Result<Plugin> {
        let start = || Runtime::new().map(Arc::new).map_err(|error| format!("{error:#}"));
        let runtime = self.0.runtime.get_or_init(start).clone();
        let runtime =
            runtime.map_err(|cause| anyhow!("cannot start the plugin engine: {cause}"))?;
        let settings = id.map(|id| self.settings(id)).unwrap_or_default();
        let heading = match id {
            Some(id) => format!("cannot load the plugin {id} ({})", source.origin),
            None => format!("cannot load {}", source.origin),
        };
        let mut compiling = pin!(Plugin::compile(runtime, id, source, &settings));
        if let Ok(plugin) = tokio::time::timeout(SLOW_LOAD, &mut compiling).await {
            return plugin.context(heading);
        }
        if let Some(callback) = self.0.on_slow_load.locked().take() {
            callback();
        }
        compiling.await.context(heading)
    }

    #[doc(hidden)]
    pub fn loaded(&self, id: &str) -> Option<Arc<Plugin>> {
        self.0.loaded.locked().get(id).cloned()
    }

    /// Every plugin compiled so far, by id.
    #[doc(hidden)]
    pub fn in_use(&self) -> Vec<Arc<Plugin>> {
        self.0.loaded.locked().values().cloned().collect()
    }

    /// The first grant that the plugin of this id declares and lacks. One that cannot be loaded
    /// has a greater fault, which whoever uses it reports.
    #[doc(hidden)]
    pub async fn missing_grant(&self, id: &str, runs_a_group: bool) -> Option<MissingGrant> {
        let plugin =
            self.get(id).await.ok()?.filter(|plugin| plugin.kind != PluginKind::Formatter)?;
        plugin.grants.missing(runs_a_group)
    }

    /// Says that there is no `kind` called `name`, and what there is, in words that follow a key.
    #[doc(hidden)]
    pub fn unknown(&self, kind: PluginKind, name: &str) -> String {
        let (ids, prefix) = (self.0.catalog.ids(), kind.id(""));
        let names: Vec<_> = ids.iter().filter_map(|id| id.strip_prefix(&prefix)).collect();
        let nearest = text::suggestion(name, names.iter().copied());
        format!("names an unknown {kind} type {name:?} (installed: {}){nearest}", names.join(", "))
    }
}
