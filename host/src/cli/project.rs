//! From the flags that every command shares to a project, and from there to a plan.

use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use serde_json::{Value, json};
use shakedown_core::config::source::{ConfigFile, DEFAULT_NAMES};
use shakedown_core::config::template::DummyPorts;
use shakedown_core::config::{Config, ConfigError};
use shakedown_core::system::files::Root;
use shakedown_outcomes::Location;
use shakedown_plugins::distribution::Catalog;
use shakedown_plugins::{MissingGrant, Plugins};

use super::console::Console;
use super::parent_config::ParentConfig;
use crate::draft::{Draft, Installed, Request};
use crate::plan;
use crate::plan::Plan;

const DRAFT_NAME: &str = "the drafted config";
const COMPILING: &str = "loading plugins; the first run takes longer, as it compiles them";

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Project")]
pub(super) struct ProjectArgs {
    /// The config: JSON, .mjs or .cjs [default: shakedown.json]
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// The project root [default: the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) cwd: Option<String>,
    /// A Compose file, in place of compose.files; repeat it for more
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) compose_file: Vec<String>,
    /// In place of compose.projectName
    #[arg(long, global = true, value_name = "NAME")]
    project_name: Option<String>,
    /// In place of evidence.directory
    #[arg(long, global = true, value_name = "DIR")]
    evidence_dir: Option<String>,
    /// In place of kubernetes.context
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) context: Option<String>,
    /// Where to look for plugins first, also as `SHAKEDOWN_PLUGIN_DIR` [default: .shakedown/plugins]
    #[arg(long, global = true, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
    /// Use only plugins that are built in or pinned, and download none
    #[arg(long, global = true)]
    pub(super) locked: bool,
    #[arg(skip)]
    pub(super) chosen: ServiceArgs,
    #[arg(skip)]
    pub(super) parent: Option<ParentConfig>,
    /// Where to say that plugins are being compiled.
    #[arg(skip)]
    pub(super) console: Option<Console>,
}

/// Which part of the Compose project to start.
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
pub(super) struct ServiceArgs {
    /// Start only this Compose service and what it depends on; repeat it for more
    #[arg(long, value_name = "NAME")]
    service: Vec<String>,
    /// A Compose profile to start, in place of compose.profiles; repeat it for more
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
}

/// A config that has the right shape. No plugin has been compiled yet.
#[derive(Debug)]
pub(super) struct Project {
    pub(super) root: PathBuf,
    /// `None` for a project that has no config.
    pub(super) source: Option<ConfigFile>,
    /// The config, with the flags laid over it.
    pub(super) document: Value,
    pub(super) config: Config,
    pub(super) plugins: Plugins,
    here: PathBuf,
    chosen_profiles: Vec<String>,
}

impl ProjectArgs {
    /// Where the config is looked for: `--cwd`, else the current directory.
    pub(super) fn directory(&self) -> Result<PathBuf, ConfigError> {
        Ok(self.here()?.join(self.cwd.as_deref().unwrap_or_default()))
    }

    /// Where the paths on the command line start: as [`Self::directory`], but never a parent.
    pub(super) fn typed_in(&self) -> Result<PathBuf, ConfigError> {
        Self { parent: None, ..self.clone() }.directory()
    }

    /// The directory that shakedown behaves as if it ran in.
    fn here(&self) -> Result<PathBuf, ConfigError> {
        let unreadable =
            |error| ConfigError::new(format!("cannot read the current directory: {error}"));
        self.parent.as_ref().map_or_else(
            || std::env::current_dir().map_err(unreadable),
            |it| Ok(it.directory.clone()),
        )
    }

    /// Takes the config of a parent directory, unless a flag says where the project is.
    pub(super) fn look_upward(&mut self) {
        if self.cwd.is_none() && self.config.is_none() && self.compose_file.is_empty() {
            self.parent = self.here().ok().and_then(|here| ParentConfig::find(&here));
        }
    }

    pub(super) fn choosing(&self, chosen: ServiceArgs) -> Self {
        Self { chosen, ..self.clone() }
    }

    pub(super) fn has_config(&self) -> Result<bool, ConfigError> {
        Ok(self.config.is_some() || ConfigFile::find(&self.directory()?).is_some())
    }

    /// What `init` would write. Without `command`, the test command is guessed too.
    pub(super) async fn draft(&self, command: Option<&[String]>) -> Result<Draft, ConfigError> {
        // These flags would make a `compose` section with no files.
        let project = Self { project_name: None, chosen: ServiceArgs::default(), ..self.clone() }
            .project_of(None)?;
        let root = project.open_root()?;
        let request = Request {
            root: root.path(),
            files: project.config.compose.as_ref().map_or(&[], |compose| &compose.files),
            profiles: &self.chosen.profile,
            services: &self.chosen.service,
            command,
            installed: Installed(project.plugins.catalog().ids()),
        };
        Ok(Draft::new(&request).await?)
    }

    /// A project whose config is drafted around `command`, and the draft's warnings. `None` if there
    /// is a config.
    pub(super) async fn drafted(
        &self,
        command: &[String],
    ) -> Result<Option<(Project, Vec<String>)>, ConfigError> {
        if self.has_config()? {
            return Ok(None);
        }
        let Draft { config, doubts, .. } = self.draft(Some(command)).await?;
        Ok(Some((self.project_of(Some(ConfigFile::in_memory(DRAFT_NAME, config)))?, doubts)))
    }

    /// The project, which must have a config.
    pub(super) async fn project(&self) -> Result<Project, ConfigError> {
        let project = self.project_or_bare().await?;
        if project.source.is_some() {
            return Ok(project);
        }
        let (names, directory) = (DEFAULT_NAMES.join(", "), project.root.display());
        Err(ConfigError::new(format!(
            "there is no config in {directory} (none of {names}); `shakedown init` drafts one, and \
             --config names another"
        )))
    }

    /// The project, with every default where it has no config.
    pub(super) async fn project_or_bare(&self) -> Result<Project, ConfigError> {
        let directory = self.directory()?;
        let source = match self.config.clone().or_else(|| ConfigFile::find(&directory)) {
            Some(file) => Some(ConfigFile::read(&directory, &file).await?),
            None => None,
        };
        self.project_of(source)
    }

    /// For commands that work from journals, to which a config that has been broken is no obstacle.
    pub(super) async fn project_even_if_broken(&self) -> Result<Project, ConfigError> {
        match self.project_or_bare().await {
            Err(_) if self.config.is_none() => self.project_of(None),
            project => project,
        }
    }

    /// The project that `source` describes.
    pub(super) fn project_of(&self, source: Option<ConfigFile>) -> Result<Project, ConfigError> {
        let mut document = source.as_ref().map_or(json!({}), |source| source.document.clone());
        if self.chosen != ServiceArgs::default()
            && document["compose"].is_null()
            && self.compose_file.is_empty()
        {
            return Err(ConfigError::new(
                "--service and --profile choose from a Compose project, and the config has no `compose`",
            ));
        }
        self.lay_over(&mut document);
        let config = shakedown_core::config::parse_config(&document)
            .map_err(|error| locate(source.as_ref(), error))?;
        let here = self.here()?;
        let root = shakedown_core::config::project_root(&config, &here);
        let plugins = Plugins::new(self.catalog(&root)?, config.plugins.clone());
        if let Some(console) = self.console.clone() {
            plugins.on_slow_load(move || console.progress(COMPILING));
        }
        Ok(Project {
            root,
            source,
            document,
            config,
            plugins,
            here,
            chosen_profiles: self.chosen.profile.clone(),
        })
    }

    /// `--plugin-dir`, else its variable, from the same directory as `--config`.
    pub(super) fn plugin_directory(&self) -> Result<Option<PathBuf>, ConfigError> {
        let variable = std::env::var_os("SHAKEDOWN_PLUGIN_DIR").filter(|value| !value.is_empty());
        let given = self.plugin_dir.clone().or(variable.map(PathBuf::from));
        given.map(|given| Ok(self.directory()?.join(given))).transpose()
    }

    fn catalog(&self, root: &Path) -> Result<Catalog, ConfigError> {
        Ok(Catalog::open(root, self.plugin_directory()?.as_deref(), self.locked)?)
    }

    /// Sibling keys survive. A section that is no object is left for validation to refuse.
    fn lay_over(&self, document: &mut Value) {
        let Some(sections) = document.as_object_mut() else { return };
        if let Some(cwd) = &self.cwd {
            sections.insert("cwd".to_owned(), json!(cwd));
        }
        let list = |names: &[String]| (!names.is_empty()).then(|| json!(names));
        let context = self.context.as_ref().filter(|_| sections.contains_key("kubernetes"));
        let overrides = [
            ("compose", "files", list(&self.compose_file)),
            ("compose", "services", list(&self.chosen.service)),
            ("compose", "profiles", list(&self.chosen.profile)),
            ("compose", "projectName", self.project_name.as_ref().map(|name| json!(name))),
            ("evidence", "directory", self.evidence_dir.as_ref().map(|path| json!(path))),
            ("kubernetes", "context", context.map(|name| json!(name))),
        ];
        for (section, key, value) in overrides {
            let Some(value) = value else { continue };
            if let Some(section) = sections.entry(section).or_insert(json!({})).as_object_mut() {
                section.insert(key.to_owned(), value);
            }
        }
    }
}

impl Project {
    pub(super) fn dummy_ports(&self) -> DummyPorts {
        DummyPorts::new(&self.document, &self.config.ports)
    }

    /// Compiles the plugins in use, and has each check its entries. A project that has no config is
    /// planned as a bare outcome tree.
    pub(super) async fn plan(&self) -> Result<Plan, ConfigError> {
        let (mut config, bare) = (self.config.clone(), self.source.is_none());
        if bare {
            config.outcomes.get_or_insert_default();
        }
        self.plugins.load_for(&config).await?;
        let plan = plan::resolve_config(config, &self.document, &self.here, &self.plugins).await;
        let plan =
            plan.and_then(|plan| plan.check_compose_names(&self.chosen_profiles).map(|()| plan));
        Ok(Plan { bare, config_id: self.config_id(), ..plan.map_err(|error| self.locate(error))? })
    }

    /// A draft has no file, so it is known by its command.
    fn config_id(&self) -> String {
        let (name, test) = (self.source.as_ref().map(|it| &*it.name), &self.document["test"]);
        let command = (name == Some(DRAFT_NAME)).then(|| [&test["executable"], &test["args"]]);
        json!([name, test["cwd"], command]).to_string()
    }

    /// The grants that the plugins of the project and of its tree declare, and lack. `tree` is the
    /// value of `--outcomes-dir`.
    pub(super) async fn missing_grants(&self, tree: Option<&Path>) -> Vec<MissingGrant> {
        let runners = Location::new(&self.root, tree, &self.config).runner_ids();
        let ids = &self.config.plugin_ids() | &runners;
        let missing = ids.iter().map(|id| self.plugins.missing_grant(id, runners.contains(id)));
        join_all(missing).await.into_iter().flatten().collect()
    }

    /// Adds the config's name and line to a refusal of one of its keys.
    pub(super) fn locate(&self, error: ConfigError) -> ConfigError {
        locate(self.source.as_ref(), error)
    }

    pub(super) fn open_root(&self) -> Result<Root, ConfigError> {
        shakedown_core::config::open_root(&self.root)
    }
}

fn locate(source: Option<&ConfigFile>, error: ConfigError) -> ConfigError {
    match source {
        Some(source) => source.locate(error),
        None => error,
    }
}
