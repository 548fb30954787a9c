//! The green ledger: which units have passed, and for which inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::stored;
pub(crate) use super::tree::TreeDigest;
use crate::event::Events;
use crate::recovery::create_state_directory;
use crate::system::clock::millis;
use crate::system::files::Root;

const FILE: &str = "ledger.json";
const SET_ASIDE: &str = "ledger.corrupt";
const LOCK: &str = "ledger.lock";
/// Several are kept, so that runs of different configs in one checkout do not evict each other.
const KEPT_FINGERPRINTS: usize = 16;

/// Stands for everything that a test's verdict may depend on.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint(String);

impl Fingerprint {
    pub(crate) fn new(
        tree: &TreeDigest,
        other_inputs: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        let mut hasher = Sha256::new_with_prefix(tree);
        for input in other_inputs {
            hasher.update(Sha256::digest(input));
        }
        Self(hex::encode(hasher.finalize()))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Book {
    /// The units that passed, the most recently used fingerprint first.
    green: IndexMap<Fingerprint, BTreeSet<String>>,
    durations_ms: BTreeMap<String, u64>,
}

/// The ledger as it stood before the tests, for one fingerprint.
#[derive(Debug)]
pub(crate) struct Ledger {
    root: Arc<Root>,
    fingerprint: Fingerprint,
    green: BTreeSet<String>,
}

impl Ledger {
    /// A ledger that cannot be read is set aside with a warning, and nothing is green.
    pub(crate) fn open(root: Arc<Root>, fingerprint: Fingerprint, events: &Events) -> Self {
        let book = stored::load(&root, FILE).or_else(|_| set_aside(&root, events));
        let mut book = book.unwrap_or_else(|error| {
            events.warn(format!("cannot use {}: {error}", stored::path(FILE).display()));
            Book::default()
        });
        let green = book.green.swap_remove(&fingerprint).unwrap_or_default();
        Self { root, fingerprint, green }
    }

    pub(crate) fn is_green(&self, unit: &str) -> bool {
        self.green.contains(unit)
    }

    /// Merges this run's verdicts into the stored ledger, which other runs may have changed.
    pub(crate) fn record(
        &self,
        passed: &[String],
        not_passed: &[String],
        durations: &[(String, Duration)],
    ) -> io::Result<()> {
        let _lock = lock(&self.root)?;
        let mut book: Book = stored::load(&self.root, FILE).unwrap_or_default();
        let mut green = book.green.shift_remove(&self.fingerprint).unwrap_or_default();
        green.extend(passed.iter().cloned());
        for unit in not_passed {
            green.remove(unit);
        }
        book.green.shift_insert(0, self.fingerprint.clone(), green);
        book.green.truncate(KEPT_FINGERPRINTS);
        book.durations_ms
            .extend(durations.iter().map(|(unit, took)| (unit.clone(), millis(*took))));
        stored::save(&self.root, FILE, &book)
    }
}

/// How long each unit took when it last ran, whatever has changed since.
pub(crate) fn durations(root: &Root) -> HashMap<String, Duration> {
    let book: Book = stored::load(root, FILE).unwrap_or_default();
    book.durations_ms.into_iter().map(|(unit, ms)| (unit, Duration::from_millis(ms))).collect()
}

/// Looks again under the lock, as another run may have replaced the bad ledger by now.
fn set_aside(root: &Root, events: &Events) -> io::Result<Book> {
    let _lock = lock(root)?;
    stored::load(root, FILE).or_else(|error| {
        let (from, to) = (stored::path(FILE), stored::path(SET_ASIDE));
        root.rename(&from, &to)?;
        events.warn(format!(
            "the green ledger {} is corrupt ({error}); it is set aside as {}, and every test runs",
            from.display(),
            to.display()
        ));
        Ok(Book::default())
    })
}

fn lock(root: &Root) -> io::Result<File> {
    create_state_directory(root)?;
    let file = root.append(&stored::path(LOCK))?;
    file.lock()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::event::EventKind;
    use crate::system::files::Files;

    fn project() -> (tempfile::TempDir, Arc<Root>) {
        let directory = tempfile::tempdir().unwrap();
        let root = Arc::new(Root::open(directory.path()).unwrap());
        (directory, root)
    }

    fn open(root: &Arc<Root>, fingerprint: &str) -> Ledger {
        Ledger::open(root.clone(), Fingerprint(fingerprint.to_owned()), &Events::plain(|_| {}))
    }

    #[test]
    fn a_pass_counts_for_its_fingerprint_until_the_unit_fails() {
        let (_directory, root) = project();
        let (unit, took) = (["a".to_owned()], Duration::from_millis(30));
        open(&root, "one").record(&unit, &[], &[("a".to_owned(), took)]).unwrap();
        open(&root, "two").record(&[], &[], &[]).unwrap();
        assert!(open(&root, "one").is_green("a") && !open(&root, "two").is_green("a"));

        open(&root, "one").record(&[], &unit, &[]).unwrap();
        assert!(!open(&root, "one").is_green("a"));
        assert_eq!(durations(&root)["a"], took);
    }

    #[test]
    fn runs_that_record_at_once_lose_nothing() {
        let (_directory, root) = project();
        std::thread::scope(|scope| {
            for unit in 0..16 {
                let ledger = open(&root, "same");
                scope.spawn(move || ledger.record(&[unit.to_string()], &[], &[]).unwrap());
            }
        });
        assert_eq!(open(&root, "same").green.len(), 16);
    }

    #[test]
    fn a_ledger_that_cannot_be_read_is_set_aside_with_a_warning() {
        let newer = r#"{"formatVersion":2,"content":{"green":{"one":["a"]},"durationsMs":{}}}"#;
        for text in ["", "[]", "\0\0", &newer[..40], newer] {
            let (_directory, root) = project();
            root.write(&stored::path(FILE), text.as_bytes()).unwrap();
            let (sender, heard) = mpsc::channel();
            let events = Events::plain(move |event| sender.send(event.kind.clone()).unwrap());

            let ledger = Ledger::open(root.clone(), Fingerprint("one".to_owned()), &events);

            assert!(!ledger.is_green("a"));
            let warning = heard.try_recv().unwrap();
            assert!(matches!(warning, EventKind::Message { text, .. } if text.contains("aside")));
            let kept = std::fs::read_to_string(root.path().join(stored::path(SET_ASIDE)));
            assert_eq!(kept.unwrap(), text);
        }
    }

    #[test]
    fn inputs_do_not_run_together() {
        let (_directory, root) = project();
        let tree = TreeDigest::take(&root, &[]).unwrap();
        assert_ne!(Fingerprint::new(&tree, ["ab", "c"]), Fingerprint::new(&tree, ["a", "bc"]));
    }
}
