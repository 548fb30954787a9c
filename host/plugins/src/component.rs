//! One compiled plugin, and what it says about itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use serde_json::Value;
use shakedown_core::config::{PluginKind, PluginSettings};
use wasmtime::component::InstancePre;

use super::bindings::guest;
use super::bindings::guest::plugin::{Configuration, Description, OptionProblem};
use super::distribution::{Id, Origin, Source};
use super::engine::Runtime;
use super::grants::{Capability, Grant, Grants};
use super::instance::{COMPUTE_TIMEOUT, Instance, Launcher, State};
use super::scope::Scope;

const DEFAULT_MEMORY_MIB: usize = 128;

/// What a plugin says through the optional export `plugin-properties`.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    can_split: Option<bool>,
    needs_reset: Option<bool>,
    takes_selection: Option<bool>,
    can_reset_each_test: Option<bool>,
}

/// A plugin that is ready to be called.
#[derive(Debug)]
pub struct Plugin {
    pub id: String,
    pub kind: PluginKind,
    pub origin: Origin,
    pub sha256: String,
    pub version: String,
    pub summary: String,
    /// The JSON Schema of its options.
    pub schema: Value,
    /// Matches the `/`-joined keys of its secret options.
    pub secret_options: GlobSet,
    properties: Properties,
    pub(super) grants: Arc<Grants>,
    pub(super) launcher: Launcher,
}

impl Plugin {
    pub(super) async fn compile(
        runtime: Arc<Runtime>,
        id: Option<&str>,
        Source { bytes, sha256, origin }: Source,
        settings: &PluginSettings,
    ) -> Result<Self> {
        let misnamed = "its name must start with probe-, runner-, formatter- or snapshot-";
        let claim = id.map(|id| PluginKind::split(id).context(misnamed)).transpose()?;
        let built_in = id.filter(|_| origin.is_built_in()).map(str::to_owned);
        let compile = move || runtime.compile(&bytes, built_in.as_deref());
        let component = tokio::task::spawn_blocking(compile).await?;
        let component = component.map_err(|error| {
            let cause = format!("{error:#}");
            let cause = cause.lines().next().unwrap_or_default();
            anyhow!("it is damaged, or no shakedown plugin; build or fetch it again ({cause})")
        })?;
        let mut kinds = claim.iter().map(|(kind, _)| *kind).chain(PluginKind::ALL);
        let kind = kinds.find(|kind| exports(*kind, &component));
        let kind = kind
            .context("it exports none of the interfaces probe, runner, formatter and snapshot")?;

        let memory_mib = settings.memory_mib.unwrap_or(DEFAULT_MEMORY_MIB);
        let mut launcher = Launcher { id: id.unwrap_or("it").to_owned(), component, memory_mib };
        let (description, properties) = describe(&launcher).await?;
        let own_name = &description.name;
        let id: Id = kind.id(own_name).parse()?;
        if let Some((claimed, name)) = claim {
            ensure!(claimed == kind, "it is a {kind}, not a {claimed}; name it {id}.wasm");
            ensure!(own_name == name, "it calls itself {own_name:?}; name it {id}.wasm");
        }
        launcher.id = id.to_string();

        let declared: Result<BTreeSet<Capability>, _> =
            description.capabilities.iter().map(|name| name.parse()).collect();
        let declared = declared.map_err(|cause| anyhow!("it {cause}; upgrade shakedown"))?;
        let mut granted: BTreeSet<Grant> =
            settings.grants.iter().filter_map(|grant| grant.parse().ok()).collect();
        if origin.is_built_in() {
            granted.extend(declared.iter().copied().map(Grant::Capability));
        }

        let schema: Value = serde_json::from_str(&description.options_schema)
            .context("the schema of its options is not JSON")?;
        let globs = description.secret_options.iter();
        let globs = globs.map(|glob| GlobBuilder::new(glob).case_insensitive(true).build());
        let secret_options = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        Ok(Self {
            id: id.to_string(),
            kind,
            origin,
            sha256,
            version: description.version,
            summary: description.summary,
            schema,
            secret_options: secret_options.context("its list of secret options is invalid")?,
            properties,
            grants: Arc::new(Grants { id: id.to_string(), declared, granted }),
            launcher,
        })
    }

    /// Has the plugin check `options`, with no capability.
    pub async fn configure(
        &self,
        options: &Value,
    ) -> Result<Result<Configuration, Vec<OptionProblem>>> {
        let call = async {
            let (mut instance, guest) = start_without_grants(&self.launcher).await?;
            let answer = guest.call_configure(&mut instance.store, &options.to_string()).await;
            instance.check_outcome(answer)
        };
        self.launcher.within(COMPUTE_TIMEOUT, call).await
    }

    /// The `type` that users write.
    pub fn name(&self) -> &str {
        PluginKind::split(&self.id).map_or(&self.id, |(_, name)| name)
    }

    /// The capabilities that it declares.
    pub fn declared(&self) -> &BTreeSet<Capability> {
        &self.grants.declared
    }

    pub fn declares(&self, capability: Capability) -> bool {
        self.declared().contains(&capability)
    }

    /// Whether it both declares `capability` and is granted it.
    pub fn holds(&self, capability: Capability) -> bool {
        self.grants.check(capability).is_ok()
    }

    /// Whether this runner may split a command into several units. One that does not say is assumed
    /// to if it chooses its own arguments, which running part of a command takes.
    pub fn can_split(&self) -> bool {
        self.properties.can_split.unwrap_or_else(|| self.declares(Capability::ProcessArgs))
    }

    /// Whether this runner states that it cannot split a command, which is more than a guess.
    pub fn never_splits(&self) -> bool {
        self.properties.can_split == Some(false)
    }

    /// Whether this runner passes the words of a selection to its test tool.
    pub fn takes_selection(&self) -> bool {
        self.properties.takes_selection == Some(true)
    }

    /// Whether this runner can have the data restored before each test.
    pub fn can_reset_each_test(&self) -> bool {
        self.properties.can_reset_each_test == Some(true)
    }

    /// Whether this runner's tests may use the application's data. One that does not say is assumed
    /// to if it has any way to reach the application.
    pub fn needs_reset(&self) -> bool {
        let ways = [Capability::Network, Capability::Containers, Capability::Process];
        self.properties.needs_reset.unwrap_or_else(|| ways.into_iter().any(|it| self.declares(it)))
    }

    /// The schema of one of its options, if it has that option.
    pub fn option(&self, key: &str) -> Option<&Value> {
        self.schema["properties"].get(key)
    }
}

async fn describe(launcher: &Launcher) -> Result<(Description, Properties)> {
    let call = async {
        let (mut instance, guest) = start_without_grants(launcher).await?;
        let answer = guest.call_describe(&mut instance.store).await;
        Ok((instance.check_outcome(answer)?, read_properties(launcher, &mut instance).await?))
    };
    launcher.within(COMPUTE_TIMEOUT, call).await
}

async fn read_properties(launcher: &Launcher, instance: &mut Instance) -> Result<Properties> {
    let Ok(indices) = guest::plugin_properties::GuestIndices::new(&launcher.component) else {
        return Ok(Properties::default());
    };
    let guest = indices.load(&mut instance.store, &instance.exports)?;
    let answer = guest.call_properties(&mut instance.store).await;
    serde_json::from_str(&instance.check_outcome(answer)?)
        .context("its plugin-properties are invalid")
}

/// An instance with no capability, and the exports that every plugin has.
async fn start_without_grants(launcher: &Launcher) -> Result<(Instance, guest::plugin::Guest)> {
    let indices = guest::plugin::GuestIndices::new(&launcher.component)
        .map_err(|_| anyhow!("it does not export the interface shakedown:plugin/plugin"))?;
    let mut instance = Instance::new(launcher, None, Scope::default()).await?;
    let guest = indices.load(&mut instance.store, &instance.exports)?;
    Ok((instance, guest))
}

fn exports(kind: PluginKind, component: &InstancePre<State>) -> bool {
    match kind {
        PluginKind::Probe => guest::probe::GuestIndices::new(component).is_ok(),
        PluginKind::Runner => guest::runner::GuestIndices::new(component).is_ok(),
        PluginKind::Formatter => guest::formatter::GuestIndices::new(component).is_ok(),
        PluginKind::Snapshot => guest::snapshot::GuestIndices::new(component).is_ok(),
    }
}
