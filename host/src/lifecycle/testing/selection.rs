//! Finding the units of a run, and narrowing them to what was asked for.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use super::suite::{Share, Suite, Unit};
use crate::lifecycle::outcomes::Stage;
use crate::lifecycle::{Purpose, Run, Shard};
use crate::plan::{ConfigError, Test};
use crate::plugin::{Capability, UnitKind};
use crate::policy::REHEARSALS;

const MOST_FILES: usize = 200_000;
/// The name of the one unit of a `test` entry that has no `files`.
const COMMAND_UNIT: &str = "test";

/// All that a run is asked to test.
#[derive(Default)]
pub(in crate::lifecycle) struct Work {
    /// The `test` entry first, then the groups. None is empty.
    pub(super) shares: Vec<Share>,
    pub(super) outcomes: Option<Stage>,
    /// Whether some units have gone to other shards.
    pub(super) shared_out: bool,
}

impl Work {
    pub(in crate::lifecycle) async fn find(run: &Run<'_>) -> Result<Self, ConfigError> {
        let (plan, options) = (run.plan, &run.options);
        let selector = Selector::new(&options.selection);
        let mut work = Self::default();
        if let Some(test) = plan.test.as_ref().filter(|_| options.purpose == Purpose::Test) {
            work.shares.push(test_share(run, test, &selector)?);
        }
        if plan.config.outcomes.is_some() || options.purpose == Purpose::Outcomes {
            let (stage, groups) = Stage::load(run, &selector).await?;
            work.shares.extend(groups);
            work.outcomes = Some(stage);
        }
        if let Some(word) = selector.unmatched() {
            let listed = plan.test.as_ref().is_none_or(|test| test.files.is_some());
            let hint = if listed { "" } else { "; to select files, list them in test.files" };
            return Err(ConfigError::new(format!(
                "{word:?} is no command, and selects no test{hint}"
            )));
        }
        // What a command splits into is only known later, and is sharded then.
        let listed = work.shares.iter_mut().filter(|share| share.suite.kind != UnitKind::Command);
        work.shared_out = keep_shard(listed, options.shard);
        work.shares.retain(|share| !share.units.is_empty());
        Ok(work)
    }

    pub(in crate::lifecycle) fn suites(&self) -> impl Iterator<Item = &Suite> {
        self.shares.iter().map(|share| &*share.suite)
    }

    /// How many sandboxes could be kept busy.
    pub(in crate::lifecycle) fn most_jobs(&self) -> usize {
        // A runner needs arguments of its own choosing to run part of a command.
        let may_split = self.suites().any(|suite| {
            suite.kind == UnitKind::Command && suite.runner.plugin.declares(Capability::ProcessArgs)
        });
        if may_split { usize::MAX } else { self.shares.iter().map(|share| share.units.len()).sum() }
    }
}

/// Drops the units of other shards, and says whether there were any.
pub(super) fn keep_shard<'a>(
    shares: impl Iterator<Item = &'a mut Share>,
    shard: Option<Shard>,
) -> bool {
    let Some(shard) = shard else { return false };
    let (mut positions, mut dropped) = (0.., false);
    for share in shares {
        let before = share.units.len();
        share.units.retain(|_| positions.next().is_some_and(|position| shard.takes(position)));
        dropped |= share.units.len() < before;
    }
    dropped
}

fn test_share(run: &Run<'_>, test: &Test, selector: &Selector) -> Result<Share> {
    let plan = run.plan;
    let within = test.cwd.as_ref().map(|cwd| format!("{cwd}/")).unwrap_or_default();
    let cwd = test.cwd.as_ref().map_or(plan.root.clone(), |cwd| plan.root.join(cwd));
    let (kind, names) = match &test.files {
        None if selector.is_empty() => (UnitKind::Command, vec![COMMAND_UNIT.to_owned()]),
        None => (UnitKind::Command, Vec::new()),
        Some(globs) => {
            let mut files = find_files(&cwd, globs)?;
            let rehearsal =
                |file: &str| Path::new(&format!("{within}{file}")).starts_with(REHEARSALS);
            files.retain(|file| run.options.rehearsal || !rehearsal(file));
            // Both are tried, so that each word is seen to have matched.
            files.retain(|file| {
                selector.selects(file) | selector.selects(&format!("{within}{file}"))
            });
            (UnitKind::File, files)
        }
    };
    let (runner, base_url) = (test.entry.clone(), test.base_url.clone());
    let suite =
        Suite { runner, kind, cwd, base_url, workers: test.workers, group: None, results: None };
    Ok(Share::new(suite, names.into_iter().map(Unit::named).collect()))
}

fn matcher(glob: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher())
}

/// The files below `directory` that match any of `globs`, in path order. As in a shell, a wildcard
/// matches no hidden name; nor does it lead into `node_modules`.
fn find_files(directory: &Path, globs: &[String]) -> Result<Vec<String>> {
    let mut found = std::collections::BTreeSet::new();
    for glob in globs {
        let parts: Vec<_> = glob.split('/').collect();
        let literal = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{'])).count();
        let (base, matcher) = (directory.join(parts[..literal].join("/")), matcher(glob)?);
        let depth = if glob.contains("**") || glob.contains('{') {
            usize::MAX
        } else {
            parts.len() - literal
        };
        let visible = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let avoided = name.starts_with('.') || name == "node_modules";
            entry.depth() == 0 || !avoided || parts.contains(&&*name)
        };
        for entry in WalkDir::new(&base).max_depth(depth).into_iter().filter_entry(visible) {
            let entry = match entry {
                Err(_) if !base.exists() => break,
                entry => entry.context("test.files")?,
            };
            let path = entry.path().strip_prefix(directory)?;
            if matcher.is_match(path) && entry.path().is_file() {
                found.insert(path.to_owned());
                ensure!(
                    found.len() <= MOST_FILES,
                    "test.files matches more than {MOST_FILES} files"
                );
            }
        }
    }
    let as_text = |path: std::path::PathBuf| {
        let text = path.to_str().map(str::to_owned);
        text.with_context(|| format!("test.files: the name of {} is not UTF-8", path.display()))
    };
    found.into_iter().map(as_text).collect()
}

/// The words on the command line. Each is a unit, a directory of units or a glob.
pub(crate) struct Selector(Vec<Word>);

struct Word {
    text: String,
    glob: Option<GlobMatcher>,
    matched: AtomicBool,
}

impl Selector {
    pub(crate) fn new(words: &[String]) -> Self {
        let word = |text: &String| {
            let text = text.trim_start_matches("./").trim_end_matches('/').to_owned();
            let glob = text.contains(['*', '?', '[']).then(|| matcher(&text).ok()).flatten();
            Word { text, glob, matched: AtomicBool::new(false) }
        };
        Self(words.iter().map(word).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the unit `id` is asked for. With no words, all are.
    pub(crate) fn selects(&self, id: &str) -> bool {
        let mut selected = self.is_empty();
        for word in &self.0 {
            let within = !word.text.is_empty() && Path::new(id).starts_with(&word.text);
            if within || word.glob.as_ref().is_some_and(|glob| glob.is_match(id)) {
                word.matched.store(true, Ordering::Relaxed);
                selected = true;
            }
        }
        selected
    }

    /// The first word that has selected nothing so far.
    pub(crate) fn unmatched(&self) -> Option<&str> {
        let word = self.0.iter().find(|word| !word.matched.load(Ordering::Relaxed))?;
        Some(&word.text)
    }
}
