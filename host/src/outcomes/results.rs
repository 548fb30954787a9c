//! The results directory: a `passed` file for each outcome, and beside it the run that wrote it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::slug::Slug;
use super::state::{Origin, State, Verdict};
use super::tree::Outcome;
use crate::system::files::{Files, Root};
use crate::system::text;

pub(crate) const DEFAULT_DIRECTORY: &str = "tests-results";
pub(super) const VERDICT_FILE: &str = "passed";
const STAMP_FILE: &str = ".shakedown-verdict.json";
const FORMAT_VERSION: u32 = 1;
const SIZE_LIMIT: u64 = 4096;

/// What `passed` cannot say.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stamp {
    format_version: u32,
    #[serde(flatten)]
    verdict: Verdict,
}

/// The results of a project's outcomes.
#[derive(Debug, Clone)]
pub(crate) struct Results {
    root: PathBuf,
    /// What holds a directory for each group, from the project root.
    directory: PathBuf,
}

impl Results {
    pub(crate) fn new(root: &Path, results_directory: &Path) -> Self {
        Self { root: root.to_owned(), directory: results_directory.join("outcomes") }
    }

    /// What holds a directory for each group, from the project root.
    pub(crate) fn directory(&self) -> &Path {
        &self.directory
    }

    /// One outcome's results, from the project root.
    pub(crate) fn of(&self, slug: &Slug) -> PathBuf {
        self.directory.join(slug.path())
    }

    /// The verdict on disk, of whatever age.
    pub(crate) fn read(&self, outcome: &Outcome) -> Verdict {
        if !outcome.translated {
            return Verdict::bare(State::NoTestYet);
        }
        let directory = self.root.join(self.of(&outcome.slug));
        let file = directory.join(VERDICT_FILE);
        let state = match read_small(&file).as_deref().map(str::trim) {
            Some("1") => State::Pass,
            Some("0") => State::Fail,
            _ => State::NoVerdict,
        };
        let stamp = read_small(&directory.join(STAMP_FILE))
            .and_then(|text| serde_json::from_str::<Stamp>(&text).ok())
            // Where the two disagree, something else has written `passed` since.
            .filter(|stamp| stamp.format_version == FORMAT_VERSION && stamp.verdict.state == state);
        stamp.map_or_else(
            || Verdict { origin: foreign_origin(&file), ..Verdict::bare(state) },
            |stamp| stamp.verdict,
        )
    }

    /// Removes all that earlier runs left of these outcomes.
    pub(crate) fn clear<'a>(
        &self,
        slugs: impl IntoIterator<Item = &'a Slug>,
    ) -> anyhow::Result<()> {
        self.change(|results| {
            slugs.into_iter().try_for_each(|slug| {
                results.remove(&slug.path())?;
                results.remove(&first_run(slug))
            })
        })
    }

    /// Stores a verdict, in place of any that a runner wrote by itself.
    pub(crate) fn write(&self, slug: &Slug, verdict: &Verdict) -> anyhow::Result<()> {
        let stamp = Stamp { format_version: FORMAT_VERSION, verdict: verdict.clone() };
        let file = slug.path().join(VERDICT_FILE);
        self.change(|results| {
            results.remove(&file)?;
            results.write(&slug.path().join(STAMP_FILE), &serde_json::to_vec(&stamp)?)?;
            match verdict.state {
                State::Pass => results.write(&file, b"1"),
                State::Fail => results.write(&file, b"0"),
                State::NoVerdict | State::NoTestYet => Ok(()),
            }
        })
    }

    /// Moves an outcome's results to `<outcome>.first-run`, out of the way of a second run.
    pub(crate) fn set_aside(&self, slug: &Slug) -> anyhow::Result<()> {
        self.change(|results| {
            results.remove(&first_run(slug))?;
            match results.rename(&slug.path(), &first_run(slug)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                other => other,
            }
        })
    }

    /// Runs `work` on the directory, which no link inside it can lead out of.
    fn change(&self, work: impl FnOnce(&Root) -> io::Result<()>) -> anyhow::Result<()> {
        let path = self.root.join(&self.directory);
        std::fs::create_dir_all(&path)
            .and_then(|()| work(&Root::open(&path)?))
            .with_context(|| format!("cannot write the results in {}", self.directory.display()))
    }
}

fn first_run(slug: &Slug) -> PathBuf {
    slug.path().with_added_extension("first-run")
}

fn read_small(file: &Path) -> Option<String> {
    file.is_file().then(|| text::read(file, SIZE_LIMIT).ok())?
}

fn foreign_origin(file: &Path) -> Option<Origin> {
    let at = file.metadata().and_then(|metadata| metadata.modified()).ok()?.try_into().ok()?;
    Some(Origin { at, run_id: None })
}
