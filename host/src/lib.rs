//! Starts a project's real services, waits until they are ready, runs its tests, keeps the
//! evidence and leaves nothing behind.
//!
//! This is the library behind the `shakedown` command. [`resolve_plan`] turns a config into a
//! [`Plan`], and [`run`] carries one out. Everything that a run touches can be replaced through
//! [`Dependencies`].
//!
//! ```
//! use shakedown::{Dependencies, Outcome, Plugins, RunOptions, resolve_plan, run};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let project = tempfile::tempdir()?;
//! # let root = project.path();
//! let config = serde_json::json!({ "test": { "executable": "true" } });
//! let plugins = Plugins::load(root, &config).await?;
//! let plan = resolve_plan(&config, root, &plugins).await?;
//! let result = run(&plan, RunOptions::default(), Dependencies::default()).await?;
//! assert_eq!(result.outcome, Outcome::Success);
//! # Ok(())
//! # }
//! ```

mod cli;
mod draft;
mod event;
mod evidence;
mod exit;
mod lifecycle;
mod outcomes;
mod plan;
mod plugin;
mod policy;
mod recovery;
mod sandbox;
mod system;
#[cfg(test)]
mod testing;

#[doc(hidden)]
pub use cli::main;
pub use event::Event;
pub use evidence::result::{Counts, Errors, Outcome, Phase, RunResult};
pub use lifecycle::{Dependencies, RunOptions, Shard, run};
pub use plan::{ConfigError, Plan, resolve_plan};
pub use plugin::Plugins;
pub use sandbox::{LogRange, LogStream, Replica, Sandbox, Services};
pub use system::clock::Clock;
pub use system::files::Files;
pub use system::network::{Connection, Network};
pub use system::process::{Command, Exit, Pipe, Process, Processes, Stdio};
pub use system::signals::Signal;
