//! How a run takes in an outcome tree.

use std::path::PathBuf;

use super::Run;
use super::failure::Failure;
use super::testing::{Bench, Selector, Share, Tally};
use crate::plan::ConfigError;

/// What `outcomes run` adds to the options of a run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Request {}

/// The outcomes of one run.
pub(super) struct Stage {}

impl Stage {
    /// During `validate`: checks the tree, and returns a share for each group that has something to run.
    pub(super) async fn load(
        _run: &Run<'_>,
        _selector: &Selector,
    ) -> Result<(Self, Vec<Share>), ConfigError> {
        Err(ConfigError::new("outcomes are not supported by this build"))
    }

    /// What the stage writes below the project root, which the ledger's fingerprint leaves out.
    pub(super) fn own_output(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Runs one site's groups, under the cap. It may be cancelled at any point.
    pub(super) async fn run(&self, bench: &Bench<'_>, shares: &[Share]) -> Result<(), Failure> {
        for share in shares {
            bench.run(share, bench.tally).await?;
        }
        Ok(())
    }

    /// Once the test phase is over, however it ended.
    pub(super) fn finish(&self, _run: &Run<'_>, _tally: &Tally) -> Result<(), Failure> {
        Ok(())
    }
}
