//! The `preflight` and `start` phases.

use std::iter::once;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::failure::Failure;
use super::site::Site;
use super::validate::{Intent, Tenancy};
use super::{Run, readiness, watch};
use crate::policy::gate;
use crate::sandbox::Sandbox;

pub(super) async fn preflight(
    run: &Run<'_>,
    intent: &Intent,
    sites: &[Site],
) -> Result<(), Failure> {
    if intent.no_create {
        // On a thread of its own, so that a signal is heard during a long scan.
        let (root, policy) = (run.root.path().to_owned(), run.plan.config.policy.clone());
        let scan = tokio::task::spawn_blocking(move || gate::scan(&root, &policy));
        let report = scan.await.map_err(anyhow::Error::from)??;
        run.events.info(report.to_string());
        if !report.findings.is_empty() {
            let count = report.findings.len();
            return Err(Failure::new(format!(
                "the static gate found {count} creating call(s) in the tests"
            )));
        }
    }
    let own = matches!(intent.tenancy, Tenancy::Own);
    let engines = sites.iter().filter_map(|site| site.engine.as_ref()).filter(|_| own);
    let checks = async { Ok(try_join_all(engines.map(|engine| engine.preflight())).await?) };
    run.within(run.plan.config.timeouts.cleanup.duration(), "preflight", checks).await.map(drop)
}

pub(super) async fn start(run: &Run<'_>, intent: &Intent, sites: &[Site]) -> Result<(), Failure> {
    let all = try_join_all(sites.iter().map(|site| start_site(run, &intent.tenancy, site)));
    let limit = run.plan.config.timeouts.startup.duration();
    let fault = tokio::select! {
        biased;
        outcome = run.clock.within(limit, all) => {
            let Err(failure) = outcome.unwrap_or_else(|| Err(timeout(sites, limit))) else {
                return Ok(());
            };
            // The engine says that a start failed; the dead service says why.
            match sites.iter().find_map(|site| watch::fault(run, site)) {
                Some(fault) if failure.service.is_none() && fault.service.is_some() => {
                    Failure { message: format!("{}; {}", fault.message, failure.message), ..fault }
                }
                _ => return Err(failure),
            }
        }
        fault = watch::next_fault(run, sites) => fault,
    };
    // A one-shot service gives the run its exit code, however early it failed.
    let account = readiness::account_of(run, sites, &fault).await;
    Err(fault.exiting(account.map(|account| account.exit_code)))
}

/// Names the replicas that have not come up, in the engine's words.
fn timeout(sites: &[Site], limit: Duration) -> Failure {
    let mut lagging: Vec<_> =
        sites.iter().flat_map(|site| site.sandboxes.snapshot().replicas).collect();
    lagging.retain(|replica| match replica.state.as_str() {
        "running" => replica.health.as_ref().is_some_and(|health| health != "healthy"),
        state => state != "exited",
    });
    // One that runs but is not healthy is what the others wait for.
    lagging.sort_by_key(|replica| replica.state != "running");
    let states = lagging.iter().map(|replica| format!("{}: {}", replica.service, replica.status));
    let parts: Vec<_> =
        once(format!("start timed out after {}ms", limit.as_millis())).chain(states).collect();
    Failure::new(parts.join("; ")).blaming(lagging.first().map(|replica| replica.service.as_str()))
}

async fn start_site(run: &Run<'_>, tenancy: &Tenancy, site: &Site) -> Result<(), Failure> {
    if let Some(engine) = &site.engine {
        match tenancy {
            Tenancy::Own => engine.start().await?,
            Tenancy::Guest | Tenancy::Kept(..) => engine.attach().await?,
        }
    }
    let Some(processes) = &site.processes else { return Ok(()) };
    if let Tenancy::Kept(..) = tenancy {
        return Ok(processes.attach().await?);
    }

    let theirs =
        site.engine.as_ref().map(|engine| engine.services().borrow().clone()).unwrap_or_default();
    for (name, process) in &run.plan.processes {
        if theirs.names().contains(&**name) {
            return Err(Failure::new(format!("processes.{name} has the name of another service")));
        }
        for dependency in &process.depends_on {
            site.sandboxes.replicas(dependency)?;
            readiness::wait_for_service(run, site, dependency).await?;
        }
        let command = site.command(&process.program()).await?;
        processes.launch(name, command.envs(site.sandboxes.environment()))?;
    }
    Ok(())
}
