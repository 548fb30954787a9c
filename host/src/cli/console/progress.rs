//! The progress log: which lines are printed, and when.

use shakedown_core::event::{Event, EventKind, Level};
use shakedown_core::result::{Counts, Phase};

use super::line::{Line, Style};
use super::state::{Health, RunState, Status};
use super::{live_view, summary};
use crate::evidence::wording::duration;

/// How often a log says what it is still waiting for.
const REMINDER_MS: u64 = 5000;
/// A log gets a changed count at most this often,
const COUNT_MS: u64 = 2000;
/// and an unchanged one this often.
const IDLE_COUNT_MS: u64 = 30_000;
/// A minor phase gets a line only if it takes this long.
const SLOW_MS: u64 = 1000;
/// The most things that one reminder names.
const MOST_AWAITED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Debug)]
pub(super) struct ProgressLog {
    pub(super) verbosity: Verbosity,
    /// Whether a live view shows what is under way.
    live: bool,
    pub(super) state: RunState,
    printed: Printed,
}

/// What has been printed in this run.
#[derive(Debug, Default)]
struct Printed {
    counts: Option<Counts>,
    counts_ms: u64,
    reminder_ms: u64,
}

impl ProgressLog {
    pub(super) fn new(verbosity: Verbosity, live: bool) -> Self {
        Self { verbosity, live, state: RunState::default(), printed: Printed::default() }
    }

    pub(super) fn lines_for(&mut self, event: &Event) -> Vec<Line> {
        self.state.apply(event);
        let line = Line::new().job(event.job);
        match &event.kind {
            EventKind::Message { level, text } => match (level, self.verbosity) {
                (Level::Warning, _) => line.styled(Style::Warning, "warning: ").paragraph(text),
                (_, Verbosity::Verbose) | (Level::Info, Verbosity::Normal) => line.paragraph(text),
                _ => Vec::new(),
            },
            EventKind::ServiceLog { service, line: text } => {
                vec![line.styled(Style::Busy, format!("{service} | ")).plain(text)]
            }
            EventKind::Capped(_) => {
                let capped = Line::bare().styled(Style::Bad, "CAPPED");
                self.new_count(event.at_ms).into_iter().chain([capped]).collect()
            }
            EventKind::RunFinished(it) => {
                let printed = std::mem::take(&mut self.printed);
                if self.verbosity == Verbosity::Quiet && summary::is_success(it) {
                    return Vec::new();
                }
                let counts = Some(it.result.counts());
                let count = counts.filter(|it| it.selected > 0 && counts != printed.counts);
                let count = count.map(|it| Line::bare().plain(it));
                let gap = self.live.then(Line::bare);
                count.into_iter().chain(gap).chain(summary::lines(it)).collect()
            }
            _ if self.verbosity == Verbosity::Quiet => Vec::new(),
            &EventKind::PhaseFinished { phase, ok, duration_ms } => {
                let count = if phase == Phase::Test { self.new_count(event.at_ms) } else { None };
                count.into_iter().chain(self.finished(phase, ok, duration_ms)).collect()
            }
            &EventKind::Selected { count, resumed } => {
                self.printed.counts_ms = event.at_ms;
                let left_out = format!("resuming: {resumed} passed before and will not run again");
                let selected = Line::bare().styled(Style::Strong, format!("SELECTED {count}"));
                (resumed > 0).then(|| line.plain(left_out)).into_iter().chain([selected]).collect()
            }
            EventKind::Retrying { unit, attempt, attempts } => {
                vec![line.plain(format!("retrying {unit}: attempt {attempt} of {attempts}"))]
            }
            EventKind::Counted(_) if !self.live || self.state.passthrough => {
                self.due_count(event.at_ms).into_iter().collect()
            }
            EventKind::Case(case) if self.is_verbose() => summary::case(case),
            _ => self.status_line(event).into_iter().collect(),
        }
    }

    /// The lines that are due because time has passed with no event.
    pub(super) fn lines_due(&mut self, now_ms: u64) -> Vec<Line> {
        let wanted = !self.live && self.verbosity != Verbosity::Quiet;
        match self.state.phase.filter(|_| wanted) {
            None => Vec::new(),
            // Our line could land in the middle of one of the child's.
            Some(Phase::Test) if self.state.passthrough => Vec::new(),
            Some(Phase::Test) if self.state.counts.is_some() => {
                if now_ms >= self.printed.counts_ms + IDLE_COUNT_MS {
                    self.printed.counts = None;
                }
                self.due_count(now_ms).into_iter().collect()
            }
            Some(phase) => {
                let silent_ms = now_ms.saturating_sub(self.printed.reminder_ms);
                if silent_ms.min(self.state.elapsed_ms(now_ms)) < REMINDER_MS {
                    return Vec::new();
                }
                self.printed.reminder_ms = now_ms;
                reminder(&self.state, phase, now_ms)
            }
        }
    }

    fn is_verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    fn status_line(&self, event: &Event) -> Option<Line> {
        let (verbose, state) = (self.is_verbose(), &self.state);
        let text = match &event.kind {
            EventKind::RunStarted { run_id, project } => {
                let line = Line::new().styled(Style::Strong, project);
                return Some(line.faint(format!(" · run {run_id}")));
            }
            _ if self.live && !verbose => return None,
            EventKind::PhaseStarted { phase } if !self.live && (verbose || is_major(*phase)) => {
                format!("{phase}: started")
            }
            EventKind::Service(replica) if verbose || state.phase != Some(Phase::Cleanup) => {
                format!("service {}", state.service(event.job, replica))
            }
            EventKind::Probe(probe) => {
                let row = Status::of_probe(event.job, probe);
                let waited = duration(state.elapsed_ms(event.at_ms));
                match row.health {
                    Health::Ok => format!("ready after {waited}: {}", row.label),
                    Health::Failed => format!("failed: {row}"),
                    Health::Pending if verbose && probe.attempts > 0 => format!("not yet: {row}"),
                    Health::Pending => return None,
                }
            }
            _ => return None,
        };
        Some(Line::new().plain(text))
    }

    fn finished(&self, phase: Phase, ok: bool, duration_ms: u64) -> Vec<Line> {
        let idle = phase == Phase::Readiness && self.state.probes().next().is_none();
        let notable = is_major(phase) || !ok || duration_ms >= SLOW_MS || self.is_verbose();
        if !notable || (self.live && idle && ok) {
            Vec::new()
        } else if self.live {
            live_view::finished(&self.state, phase, ok, duration_ms)
        } else {
            let how = if ok { "done in" } else { "failed after" };
            vec![Line::new().plain(format!("{phase}: {how} {}", duration(duration_ms)))]
        }
    }

    fn due_count(&mut self, now_ms: u64) -> Option<Line> {
        if now_ms >= self.printed.counts_ms + COUNT_MS { self.new_count(now_ms) } else { None }
    }

    fn new_count(&mut self, now_ms: u64) -> Option<Line> {
        let counts = self.state.counts.filter(|counts| Some(*counts) != self.printed.counts)?;
        (self.printed.counts, self.printed.counts_ms) = (Some(counts), now_ms);
        Some(Line::bare().plain(counts))
    }
}

fn is_major(phase: Phase) -> bool {
    matches!(phase, Phase::Start | Phase::Readiness | Phase::Test | Phase::Cleanup)
}

fn reminder(state: &RunState, phase: Phase, now_ms: u64) -> Vec<Line> {
    let rows = match phase {
        Phase::Start => state.services().collect(),
        Phase::Readiness => state.probes().collect(),
        _ => Vec::new(),
    };
    let pending = rows.iter().filter(|row| row.health == Health::Pending);
    let mut awaited: Vec<_> = pending.map(Status::to_string).collect();
    if awaited.len() > MOST_AWAITED {
        let others = awaited.split_off(MOST_AWAITED).len();
        awaited.push(format!("{others} more"));
    }
    let waited = duration(state.elapsed_ms(now_ms));
    let line = Line::new().plain(format!("{phase}: still waiting after {waited}"));
    if awaited.is_empty() {
        return vec![line];
    }
    awaited.iter().map(|it| line.clone().plain(format!(" for {it}"))).collect()
}
