//! Files that runners leave beside their verdicts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::evidence::redact::{RedactingStream, Redactor};
use crate::system::files::{Files, Root};

/// A runner may write a log for each of thousands of units, so only recent files stay open.
const OPEN_FILES: usize = 16;
const LISTED_FILES: usize = 50;

/// The attachments of one run, masked as they are written.
#[derive(Debug, Default)]
pub(super) struct Attachments {
    redactor: Redactor,
    /// The files that this run has begun, which are appended to from then on.
    begun: HashSet<PathBuf>,
    open: HashMap<PathBuf, (RedactingStream, BufWriter<File>)>,
}

impl Attachments {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self { redactor, ..Self::default() }
    }

    pub(super) fn append(&mut self, root: &Root, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let full = root.path().join(path);
        if !self.open.contains_key(&full) && self.open.len() == OPEN_FILES {
            self.flush()?;
        }
        let (masking, file) = match self.open.entry(full) {
            std::collections::hash_map::Entry::Occupied(open) => open.into_mut(),
            std::collections::hash_map::Entry::Vacant(closed) => {
                if self.begun.insert(closed.key().clone()) {
                    root.remove(path)?;
                }
                closed.insert((self.redactor.stream(), BufWriter::new(root.append(path)?)))
            }
        };
        file.write_all(&masking.push(bytes))
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.open.drain().try_for_each(|(_, (mut masking, mut file))| {
            file.write_all(&masking.finish())?;
            file.flush()
        })
    }
}

/// The files in a unit's `directory`, the least nested first, relative to `project` where they can be.
pub(super) fn list(directory: &Path, project: &Path) -> Vec<String> {
    let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter().flatten();
    let mut files: Vec<_> = entries.filter(|entry| entry.file_type().is_file()).collect();
    files.sort_by_key(walkdir::DirEntry::depth);
    let shown = |file: &walkdir::DirEntry| {
        file.path().strip_prefix(project).unwrap_or(file.path()).to_string_lossy().into_owned()
    };
    files.iter().take(LISTED_FILES).map(shown).collect()
}

/// The last `limit` bytes of the `log.txt` in a unit's `directory`.
pub(super) fn end_of_log(directory: &Path, limit: usize) -> io::Result<String> {
    let mut file = Root::open(directory)?.open_file(Path::new("log.txt"))?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit as u64)))?;
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
