//! `compose.fastStart`: starting created containers in Compose's order, without its pauses.
//!
//! Compose learns that a dependency is healthy from the engine, which runs the health check once
//! per interval. Here the same check is also run in between.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use tokio::sync::{OnceCell, SetOnce};
use tokio::time::{Instant, sleep};

use super::cli::{self, Cli};
use super::model::Model;
use super::project::Project;
use super::row::ContainerRow;
use super::service::{Condition, Dependency, Service};
use crate::engine::{Engine, Inspection};

/// The engine's own limit for a check that sets none.
const CHECK_LIMIT: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Starts every service of `model`. Its containers exist, and are in the project's table.
pub(super) async fn start_in_order(
    project: &Project,
    cli: &Cli,
    engine: &Engine,
    model: &Model,
) -> Result<()> {
    let stages = model.services.keys().map(|name| (name.as_str(), Stage::default())).collect();
    let starter = Starter { project, cli, engine, stages };
    let starts: Vec<_> =
        model.services.iter().map(|(name, service)| starter.start(name, service)).collect();
    try_join_all(starts).await.map(drop)
}

struct Starter<'a> {
    project: &'a Project,
    cli: &'a Cli,
    engine: &'a Engine,
    stages: BTreeMap<&'a str, Stage>,
}

/// How far a service has come. Its dependents share one series of health checks.
#[derive(Default)]
struct Stage {
    started: SetOnce<()>,
    healthy: OnceCell<()>,
}

impl Starter<'_> {
    async fn start(&self, name: &str, service: &Service) -> Result<()> {
        let waits: Vec<_> =
            service.dependencies().map(|(other, on)| self.wait_for(other, on)).collect();
        try_join_all(waits).await.with_context(|| format!("cannot start {name}"))?;
        if service.needs_compose_to_start() {
            self.cli.run(&self.project.context.children, &cli::start(&[name])).await?;
        } else {
            let client = self.engine.client();
            let starts = self
                .containers(name)
                .map(|id| async move { client.start_container(&id, None).await });
            try_join_all(starts).await.with_context(|| format!("cannot start {name}"))?;
        }
        Ok(self.stages[name].started.set(())?)
    }

    fn containers(&self, service: &str) -> std::vec::IntoIter<String> {
        let rows = self.project.table.rows().into_iter().filter(|row| row.service == service);
        rows.map(|row| row.id).collect::<Vec<_>>().into_iter()
    }

    async fn wait_for(&self, name: &str, dependency: Dependency) -> Result<()> {
        // An optional dependency may be in a profile that is off.
        let Some(stage) = self.stages.get(name) else { return Ok(()) };
        stage.started.wait().await;
        let met = match dependency.condition {
            Condition::Started | Condition::Unknown => Ok(()),
            Condition::Completed => {
                try_join_all(self.containers(name).map(|id| self.completed(id))).await.map(drop)
            }
            Condition::Healthy => {
                let all = || async {
                    try_join_all(self.containers(name).map(|id| self.healthy(id))).await.map(drop)
                };
                stage.healthy.get_or_try_init(all).await.copied()
            }
        };
        match met.map_err(|error| anyhow!("its dependency {name} {error:#}")) {
            Err(error) if !dependency.is_required => {
                self.project.context.events.warn(format!("a service starts although {error}"));
                Ok(())
            }
            other => other,
        }
    }

    async fn completed(&self, id: String) -> Result<()> {
        let verdict = |row: &ContainerRow| {
            row.has_ended().then(|| row.fault().map_or(Ok(()), |fault| bail!(fault)))
        };
        self.verdict_on(&id, verdict).await
    }

    async fn healthy(&self, id: String) -> Result<()> {
        let container = self.engine.inspect(&id).await?.context("has been removed")?;
        let check = Check::of(&container).context("has no health check")?;
        let by_engine = self.verdict_on(&id, |row| match &*row.health {
            _ if row.has_ended() => Some(Err(anyhow!(row.fault().unwrap_or("has exited".into())))),
            "healthy" => Some(Ok(())),
            "unhealthy" => Some(Err(anyhow!("is unhealthy"))),
            _ => None,
        });
        tokio::select! {
            verdict = by_engine => verdict,
            () = check.until_it_passes(self.engine, &id) => Ok(()),
        }
    }

    async fn verdict_on(
        &self,
        id: &str,
        verdict: impl Fn(&ContainerRow) -> Option<Result<()>>,
    ) -> Result<()> {
        let on_board = |rows: &[ContainerRow]| match rows.iter().find(|row| row.id == id) {
            Some(row) => verdict(row),
            None => Some(Err(anyhow!("has been removed"))),
        };
        self.project.table.wait_for(on_board).await
    }
}

/// A container's health check, as the engine would run it.
#[derive(Debug, PartialEq, Eq)]
struct Check {
    command: Vec<String>,
    limit: Duration,
}

impl Check {
    fn of(container: &Inspection) -> Option<Self> {
        let (config, check) = (&container.config, &container.config.healthcheck);
        let (kind, words) = check.test.as_ref()?.split_first()?;
        let shell = match &**kind {
            "CMD" => Vec::new(),
            "CMD-SHELL" => {
                config.shell.clone().unwrap_or_else(|| vec!["/bin/sh".into(), "-c".into()])
            }
            _ => return None,
        };
        let nanoseconds = check.timeout.and_then(|it| u64::try_from(it).ok()).filter(|it| *it > 0);
        let limit = nanoseconds.map_or(CHECK_LIMIT, Duration::from_nanos);
        Some(Self { command: [&shell, words].concat(), limit })
    }

    async fn until_it_passes(&self, engine: &Engine, id: &str) {
        let began = Instant::now();
        loop {
            let attempt = Instant::now();
            // A check cannot be stopped, so one that hangs is waited for, and they do not pile up.
            let has_passed = self.passes(engine, id).await.unwrap_or(false);
            if has_passed && attempt.elapsed() <= self.limit {
                return;
            }
            // A check takes processor time from the very service that it waits for.
            let pause = attempt.elapsed().max(began.elapsed() / 50);
            sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    async fn passes(&self, engine: &Engine, id: &str) -> Result<bool> {
        let config = ExecConfig {
            cmd: Some(self.command.clone()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..ExecConfig::default()
        };
        let exec = engine.client().create_exec(id, config).await?.id;
        if let StartExecResults::Attached { mut output, input: _open } =
            engine.client().start_exec(&exec, None).await?
        {
            while let Some(Ok(_)) = output.next().await {}
        }
        let ended = engine.client().inspect_exec(&exec).await?;
        Ok(ended.running == Some(false) && ended.exit_code == Some(0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn command(config: &Value) -> Option<String> {
        let container = serde_json::from_value(json!({ "Config": config })).unwrap();
        Check::of(&container).map(|check| check.command.join("|"))
    }

    #[test]
    fn a_check_runs_as_the_engine_would_run_it() {
        let in_shell = json!({ "Test": ["CMD-SHELL", "a b"] });
        assert_eq!(
            command(&json!({ "Healthcheck": { "Test": ["CMD", "a", "b"] } })).unwrap(),
            "a|b"
        );
        assert_eq!(command(&json!({ "Healthcheck": in_shell })).unwrap(), "/bin/sh|-c|a b");
        assert_eq!(
            command(&json!({ "Healthcheck": in_shell, "Shell": ["zsh", "-c"] })).unwrap(),
            "zsh|-c|a b"
        );
        assert_eq!(command(&json!({ "Healthcheck": { "Test": ["NONE"] } })), None);
    }
}
