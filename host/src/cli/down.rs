//! `shakedown down`.

use anyhow::{Context, Result, ensure};

use super::Invocation;
use crate::exit;
use crate::recovery::{Access, Standing, Stored};
use crate::system::signals;

/// Remove the services that `up` kept
#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(Args {}: Args, invocation: &Invocation) -> Result<u8> {
    let console = &invocation.console;
    let project = invocation.project.project_even_if_broken().await?;
    let (root, digest) = (project.open_root()?, Standing::digest(&project.document));
    let mut kept = Stored::all(&root);
    kept.retain(|stored| stored.standing.is_some());
    // The config may have changed since `up`. Unless it was named, or has its own, all of them go.
    if invocation.project.config.is_some() || kept.iter().any(|stored| stored.is_kept_for(&digest))
    {
        kept.retain(|stored| stored.is_kept_for(&digest));
    }
    if kept.is_empty() {
        console.note("nothing is up");
    }

    // As in a run, no signal cuts cleanup short.
    let _signals = signals::listen()?;
    for mut stored in kept {
        ensure!(stored.try_hold(Access::Settle)?, "a run is using the sandbox; wait for it to end");
        stored
            .settle(&root)
            .await
            .context("the sandbox is not all gone; run `shakedown down` again")?;
        console.note("the sandbox is down");
    }
    Ok(exit::SUCCESS)
}
