//! Which lines stay, and when.

use super::board::{Board, Standing, Track, condition, reason};
use super::line::{Line, Tone, duration};
use super::{ending, view};
use crate::event::{Event, EventKind, Level};
use crate::evidence::result::{Case, Counts, Phase, ProbeRecord};

/// A log hears this often of what is still awaited.
const REMINDER_MS: u64 = 5000;
/// A log gets a changed count at most this often,
const COUNT_MS: u64 = 2000;
/// and an unchanged one this often.
const IDLE_COUNT_MS: u64 = 30_000;
/// A phase of mere bookkeeping is worth a line if it takes this long.
const SLOW_MS: u64 = 1000;
/// The most things that one reminder names.
const REMINDED: usize = 10;
/// Failures past this many are left to the count and the evidence.
const ANNOUNCED_FAILURES: u64 = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Debug)]
pub(super) struct Narrator {
    verbosity: Verbosity,
    /// Whether a live view shows what is under way.
    live: bool,
    board: Board,
    told: Told,
}

/// What has been said in this run.
#[derive(Debug, Default)]
struct Told {
    counts: Option<Counts>,
    counts_ms: u64,
    reminder_ms: u64,
    failures: u64,
}

impl Narrator {
    pub(super) fn new(verbosity: Verbosity, live: bool) -> Self {
        Self { verbosity, live, board: Board::default(), told: Told::default() }
    }

    pub(super) fn board(&self) -> &Board {
        &self.board
    }

    pub(super) fn tell(&mut self, event: &Event) -> Vec<Line> {
        self.board.apply(event);
        let line = Line::new().job(event.job);
        match &event.kind {
            EventKind::Message { level, text } => match (level, self.verbosity) {
                (Level::Warning, _) => line.toned(Tone::Warning, "warning: ").paragraph(text),
                (_, Verbosity::Verbose) | (Level::Info, Verbosity::Normal) => line.paragraph(text),
                _ => Vec::new(),
            },
            EventKind::ServiceLog { service, line: text } => {
                vec![line.toned(Tone::Busy, format!("{service} | ")).plain(text)]
            }
            EventKind::Capped(_) => {
                let capped = Line::bare().toned(Tone::Bad, "CAPPED");
                self.new_count(event.at_ms).into_iter().chain([capped]).collect()
            }
            EventKind::RunFinished(it) => {
                let told = std::mem::take(&mut self.told);
                if self.verbosity == Verbosity::Quiet && ending::is_success(it) {
                    return Vec::new();
                }
                let counts = Some(it.result.counts());
                let untold = counts.filter(|it| it.selected > 0 && counts != told.counts);
                let gap = self.live.then(Line::bare);
                untold.map(count).into_iter().chain(gap).chain(ending::lines(it)).collect()
            }
            _ if self.verbosity == Verbosity::Quiet => Vec::new(),
            _ => self.progress(event, line),
        }
    }

    /// What is due as time passes with no event.
    pub(super) fn remind(&mut self, now_ms: u64) -> Vec<Line> {
        if self.live || self.verbosity == Verbosity::Quiet {
            return Vec::new();
        }
        let mut lines = Vec::new();
        if self.board.is_testing() && !self.board.passthrough {
            if now_ms >= self.told.counts_ms + IDLE_COUNT_MS {
                self.told.counts = None;
            }
            lines.extend(self.due_count(now_ms));
        }
        for (job, phase, track) in self.board.busy().filter(|(_, phase, _)| *phase != Phase::Test) {
            if now_ms >= track.since_ms.max(self.told.reminder_ms) + REMINDER_MS {
                lines.extend(reminder(job, phase, track, now_ms));
            }
        }
        if !lines.is_empty() {
            self.told.reminder_ms = now_ms;
        }
        lines
    }

    fn progress(&mut self, event: &Event, line: Line) -> Vec<Line> {
        let verbose = self.verbosity == Verbosity::Verbose;
        let logged = verbose || !self.live;
        let track = &self.board.tracks[&event.job];
        let line = match &event.kind {
            EventKind::RunStarted { run_id, project } => {
                Some(line.toned(Tone::Strong, project).faint(format!(" · run {run_id}")))
            }
            EventKind::PhaseStarted { phase } if !self.live && (verbose || is_major(*phase)) => {
                Some(line.plain(format!("{phase}: started")))
            }
            &EventKind::PhaseFinished { phase, ok, duration_ms } => {
                return self.finished(event, phase, ok, duration_ms);
            }
            EventKind::Service(replica)
                if verbose || (logged && track.phase.is_some_and(|it| it < Phase::Evidence)) =>
            {
                Some(line.plain(format!(
                    "service {}: {}",
                    track.name_of(replica),
                    condition(replica)
                )))
            }
            EventKind::Probe(probe) if logged => self
                .probe(probe, event.at_ms.saturating_sub(track.since_ms))
                .map(|it| line.plain(it)),
            &EventKind::Selected { count, resumed } => {
                self.told.counts_ms = event.at_ms;
                let left_out = format!("resuming: {resumed} passed before and will not run again");
                let selected = Line::bare().toned(Tone::Strong, format!("SELECTED {count}"));
                return (resumed > 0)
                    .then(|| line.plain(left_out))
                    .into_iter()
                    .chain([selected])
                    .collect();
            }
            EventKind::Counted(_) if !self.live || self.board.passthrough => {
                self.due_count(event.at_ms)
            }
            EventKind::Case(case) if verbose || self.announces(case) => {
                Some(ending::case(line, case))
            }
            _ => None,
        };
        line.into_iter().collect()
    }

    fn finished(&mut self, event: &Event, phase: Phase, ok: bool, duration_ms: u64) -> Vec<Line> {
        let mut lines = Vec::new();
        if phase == Phase::Test && !self.board.is_testing() {
            lines.extend(self.new_count(event.at_ms));
        }
        let notable = is_major(phase) || !ok || duration_ms >= SLOW_MS;
        if !notable && self.verbosity != Verbosity::Verbose {
            return lines;
        }
        let track = &self.board.tracks[&event.job];
        if self.live {
            lines.extend(view::finished(event.job, phase, ok, duration_ms, track));
        } else {
            let how = if ok { "done in" } else { "failed after" };
            let text = format!("{phase}: {how} {}", duration(duration_ms));
            lines.push(Line::new().job(event.job).plain(text));
        }
        lines
    }

    fn probe(&self, probe: &ProbeRecord, waited_ms: u64) -> Option<String> {
        let label = &probe.label;
        match (Standing::from(probe), &probe.reason) {
            (Standing::Fine, _) => Some(format!("ready after {}: {label}", duration(waited_ms))),
            (Standing::Failed, _) => Some(format!("failed: {label}: {}", reason(probe))),
            (Standing::Pending, Some(reason)) if self.verbosity == Verbosity::Verbose => {
                Some(format!("not yet: {label}: {reason}"))
            }
            (Standing::Pending, _) => None,
        }
    }

    /// A failure is told at once, unless nothing is left to run and the ending is about to tell it.
    fn announces(&mut self, case: &Case) -> bool {
        let more_to_come = self.board.counts.is_some_and(|counts| counts.left > 1);
        let worth_it = more_to_come && ending::is_failure(case);
        self.told.failures += u64::from(worth_it);
        worth_it && self.told.failures <= ANNOUNCED_FAILURES
    }

    fn due_count(&mut self, now_ms: u64) -> Option<Line> {
        if now_ms >= self.told.counts_ms + COUNT_MS { self.new_count(now_ms) } else { None }
    }

    fn new_count(&mut self, now_ms: u64) -> Option<Line> {
        let counts = self.board.counts.filter(|counts| Some(*counts) != self.told.counts)?;
        (self.told.counts, self.told.counts_ms) = (Some(counts), now_ms);
        Some(count(counts))
    }
}

fn is_major(phase: Phase) -> bool {
    matches!(phase, Phase::Start | Phase::Readiness | Phase::Test | Phase::Cleanup)
}

fn count(counts: Counts) -> Line {
    Line::bare().plain(counts)
}

fn reminder(job: Option<u32>, phase: Phase, track: &Track, now_ms: u64) -> Vec<Line> {
    let mut awaited: Vec<_> = match phase {
        Phase::Readiness => {
            track.awaited().map(|it| format!("{}: {}", it.label, reason(it))).collect()
        }
        Phase::Start => {
            let pending =
                track.replicas.values().filter(|&it| Standing::from(it) == Standing::Pending);
            pending.map(|it| format!("service {}: {}", track.name_of(it), condition(it))).collect()
        }
        _ => Vec::new(),
    };
    if awaited.len() > REMINDED {
        let others = awaited.split_off(REMINDED).len();
        awaited.push(format!("{others} more"));
    }
    let waited = duration(now_ms - track.since_ms);
    let line = Line::new().job(job).plain(format!("{phase}: still waiting after {waited}"));
    if awaited.is_empty() {
        return vec![line];
    }
    awaited.iter().map(|it| line.clone().plain(format!(" for {it}"))).collect()
}
