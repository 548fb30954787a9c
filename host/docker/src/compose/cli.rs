//! Running Compose.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use shakedown_core::children::Children;
use shakedown_core::config::{Cleanup, Compose};
use shakedown_core::system::process::Command;
use shakedown_core::system::text;

use super::files::{self, Variables};
use super::version::{ComposeVersion, INSTALL};
use super::{cli_plugin, failure};

pub(super) const PS: [&str; 4] = ["ps", "-a", "--format", "json"];
pub(super) const NAME_VARIABLE: &str = "COMPOSE_PROJECT_NAME";
const DETAIL_BYTES: usize = 500;

/// What Compose prints is read here, whatever the user has chosen for their own terminal.
const PLAIN_OUTPUT: [(&str, &str); 3] =
    [("COMPOSE_ANSI", "never"), ("COMPOSE_PROGRESS", "auto"), ("COMPOSE_STATUS_STDOUT", "false")];

/// Variables that would change how Compose itself runs.
const COMPOSES_OWN: [&str; 8] = [
    "PATH",
    "HOME",
    "LD_PRELOAD",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
];

/// A Compose command line, up to its subcommand. It is stored in journals.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cli {
    executable: String,
    prefix_args: Vec<String>,
    root: PathBuf,
    files: Vec<PathBuf>,
    env_file: Option<PathBuf>,
    project: Option<String>,
    profiles: Vec<String>,
    /// The services that `up` and `config` are about. With none, they are about all.
    #[serde(skip)]
    services: Vec<String>,
    /// Whether it is known to be plain `docker compose`, and no command of the user's own.
    #[serde(skip)]
    is_default: bool,
}

impl Cli {
    pub(super) fn new(config: &Compose, root: &Path) -> Self {
        Self {
            executable: config.executable().to_owned(),
            prefix_args: config.prefix_args().into_iter().map(str::to_owned).collect(),
            root: root.to_owned(),
            files: config.files.iter().map(|file| root.join(file)).collect(),
            env_file: config.env_file.as_ref().map(|file| root.join(file)),
            project: None,
            services: Vec::new(),
            is_default: !config.has_own_command(),
            profiles: config.profiles.iter().map(ToString::to_string).collect(),
        }
    }

    pub(super) fn named(self, project: &str) -> Self {
        Self { project: Some(project.to_owned()), ..self }
    }

    pub(super) fn for_services(self, services: Vec<String>) -> Self {
        Self { services, ..self }
    }

    pub(super) fn with_profiles(mut self, profiles: impl IntoIterator<Item = String>) -> Self {
        self.profiles.extend(profiles);
        self
    }

    /// Whether some of the project's services may be left out.
    pub(super) fn has_selection(&self) -> bool {
        !self.services.is_empty()
    }

    /// A subcommand, followed by the chosen services.
    pub(super) fn on_services<'a>(&'a self, subcommand: &[&'a str]) -> Vec<&'a str> {
        subcommand.iter().copied().chain(self.services.iter().map(String::as_str)).collect()
    }

    /// The variables that make a bare `docker compose` read the same files.
    pub(super) fn file_variables(&self) -> Vec<(String, String)> {
        let files: Vec<_> = self.files.iter().map(|file| file.to_string_lossy()).collect();
        let separator = if files.iter().any(|file| file.contains(':')) { "\n" } else { ":" };
        vec![
            ("COMPOSE_FILE".to_owned(), files.join(separator)),
            ("COMPOSE_PATH_SEPARATOR".to_owned(), separator.to_owned()),
        ]
    }

    pub(super) fn with_file(&self, file: PathBuf) -> Self {
        Self { files: [self.files.clone(), vec![file]].concat(), ..self.clone() }
    }

    pub(super) fn with_only_file(&self, file: PathBuf) -> Self {
        Self { files: vec![file], ..self.clone() }
    }

    /// The same project by its name alone, for when its files can no longer be loaded.
    pub(super) fn without_files(&self) -> Self {
        let root = self.root.ancestors().find(|directory| directory.is_dir());
        let root = root.unwrap_or(&self.root).to_owned();
        Self { root, files: Vec::new(), env_file: None, profiles: Vec::new(), ..self.clone() }
    }

    pub(super) fn command(&self, tail: &[impl AsRef<str>]) -> Command {
        let files = self.files.iter().flat_map(|file| [Path::new("-f"), file]);
        Command::new(&self.executable, &self.root)
            .args(&self.prefix_args)
            .args(files)
            .args(self.env_file.iter().flat_map(|file| [Path::new("--env-file"), file]))
            .args(self.project.iter().flat_map(|name| ["-p", name]))
            .args(self.profiles.iter().flat_map(|name| ["--profile", name]))
            .args(tail.iter().map(AsRef::as_ref))
            // Else Compose 2.26 would fill in the user's own value, in place of the name after `-p`.
            .envs(self.project.iter().map(|name| (NAME_VARIABLE, name)))
    }

    /// The command line, as someone in the project root would type it.
    pub(super) fn as_typed(&self) -> String {
        let command = self.command(&[""; 0]);
        let words = command.args.iter().map(|word| {
            let word = Path::new(word);
            let word = word.strip_prefix(&self.root).unwrap_or(word).to_string_lossy();
            shlex::try_quote(&word).map_or_else(|_| word.to_string(), String::from)
        });
        std::iter::once(self.executable.clone()).chain(words).collect::<Vec<_>>().join(" ")
    }

    /// Runs a subcommand and returns its standard output.
    pub(super) async fn run(
        &self,
        children: &Children,
        tail: &[impl AsRef<str>],
    ) -> Result<String> {
        let mut command = self.command(tail).envs(PLAIN_OUTPUT);
        if self.is_default {
            command = cli_plugin::without_docker(command, |name| children.variable(name));
        }
        let output = children.output(command).await?;
        if output.exit.success() {
            return Ok(output.stdout);
        }
        let words: Vec<_> = tail.iter().map(AsRef::as_ref).collect();
        bail!(failure::describe(&self.as_typed(), &words, &output))
    }

    /// Checks that the command exists and is Compose.
    pub(super) async fn version(&self, children: &Children) -> Result<ComposeVersion> {
        let name = [std::slice::from_ref(&self.executable), &self.prefix_args].concat().join(" ");
        let advice =
            format!("`{name}` does not work; install Docker with Compose v2 or later ({INSTALL})");
        let printed = self.run(children, &["version"]).await.context(advice.clone())?;
        let line = printed.lines().find(|line| line.to_lowercase().contains("version"));
        let line = line.with_context(|| {
            let printed = text::head(printed.trim(), DETAIL_BYTES);
            format!("{advice}: it gave no version, but \"{printed}\"")
        })?;
        Ok(ComposeVersion(line.trim().to_owned()))
    }
}

/// The version of the Compose command that `config` names.
pub async fn installed_version(config: &Compose, root: &Path) -> Result<ComposeVersion> {
    Cli::new(config, root).without_files().version(&Children::unjournalled()).await
}

/// Adds the options to a `run` or an `exec` that give the container's command these variables.
pub(super) fn pass_variables(
    mut compose: Command,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
) -> Command {
    for (name, value) in variables {
        let mut option = OsString::from("--env=");
        option.push(&name);
        if COMPOSES_OWN.iter().any(|own| name == *own) {
            option.extend(["=".into(), value]);
        } else {
            // A value on the command line could be read by any user.
            compose = compose.envs([(name, value)]);
        }
        compose = compose.args([option]);
    }
    compose
}

/// `up` in the given `mode`, which is `-d` or `--no-start`.
pub(super) fn up(config: &Compose, root: &Path, mode: &'static str) -> Vec<&'static str> {
    let build = config.build.then_some("--build");
    let pull = config.pull.then_some(["--pull", "always"]).into_iter().flatten();
    // Compose refuses to be told both.
    let variables = Variables::of(config, root, &files::environment([]));
    let keeps_orphans = variables.is_true("COMPOSE_IGNORE_ORPHANS");
    let orphans = (!keeps_orphans).then_some("--remove-orphans");
    ["up", mode].into_iter().chain(build).chain(pull).chain(orphans).collect()
}

/// Starts the containers that `services` have, and no others.
pub(super) fn start<'a>(services: &[&'a str]) -> Vec<&'a str> {
    [&["up", "-d", "--no-deps", "--no-recreate", "--no-build"], services].concat()
}

pub(super) fn down(cleanup: &Cleanup, volumes: bool, grace: Option<Duration>) -> Vec<String> {
    let mut words = vec!["down".to_owned()];
    words.extend(volumes.then(|| "--volumes".to_owned()));
    words.extend(cleanup.remove_orphans.then(|| "--remove-orphans".to_owned()));
    words.extend(timeout(grace));
    words
}

/// The option that gives containers `grace` to stop in, in place of their own time.
pub(super) fn timeout(grace: Option<Duration>) -> impl Iterator<Item = String> {
    grace.into_iter().flat_map(|grace| ["--timeout".to_owned(), whole_seconds(grace).to_string()])
}

/// Compose and the engine count a grace period in seconds, and none is cut short.
pub(super) fn whole_seconds(grace: Duration) -> u64 {
    grace.as_secs() + u64::from(grace.subsec_nanos() > 0)
}
