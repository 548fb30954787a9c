//! The command line: arguments in, events out. Nothing else in the crate prints.

mod arguments;
mod check;
mod completions;
mod console;
mod doctor;
mod down;
mod guard;
mod init;
mod invocation;
mod merge;
mod outcomes;
mod parent_config;
mod plugin;
mod project;
mod rehearse;
mod run;
mod sandbox;
mod schema;
mod sweep;
mod test_options;
mod test_words;
mod tree;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::CommandFactory;
use futures_util::StreamExt;
use shakedown_core::config::ConfigError;
use shakedown_core::exit;
use shakedown_core::system::signals;
use shakedown_core::system::signals::Signal;

use self::arguments::{Cli, Command};
use self::console::Console;
use self::invocation::Invocation;

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.unwrap_or_else(|error| clap::Error::from(error).exit());
    let code = runtime.block_on(async {
        shakedown_core::system::configure_process();
        let (Cli { command, run, mut project, console }, warning) = arguments::parse().await;
        let (json, console) = (console.is_json(), Console::new(&console));
        project.console = Some(console.clone());
        let invocation = Invocation { console, project, json };
        warning.inspect(|warning| invocation.console.warn(warning));
        let outcome = Box::pin(dispatch(command, run, &invocation)).await;
        finish_output(exit_code(outcome, &invocation.console), &invocation.console).await
    });
    // A compilation that nobody waits for any more must not hold up the exit.
    runtime.shutdown_background();
    ExitCode::from(code)
}

fn exit_code(outcome: Result<u8>, console: &Console) -> u8 {
    outcome.unwrap_or_else(|error| {
        console.error(format_args!("{error:#}"));
        if error.is::<ConfigError>() { exit::USAGE } else { exit::FAILURE }
    })
}

/// Waits for slow readers of our output, unless a signal has asked us to end or does so now.
async fn finish_output(code: u8, console: &Console) -> u8 {
    let signalled = async {
        if [Signal::Interrupt, Signal::Terminate].map(Signal::exit_code).contains(&code) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            return Some(code);
        }
        Some(signals::listen().ok()?.next().await?.exit_code())
    };
    tokio::select! {
        biased;
        () = console.flush() => {}
        Some(code) = signalled => return code,
    }
    let written = console.check_stdout().context("cannot write to stdout");
    exit_code(written.map(|()| code), console).max(code)
}

/// Returns the exit code. A [`ConfigError`] exits 2, and any other error 1.
async fn dispatch(
    command: Option<Command>,
    bare: run::Args,
    invocation: &Invocation,
) -> Result<u8> {
    if let Some(parent) = &invocation.project.parent {
        invocation
            .console
            .note(format_args!("using {}", parent.directory.join(&parent.name).display()));
    }
    let Some(command) = command else { return run::run(bare, invocation).await };
    if bare != run::Args::default() {
        return Err(ConfigError::new("put the options of a command after its name").into());
    }
    match command {
        Command::Run(args) => run::run(args, invocation).await,
        Command::Up(args) => run::up(args, invocation).await,
        Command::Down(args) => down::run(args, invocation).await,
        Command::Env(args) => sandbox::env::run(args, invocation).await,
        Command::Exec(args) => sandbox::exec::run(args, invocation).await,
        Command::Ps(args) => sandbox::ps::run(args, invocation).await,
        Command::Logs(args) => sandbox::logs::run(args, invocation).await,
        Command::Reset(args) => sandbox::reset::run(args, invocation).await,
        Command::Merge(args) => merge::run(args, invocation).await,
        Command::Sweep(args) => sweep::run(args, invocation).await,
        Command::Check(args) => check::run(args, invocation).await,
        Command::Outcomes(args) => outcomes::run(args, invocation).await,
        Command::Plugin(args) => plugin::run(args, invocation).await,
        Command::Guard(args) => guard::run(args, invocation),
        Command::Rehearse(args) => rehearse::run(args, invocation).await,
        Command::Init(args) => init::run(args, invocation).await,
        Command::Doctor(args) => doctor::run(args, invocation).await,
        Command::Schema(args) => schema::run(args, invocation).await,
        Command::Completions(args) => Ok(completions::run(&args, Cli::command(), invocation)),
        Command::Reap(args) => sweep::reap(args).await,
    }
}
