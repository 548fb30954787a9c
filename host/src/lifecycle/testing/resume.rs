//! The green ledger's part in a run: its fingerprint, what it lets a run skip, and what it learns.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;

use super::record::Record;
use super::selection::Work;
use super::suite::{Share, Suite, Unit};
use super::tally::Tally;
use crate::lifecycle::Run;
use crate::lifecycle::outcomes::Stage;
use crate::lifecycle::site::Site;
use crate::lifecycle::validate::Tenancy;
use crate::plugin::UnitKind;
use crate::policy::ledger::{Fingerprint, Ledger, TreeDigest};

/// The digest of the project's files, taken while the sandbox starts.
pub(super) struct Survey(JoinHandle<Result<(TreeDigest, Vec<Vec<u8>>)>>);

impl Survey {
    pub(super) fn begin(run: &Run<'_>, work: &Work) -> Self {
        let config = &run.plan.config;
        let ours = config.cleanup.paths.iter().chain([&config.evidence.directory]);
        let mut own_output: Vec<PathBuf> = ours.map(|path| path.to_path_buf()).collect();
        own_output.extend(work.outcomes.iter().flat_map(Stage::own_output));

        // These count even where git ignores them.
        let env_file = config.compose.iter().filter_map(|compose| compose.env_file.as_ref());
        let sources = env_file.chain(config.prepare.copies.iter().map(|copy| &copy.from));
        let mut inputs: Vec<PathBuf> = sources.map(|path| run.plan.root.join(path)).collect();
        inputs.extend(config.compose.iter().map(|_| run.plan.root.join(".env")));

        let root = Arc::clone(&run.root);
        Self(tokio::task::spawn_blocking(move || {
            let contents =
                inputs.iter().map(|path| std::fs::read(path).unwrap_or_default()).collect();
            Ok((TreeDigest::take(&root, &own_output)?, contents))
        }))
    }

    pub(super) async fn finish(
        self,
        run: &Run<'_>,
        tenancy: &Tenancy,
        site: &Site,
        shares: &[Share],
    ) -> Result<Memory> {
        let (tree, mut inputs) = self.0.await??;
        let plugins = run.plan.plugins.in_use().into_iter().map(|plugin| plugin.sha256.clone());
        let images =
            site.sandboxes.snapshot().replicas.into_iter().filter_map(|replica| replica.image);
        let images: BTreeSet<_> = images.collect();
        // A standing service may run older code than the files hold, so its passes are its own.
        let sandbox = match tenancy {
            Tenancy::Own => "own",
            Tenancy::Guest => "guest",
            Tenancy::Kept(stored, _) => &stored.run_id,
        };
        let texts = [run.plan.document.to_string(), sandbox.to_owned()]
            .into_iter()
            .chain(plugins)
            .chain(images);
        inputs.extend(texts.map(String::into_bytes));
        let ledger =
            Ledger::open(Arc::clone(&run.root), Fingerprint::new(&tree, inputs), &run.events);
        let units =
            shares.iter().flat_map(|share| share.units.iter().map(|unit| (&share.suite, unit)));
        let keys = units.map(|(suite, unit)| (unit.id.clone(), key(suite, unit))).collect();
        Ok(Memory { ledger, keys })
    }
}

/// A unit's key in the ledger. A file's includes its content, which counts even if git ignores it.
fn key(suite: &Suite, unit: &Unit) -> String {
    match suite.kind {
        UnitKind::File => {
            let contents = std::fs::read(suite.cwd.join(&unit.name)).unwrap_or_default();
            format!("{}@{}", unit.id, hex::encode(&Sha256::digest(contents)[..8]))
        }
        UnitKind::Command | UnitKind::Outcome => unit.id.clone(),
    }
}

/// The ledger of one run, with the key that each unit had before the tests.
pub(super) struct Memory {
    ledger: Ledger,
    keys: HashMap<String, String>,
}

impl Memory {
    pub(super) fn is_green(&self, id: &str) -> bool {
        self.keys.get(id).is_some_and(|key| self.ledger.is_green(key))
    }

    /// Saves what the run has shown. Unless it is `trusted`, its passes prove nothing.
    pub(super) fn save(&self, tally: &Tally, trusted: bool) -> std::io::Result<()> {
        let keys = |wanted: &dyn Fn(&Record) -> bool| {
            tally.map_records(|it| self.keys.get(&it.unit.id).filter(|_| wanted(it)).cloned())
        };
        let passed = keys(&|record| trusted && record.is_green());
        let durations =
            tally.map_records(|record| Some((record.unit.id.clone(), record.duration?)));
        self.ledger.record(&passed, &keys(&Record::is_red), &durations)
    }
}
