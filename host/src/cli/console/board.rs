//! The state of a run, as far as its events have told.

use std::collections::BTreeMap;

use crate::event::{Event, EventKind};
use crate::evidence::result::{Counts, Phase, ProbeRecord, ProbeStatus};
use crate::sandbox::Replica;

#[derive(Debug, Default)]
pub(super) struct Board {
    /// One for each sandbox, by job.
    pub(super) tracks: BTreeMap<Option<u32>, Track>,
    /// Known once the tests are selected.
    pub(super) counts: Option<Counts>,
    /// Whether tests have been writing straight to the streams.
    pub(super) passthrough: bool,
}

#[derive(Debug, Default)]
pub(super) struct Track {
    /// The phase under way.
    pub(super) phase: Option<Phase>,
    /// When the last phase began.
    pub(super) since_ms: u64,
    /// By service, then by name.
    pub(super) replicas: BTreeMap<(String, String), Replica>,
    /// In config order.
    pub(super) probes: BTreeMap<usize, ProbeRecord>,
}

impl Board {
    pub(super) fn apply(&mut self, event: &Event) {
        let track = self.tracks.entry(event.job).or_default();
        match &event.kind {
            EventKind::PhaseStarted { phase } => {
                (track.phase, track.since_ms) = (Some(*phase), event.at_ms);
            }
            EventKind::PhaseFinished { .. } => track.phase = None,
            EventKind::Service(replica) => {
                let key = (replica.service.clone(), replica.name.clone());
                track.replicas.insert(key, replica.clone());
            }
            EventKind::Probe(probe) => {
                track.probes.insert(probe.index, probe.clone());
            }
            &EventKind::Selected { count, .. } => {
                self.counts = Some(Counts { selected: count, left: count, ..Counts::default() });
            }
            EventKind::Counted(counts) | EventKind::Capped(counts) => self.counts = Some(*counts),
            EventKind::Passthrough { active } => self.passthrough |= active,
            EventKind::RunFinished(_) => *self = Self::default(),
            _ => {}
        }
    }

    /// The sandboxes that are in a phase.
    pub(super) fn busy(&self) -> impl Iterator<Item = (Option<u32>, Phase, &Track)> {
        self.tracks.iter().filter_map(|(job, track)| Some((*job, track.phase?, track)))
    }

    pub(super) fn is_busy(&self) -> bool {
        self.busy().next().is_some()
    }

    pub(super) fn is_testing(&self) -> bool {
        self.busy().any(|(_, phase, _)| phase == Phase::Test)
    }
}

impl Track {
    pub(super) fn awaited(&self) -> impl Iterator<Item = &ProbeRecord> {
        self.probes.values().filter(|probe| probe.status == ProbeStatus::Waiting)
    }

    /// The service's name, or the replica's own where the service has several.
    pub(super) fn name_of<'a>(&self, replica: &'a Replica) -> &'a str {
        let from = self.replicas.range((replica.service.clone(), String::new())..);
        let several = from.map(|(_, it)| it).nth(1).is_some_and(|it| it.service == replica.service);
        if several { &replica.name } else { &replica.service }
    }
}

/// How something stands, most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Failed,
    Pending,
    Fine,
}

impl From<&ProbeRecord> for Standing {
    fn from(probe: &ProbeRecord) -> Self {
        match probe.status {
            ProbeStatus::Failed => Self::Failed,
            ProbeStatus::Waiting => Self::Pending,
            ProbeStatus::Ready => Self::Fine,
        }
    }
}

impl From<&Replica> for Standing {
    fn from(replica: &Replica) -> Self {
        match (replica.state.as_str(), replica.health.as_deref()) {
            _ if replica.fault.is_some() => Self::Failed,
            ("running", None | Some("healthy")) | ("exited", _) => Self::Fine,
            _ => Self::Pending,
        }
    }
}

/// A replica's state, worded to follow its name.
pub(super) fn condition(replica: &Replica) -> String {
    let Replica { state, fault, exit_code, health, .. } = replica;
    match (fault, exit_code, health) {
        (Some(fault), ..) => fault.clone(),
        (_, Some(code), _) if state == "exited" => format!("exited with code {code}"),
        (.., Some(health)) => format!("{state} ({health})"),
        _ => state.clone(),
    }
}

/// Why a probe is not ready.
pub(super) fn reason(probe: &ProbeRecord) -> &str {
    probe.reason.as_deref().unwrap_or("no answer yet")
}
