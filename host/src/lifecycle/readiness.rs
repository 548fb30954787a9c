//! The `readiness` phase: one loop for each probe, until all are ready.

use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;

use super::failure::Failure;
use super::site::Site;
use super::{Run, watch};
use crate::event::EventKind;
use crate::evidence::result::{ProbeRecord, ProbeStatus};
use crate::plan::template::{Placeholder, placeholders};
use crate::plan::{Plan, Probe};
use crate::plugin::{Capability, Prober, Readiness};
use crate::sandbox::Watcher;
use crate::system::children::Children;
use crate::system::{Locked, text};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a probe gets to give its own account of a service that has died.
const LAST_WORD: Duration = Duration::from_secs(1);
const LONGEST_REASON: usize = 500;

pub(super) async fn wait(run: &Run<'_>, sites: &[Site]) -> Result<(), Failure> {
    let began = run.clock.now();
    let limit = run.plan.config.timeouts.readiness.duration();
    match run.clock.within(limit, wait_for(run, sites, |_| true)).await {
        Some(outcome) => outcome,
        None => Err(timeout(run.plan, sites, run.clock.now() - began)),
    }
}

/// Waits for the probes that name `service`, ahead of the others.
pub(super) async fn wait_for_service(
    run: &Run<'_>,
    site: &Site,
    service: &str,
) -> Result<(), Failure> {
    let names_it = |probe: &Probe| named_service(probe).as_deref() == Some(service);
    wait_for(run, std::slice::from_ref(site), names_it).await
}

async fn wait_for(
    run: &Run<'_>,
    sites: &[Site],
    wanted: impl Fn(&Probe) -> bool,
) -> Result<(), Failure> {
    let probes = || run.plan.probes.iter().enumerate().filter(|(_, probe)| wanted(probe));
    let mut loops = FuturesUnordered::new();
    for site in sites {
        let children = site.visitors([]);
        loops
            .extend(probes().map(|(index, probe)| poll(run, site, children.clone(), index, probe)));
    }
    let death = async {
        let fault = watch::next_fault(run, sites).await;
        let witnesses = |(_, probe): (_, &Probe)| {
            probe.entry.plugin.declares(Capability::Services)
                && probe.entry.service() == fault.service.as_deref()
        };
        if probes().any(witnesses) {
            run.clock.sleep(LAST_WORD).await;
        }
        fault
    };
    tokio::select! {
        biased;
        outcome = loops.try_collect::<()>() => outcome?,
        fault = death => return Err(fault),
    }
    sites.iter().find_map(|site| watch::fault(run, site)).map_or(Ok(()), Err)
}

async fn poll(
    run: &Run<'_>,
    site: &Site,
    children: Children,
    index: usize,
    probe: &Probe,
) -> Result<(), Failure> {
    let entry = &probe.entry;
    let refuse = |error: anyhow::Error| Failure::new(format!("readiness[{index}]: {error:#}"));
    let bindings = site.bindings(&entry.options.clone().into()).await.map_err(refuse)?;
    let scope = site.scope(entry, &bindings, &children, run.plan.root.clone());
    if let Some(service) = entry.service() {
        // A wrong name, or a port that is not published, would otherwise be waited for in vain.
        site.sandboxes.replicas(service).map_err(refuse)?;
        if let Some(port) = scope.options.get("port").and_then(|it| it.as_u64()?.try_into().ok()) {
            site.sandboxes.address(service, port).await.map_err(refuse)?;
        }
    }

    let label = site.events.redactor().text(&bindings.text(&entry.label));
    let mut progress = Progress::begin(site, index, entry.plugin.name(), label);
    let (mut prober, mut watcher) = (Prober::new(entry, scope), site.sandboxes.watcher());
    let began = run.clock.now();
    loop {
        let attempted = run.clock.now();
        let answer = run.clock.within(probe.timeout.duration(), prober.attempt()).await;
        let late = || {
            Readiness::NotYet(format!(
                "{} gave no answer within {}",
                entry.plugin.id, probe.timeout
            ))
        };
        let (message, exit_code) = match answer.unwrap_or_else(|| Ok(late())) {
            Ok(Readiness::Ready) => {
                progress.record(ProbeStatus::Ready, None);
                return Ok(());
            }
            Ok(Readiness::NotYet(reason)) => {
                progress.record(ProbeStatus::Waiting, Some(&reason));
                let now = run.clock.now();
                let adaptive = adaptive_pause(now - began, now - attempted);
                tokio::select! {
                    () = run.clock.sleep(probe.interval.unwrap_or(adaptive)) => {}
                    () = wake(run, site, probe, &mut watcher) => {}
                }
                continue;
            }
            Ok(Readiness::Failed { message, exit_code }) => (message, exit_code),
            Err(error) => (format!("readiness[{index}]: {error:#}"), None),
        };
        progress.record(ProbeStatus::Failed, Some(&message));
        let service = likely_service(run.plan, probe);
        return Err(Failure::new(message).exiting(exit_code).blaming(service.as_deref()));
    }
}

/// Quick at first, yet never more than half of a core, nor much once the wait is long.
fn adaptive_pause(waited: Duration, last_attempt: Duration) -> Duration {
    SHORTEST_PAUSE.max(waited / 100).max(last_attempt).min(LONGEST_PAUSE)
}

/// Completes when a service event should cut a pause short. A given interval is obeyed, unless a
/// service has died and the run is about to end.
async fn wake(run: &Run<'_>, site: &Site, probe: &Probe, watcher: &mut Watcher) {
    loop {
        watcher.changed().await;
        if probe.interval.is_none() || watch::fault(run, site).is_some() {
            return;
        }
    }
}

/// Keeps one probe's record, and tells of what is new in it.
struct Progress<'a> {
    site: &'a Site,
    record: ProbeRecord,
}

impl<'a> Progress<'a> {
    fn begin(site: &'a Site, index: usize, kind: &str, label: String) -> Self {
        let (kind, status) = (kind.to_owned(), ProbeStatus::Waiting);
        let record = ProbeRecord { index, kind, label, status, attempts: 0, reason: None };
        site.probes.locked().insert(index, record.clone());
        site.events.emit(EventKind::Probe(record.clone()));
        Self { site, record }
    }

    fn record(&mut self, status: ProbeStatus, reason: Option<&str>) {
        let mask = |reason| {
            text::head(&self.site.events.redactor().text(reason), LONGEST_REASON).to_owned()
        };
        let reason = reason.map(mask).or_else(|| self.record.reason.clone());
        let is_news = status != self.record.status || reason != self.record.reason;
        self.record = ProbeRecord {
            status,
            reason,
            attempts: self.record.attempts + 1,
            ..self.record.clone()
        };
        self.site.probes.locked().insert(self.record.index, self.record.clone());
        if is_news {
            self.site.events.emit(EventKind::Probe(self.record.clone()));
        }
    }
}

/// Each probe's record, from the site where it came off worst.
pub(super) fn records(sites: &[Site]) -> Vec<ProbeRecord> {
    let mut worst = std::collections::BTreeMap::<usize, ProbeRecord>::new();
    for site in sites {
        for (index, record) in &*site.probes.locked() {
            if worst.get(index).is_none_or(|other| other.status == ProbeStatus::Ready) {
                worst.insert(*index, record.clone());
            }
        }
    }
    worst.into_values().collect()
}

fn timeout(plan: &Plan, sites: &[Site], elapsed: Duration) -> Failure {
    let mut unmet = records(sites);
    unmet.retain(|record| record.status != ProbeStatus::Ready);
    let describe = |record: &ProbeRecord| {
        format!("{} ({})", record.label, record.reason.as_deref().unwrap_or("no answer yet"))
    };
    let list: Vec<_> = unmet.iter().map(describe).collect();
    let service = unmet.iter().find_map(|record| likely_service(plan, &plan.probes[record.index]));
    let elapsed = elapsed.as_millis();
    Failure::new(format!(
        "readiness timeout after {elapsed}ms: unsatisfied probes: {}",
        list.join(", ")
    ))
    .blaming(service.as_deref())
}

/// The service that a probe names, as `service` or in a placeholder.
fn named_service(probe: &Probe) -> Option<String> {
    let in_placeholder = || {
        placeholders(&probe.entry.options.clone().into()).into_iter().find_map(|it| match it {
            Placeholder::Address { service, .. } => Some(service),
            Placeholder::Port(_) => None,
        })
    };
    probe.entry.service().map(str::to_owned).or_else(in_placeholder)
}

/// Whose log to show when a probe fails. Short of a name, it is the first process that was given
/// the probe's port.
fn likely_service(plan: &Plan, probe: &Probe) -> Option<String> {
    named_service(probe).or_else(|| {
        let ports = placeholders(&probe.entry.options.clone().into());
        let given = |process| {
            !placeholders(&serde_json::to_value(process).unwrap_or(Value::Null)).is_disjoint(&ports)
        };
        let only = (plan.processes.len() == 1 && plan.config.compose.is_none())
            .then(|| &plan.processes[0]);
        plan.processes
            .iter()
            .find(|(_, process)| given(process))
            .or(only)
            .map(|(name, _)| name.to_string())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_is_the_largest_of_its_three_terms_up_to_a_second() {
        let ms = Duration::from_millis;
        assert_eq!(adaptive_pause(ms(50), ms(1)), ms(10));
        assert_eq!(adaptive_pause(ms(30_000), ms(1)), ms(300));
        assert_eq!(adaptive_pause(ms(50), ms(40)), ms(40));
        assert_eq!(adaptive_pause(ms(500_000), ms(5_000)), ms(1_000));
    }
}
