//! The only code that prints.
//!
//! Events update a [`state::RunState`]. The [`progress::ProgressLog`] chooses the lines to print,
//! and on a terminal [`live_view`] draws what is under way beneath them. Every line is a
//! [`line::Line`], which removes control characters and CI commands from its text.

mod annotations;
mod line;
mod live_view;
mod output;
mod progress;
mod screen;
mod state;
mod summary;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use clap::{Args, ValueEnum};
use serde::Serialize;
use shakedown_core::children::Channel;
use shakedown_core::event::{Event, EventKind, Level, Listener};
use shakedown_core::system::Locked;
use shakedown_core::system::clock::millis;
use tokio_util::sync::CancellationToken;

use self::line::{Line, Style};
use self::output::Streams;
use self::progress::{ProgressLog, Verbosity};
use self::screen::Screen;

const TICK: Duration = Duration::from_millis(live_view::FRAME_MS);
const HEADING: &str = "Output";

/// How much is shown, and in what form.
#[derive(Debug, Clone, Default, Args)]
pub(crate) struct ConsoleArgs {
    /// Show only warnings, failures and the tests' own output
    #[arg(short, long, global = true, help_heading = HEADING, overrides_with = "verbose")]
    quiet: bool,
    /// Show every phase, test and reason for waiting
    #[arg(short, long, global = true, help_heading = HEADING, overrides_with = "quiet")]
    verbose: bool,
    /// With `json`, stdout carries one event a line and nothing else
    #[arg(long, global = true, help_heading = HEADING, value_enum, default_value_t, value_name = "FORMAT")]
    message_format: MessageFormat,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum MessageFormat {
    #[default]
    Human,
    Json,
}

impl ConsoleArgs {
    pub(crate) fn is_json(&self) -> bool {
        self.message_format == MessageFormat::Json
    }

    fn verbosity(&self) -> Verbosity {
        match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        }
    }
}

/// The standard streams. Clones share them, and no write panics.
#[derive(Clone)]
pub(crate) struct Console {
    printer: Arc<Mutex<Printer>>,
    streams: Streams,
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Console")
    }
}

impl Console {
    pub(crate) fn new(args: &ConsoleArgs) -> Self {
        let streams = Streams::standard();
        let screen = Screen::standard(streams.clone(), !args.is_json());
        Self { printer: Arc::new(Mutex::new(Printer::new(args, screen))), streams }
    }

    /// Shows the events of a run.
    pub(crate) fn listener(&self) -> Listener {
        let console = self.clone();
        Arc::new(move |event| {
            let mut printer = console.printer();
            printer.show(event);
            printer.latest = (event.at_ms, Instant::now());
            if printer.is_busy() && !printer.ticking {
                let shared = Arc::downgrade(&console.printer);
                // Without the thread, only the animation and the reminders are lost.
                printer.ticking = thread::Builder::new().spawn(move || tick(&shared)).is_ok();
            }
        })
    }

    /// Requested output: on stdout, as it is, with a newline.
    pub(crate) fn out(&self, text: impl Display) {
        self.printer().screen.relay(Channel::Stdout, format!("{text}\n").as_bytes());
    }

    /// Lines on stderr, with no prefix.
    pub(crate) fn note(&self, text: impl Display) {
        let text = format!("{text}\n");
        let lines: Vec<_> = text.lines().map(|line| Line::bare().plain(line)).collect();
        self.printer().screen.print(&lines);
    }

    /// A line of the progress log from before a run has begun, when there are no events yet.
    pub(crate) fn progress(&self, text: impl Display) {
        let mut printer = self.printer();
        if printer.progress.verbosity != Verbosity::Quiet {
            printer.screen.print(&[Line::new().faint(text)]);
        }
    }

    pub(crate) fn warn(&self, text: impl Display) {
        let kind = EventKind::Message { level: Level::Warning, text: text.to_string() };
        self.printer().show(&Event { at_ms: 0, job: None, kind });
    }

    /// The error that ends a command outside a run. It may have several lines.
    pub(crate) fn error(&self, text: impl Display) {
        let text = text.to_string();
        let mut printer = self.printer();
        if printer.json {
            printer.send(&serde_json::json!({ "atMs": 0, "event": "error", "text": text }));
        }
        printer.screen.draw(&[]);
        printer.screen.print(&Line::new().styled(Style::Bad, "error: ").paragraph(&text));
    }

    /// Cancelled when a write to stdout or stderr fails, as when a pipe's reader has gone.
    pub(crate) fn closed(&self) -> CancellationToken {
        self.streams.closed.clone()
    }

    /// Waits until the readers of both streams have taken all that was written.
    pub(crate) async fn flush(&self) {
        while self.streams.stdout.has_backlog() || self.streams.stderr.has_backlog() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Fails if some of stdout was lost. A reader that has left, as `head` does, wanted no more.
    pub(crate) fn check_stdout(&self) -> io::Result<()> {
        let error = self.streams.stdout.take_error();
        error.filter(|it| it.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }

    fn printer(&self) -> MutexGuard<'_, Printer> {
        self.printer.locked()
    }
}

/// Redraws the live view and prints reminders, for as long as a phase is under way.
fn tick(shared: &Weak<Mutex<Printer>>) {
    loop {
        thread::sleep(TICK);
        let Some(printer) = shared.upgrade() else { return };
        let mut printer = printer.locked();
        printer.ticking = printer.is_busy();
        if !printer.ticking {
            return;
        }
        let (at_ms, received) = printer.latest;
        printer.tick(at_ms + millis(received.elapsed()));
    }
}

/// A job's `output`, which comes in whole lines, with the job's number in front of each. The last
/// gets a line end if it has none, as another job's line may follow.
fn labelled(job: u32, output: &[u8]) -> Vec<u8> {
    let label = format!("[job {job}] ");
    let lines = output.strip_suffix(b"\n").unwrap_or(output).split(|byte| *byte == b'\n');
    lines.flat_map(|line| [label.as_bytes(), line, b"\n"]).flatten().copied().collect()
}

struct Printer {
    screen: Screen,
    progress: ProgressLog,
    json: bool,
    live: bool,
    ticking: bool,
    /// The run's time at its latest event, and ours.
    latest: (u64, Instant),
}

impl Printer {
    fn new(args: &ConsoleArgs, screen: Screen) -> Self {
        let live = screen.is_terminal() && !args.quiet;
        let (progress, json) = (ProgressLog::new(args.verbosity(), live), args.is_json());
        Self { screen, progress, json, live, ticking: false, latest: (0, Instant::now()) }
    }

    fn is_busy(&self) -> bool {
        self.progress.state.phase.is_some()
    }

    fn show(&mut self, event: &Event) {
        match &event.kind {
            _ if self.json => self.send(event),
            EventKind::Output { channel, bytes } => match event.job {
                Some(job) => self.screen.relay(*channel, &labelled(job, bytes)),
                None => self.screen.relay(*channel, bytes),
            },
            EventKind::Passthrough { active } => self.screen.set_passthrough(*active),
            EventKind::PhaseFinished { .. } | EventKind::Capped(_) | EventKind::RunFinished(_) => {
                self.screen.draw(&[]);
            }
            _ => {}
        }
        self.screen.print(&self.progress.lines_for(event));
        if let EventKind::RunFinished(summary) = &event.kind
            && let Some(workspace) = annotations::workspace()
        {
            self.screen.print_escaped(&annotations::commands(summary, &workspace));
        }
    }

    fn tick(&mut self, now_ms: u64) {
        self.screen.print(&self.progress.lines_due(now_ms));
        if self.live {
            self.screen.draw(&live_view::frame(&self.progress.state, now_ms, self.screen.rows()));
        }
    }

    fn send(&mut self, event: &impl Serialize) {
        if let Ok(mut line) = serde_json::to_vec(event) {
            line.push(b'\n');
            self.screen.relay(Channel::Stdout, &line);
        }
    }
}
