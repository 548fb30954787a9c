//! `shakedown outcomes run`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::shared::{FormatArgs, TreeArgs, exit_code, print_json};
use crate::cli::Invocation;
use crate::cli::project::Project;
use crate::cli::run::execute;
use crate::lifecycle::outcomes::Request;
use crate::lifecycle::{Purpose, RunOptions};
use crate::outcomes::{History, Report, Results};
use crate::plan::ConfigError;

/// Run outcomes against what is up; with none named, report the verdicts on disk
#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub(super) struct Args {
    /// Outcomes to run, or whole groups or epics
    #[arg(value_name = "SLUG")]
    slugs: Vec<String>,
    /// Run every outcome that has a test
    #[arg(long)]
    all: bool,
    /// Run outcomes.resets first
    #[arg(long)]
    reset: bool,
    /// Run each failure once more, alone and after a reset
    #[arg(long)]
    confirm: bool,
    /// Refuse runners that create containers
    #[arg(long)]
    no_create: bool,
    /// Where the results go [default: tests-results]
    #[arg(long, value_name = "DIR")]
    results_dir: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

pub(super) async fn run(
    args: Args,
    tree: &TreeArgs,
    project: &Project,
    invocation: &Invocation,
) -> Result<u8> {
    let refusal = match (args.all, args.slugs.is_empty()) {
        _ if args.format.json && invocation.json => {
            "give --json or --message-format json, not both"
        }
        (true, false) => "give --all or slugs, not both",
        (false, true) if args.reset => "--reset needs outcomes to run; give --all or slugs",
        (false, true) if args.confirm => "--confirm needs outcomes to run; give --all or slugs",
        (false, true) => return read(&args, tree, project, invocation).await,
        _ => return start(args, tree, project, invocation).await,
    };
    Err(ConfigError::new(refusal).into())
}

async fn start(
    args: Args,
    tree: &TreeArgs,
    project: &Project,
    invocation: &Invocation,
) -> Result<u8> {
    let report = args.format.json.then(Arc::default);
    let outcomes = Request {
        directory: tree.outcomes_dir.clone(),
        results_directory: args.results_dir,
        reset: args.reset,
        confirm: args.confirm,
        report_to: report.clone(),
    };
    let options = RunOptions {
        purpose: Purpose::Outcomes,
        selection: args.slugs,
        no_create: args.no_create,
        outcomes,
        ..RunOptions::default()
    };
    let code = Box::pin(execute(invocation, options, project.plan())).await?;
    if let Some(report) = report.as_ref().and_then(|slot| slot.get()) {
        print_json(invocation, report)?;
    }
    Ok(code)
}

async fn read(
    args: &Args,
    tree: &TreeArgs,
    project: &Project,
    invocation: &Invocation,
) -> Result<u8> {
    let tree = tree.load(project).await?;
    tree.passed_over(true)?;
    let report = Report::read(&tree, &Results::open(&project.root, args.results_dir.as_deref())?);
    let history = History::of(&project.root);
    // The history is advice, and a checkout that cannot be written to can still be read.
    let _ = history.record_reading(&report);
    args.format.print(invocation, &report)?;
    if report.has_failed() {
        invocation.console.note(report.advice(&history, tree.limits).trim_end());
    }
    Ok(exit_code(report.has_failed()))
}
