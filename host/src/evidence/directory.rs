//! The evidence directory, which one run at a time has to itself.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::recovery::{self, STATE_DIRECTORY};
use crate::system::files::{DRAFT_PREFIX, Files, Root};
use crate::system::path::RelativePath;

pub(crate) const RESULT: &str = "result.json";
pub(crate) const LISTING: &str = "ps.json";
pub(crate) const LOGS: &str = "logs.txt";
/// Files that runners attach to the units of a `test` entry.
pub(crate) const ATTACHMENTS: &str = "test-attachments";

pub(crate) struct EvidenceDirectory {
    files: Arc<dyn Files>,
    /// Relative to the project root.
    path: PathBuf,
    written: IndexSet<String>,
    _lock: Option<File>,
}

impl EvidenceDirectory {
    /// Takes `configured`, or a directory below it if another run has it.
    pub(crate) fn claim(
        root: &Root,
        files: Arc<dyn Files>,
        configured: &RelativePath,
        run_id: &str,
    ) -> Self {
        let name =
            format!("evidence-{}.lock", hex::encode(&Sha256::digest(configured.as_str())[..8]));
        // Where no lock can be made, no other run can have started either.
        let lock = recovery::create_state_directory(root)
            .and_then(|()| root.append(&Path::new(STATE_DIRECTORY).join(name)))
            .ok();
        let taken = lock.as_ref().is_some_and(|lock| lock.try_lock().is_err());
        let path =
            if taken { configured.join(format!("run-{run_id}")) } else { configured.to_path_buf() };
        Self { files, path, written: IndexSet::new(), _lock: lock }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the last run's files, so that none can be taken for this run's. Others stay.
    pub(crate) fn clear(&self, root: &Root) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Earlier {
            evidence_files: Vec<RelativePath>,
        }
        let earlier = root.open_file(&self.path.join(RESULT)).ok();
        let earlier = earlier.and_then(|file| serde_json::from_reader(BufReader::new(file)).ok());
        let listed = earlier.into_iter().flat_map(|earlier: Earlier| earlier.evidence_files);
        // The result goes last, so that a run which dies here leaves the list for the next.
        let listed = listed.filter(|name| name.as_str() != RESULT);
        let always = [LISTING, LOGS, ATTACHMENTS, RESULT].map(RelativePath::literal);
        let present = self.files.list(&self.path).unwrap_or_default().into_iter();
        let present = present.filter_map(|name| RelativePath::new(name.to_str()?).ok());
        let drafts = present.filter(|name| name.as_str().starts_with(DRAFT_PREFIX));
        for path in listed.chain(drafts).chain(always).map(|name| self.path.join(name)) {
            self.files
                .remove(&path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let written: io::Result<()> = self.files.write(&path, contents);
        written.with_context(|| format!("cannot write {}", path.display()))?;
        self.written.insert(name.to_owned());
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        name == RESULT || self.written.contains(name)
    }

    /// The files so far, and then `result.json`.
    pub(crate) fn names(&self) -> Vec<String> {
        let others = self.written.iter().map(String::as_str).filter(|name| *name != RESULT);
        others.chain([RESULT]).map(str::to_owned).collect()
    }
}
