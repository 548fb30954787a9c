//! What a terminal shows of the phases under way.

use ::console::{Alignment, measure_text_width, pad_str};

use super::board::{Board, Standing, Track, condition, reason};
use super::line::{Line, Tone, duration};
use crate::evidence::result::{Counts, Phase};

/// How long one frame stands.
pub(super) const FRAME_MS: u64 = 100;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// The most lines beneath one phase.
const DETAIL_LINES: usize = 20;
/// A label up to this wide shares its line with its detail.
const LABEL_COLUMNS: usize = 32;
const BAR_COLUMNS: u64 = 20;

/// The live view, in fewer than `rows` lines.
pub(super) fn frame(board: &Board, now_ms: u64, rows: usize) -> Vec<Line> {
    let turn = usize::try_from(now_ms / FRAME_MS).unwrap_or_default();
    let spinner = SPINNER[turn % SPINNER.len()];
    let share = rows.saturating_sub(2) / board.busy().count().max(1);
    let mut lines = Vec::new();
    for (job, phase, track) in board.busy() {
        let elapsed_ms = now_ms.saturating_sub(track.since_ms);
        lines.push(heading(mark(Standing::Pending, spinner), job, phase, elapsed_ms, track));
        let rows = match phase {
            Phase::Start | Phase::Cleanup => services(track).collect(),
            Phase::Readiness => services(track).chain(probes(track)).collect(),
            _ => Vec::new(),
        };
        lines.extend(table(rows, spinner, share.saturating_sub(1).min(DETAIL_LINES)));
    }
    lines.extend(board.counts.filter(|_| board.is_testing()).map(progress));
    lines.truncate(rows.saturating_sub(1));
    lines
}

/// What stays of a phase once it is over.
pub(super) fn finished(
    job: Option<u32>,
    phase: Phase,
    ok: bool,
    duration_ms: u64,
    track: &Track,
) -> Vec<Line> {
    let standing = if ok { Standing::Fine } else { Standing::Failed };
    let mut lines = vec![heading(mark(standing, ' '), job, phase, duration_ms, track)];
    if phase == Phase::Readiness && (job.is_none() || !ok) {
        lines.extend(table(probes(track).collect(), '·', DETAIL_LINES));
    }
    lines
}

fn mark(standing: Standing, pending: char) -> (Tone, char) {
    match standing {
        Standing::Failed => (Tone::Bad, '✗'),
        Standing::Pending => (Tone::Busy, pending),
        Standing::Fine => (Tone::Good, '✓'),
    }
}

fn heading(mark: (Tone, char), job: Option<u32>, phase: Phase, ms: u64, track: &Track) -> Line {
    let line = Line::new().toned(mark.0, mark.1).plain(' ').job(job);
    let line = line.toned(Tone::Strong, format!("{:<9}", phase.to_string()));
    let line = line.faint(format!(" {:>7}", duration(ms)));
    if phase != Phase::Readiness || track.probes.is_empty() {
        return line;
    }
    let ready = track.probes.values().filter(|&it| Standing::from(it) == Standing::Fine).count();
    line.plain(format!("  {ready} of {} ready", track.probes.len()))
}

fn progress(counts: Counts) -> Line {
    let done = (counts.run * BAR_COLUMNS / counts.selected.max(1)).min(BAR_COLUMNS);
    let bar = |piece, columns| (0..columns).map(|_| piece).collect::<String>();
    let tone = if counts.failed > 0 { Tone::Bad } else { Tone::Good };
    let line = Line::new().plain(format!("  {counts}  "));
    line.toned(tone, bar('━', done)).faint(bar('─', BAR_COLUMNS - done))
}

struct Row<'a> {
    standing: Standing,
    label: &'a str,
    detail: String,
}

impl Row<'_> {
    fn is_stacked(&self) -> bool {
        !self.detail.is_empty() && measure_text_width(self.label) > LABEL_COLUMNS
    }

    fn height(&self) -> usize {
        1 + usize::from(self.is_stacked())
    }
}

fn services(track: &Track) -> impl Iterator<Item = Row<'_>> {
    track.replicas.values().map(|replica| Row {
        standing: replica.into(),
        label: track.name_of(replica),
        detail: condition(replica),
    })
}

fn probes(track: &Track) -> impl Iterator<Item = Row<'_>> {
    track.probes.values().map(|probe| {
        let standing = probe.into();
        let detail = if standing == Standing::Fine { "" } else { reason(probe) };
        Row { standing, label: &probe.label, detail: detail.to_owned() }
    })
}

/// At most `room` lines. When not every row fits, the most pressing are shown.
fn table(mut rows: Vec<Row<'_>>, pending: char, room: usize) -> Vec<Line> {
    let total = rows.len();
    let mut used = 0;
    let mut fits = |row: &Row<'_>, room| {
        used += row.height();
        used <= room
    };
    if rows.iter().take(room + 1).map(Row::height).sum::<usize>() > room {
        rows.sort_by_key(|row| row.standing);
        let shown = rows.iter().take_while(|row| fits(row, room.saturating_sub(1))).count();
        rows.truncate(shown);
    }
    let beside = rows.iter().filter(|row| !row.detail.is_empty() && !row.is_stacked());
    let width = beside.map(|row| measure_text_width(row.label)).max().unwrap_or_default();
    let mut lines = Vec::new();
    for row in &rows {
        let (tone, mark) = mark(row.standing, pending);
        let line = Line::new().toned(tone, format!("  {mark} "));
        if row.is_stacked() {
            lines.extend([line.plain(row.label), Line::new().plain("      ").faint(&row.detail)]);
        } else {
            let label = pad_str(row.label, width, Alignment::Left, None);
            lines.push(line.plain(label).plain("  ").faint(&row.detail));
        }
    }
    if rows.len() < total && room > 0 {
        lines.push(Line::new().faint(format!("    and {} more", total - rows.len())));
    }
    lines
}
