//! `shakedown schema`.

use anyhow::{Result, bail};

use super::Invocation;

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args, _invocation: &Invocation) -> Result<u8> {
    bail!("schema is not part of this build")
}
