//! The running account of the test phase, which every worker of every site adds to.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;

use super::attachments;
use super::record::Record;
use super::suite::Share;
use crate::event::{EventKind, Events};
use crate::evidence::result::{Case, CaseStatus, Counts, Tests};
use crate::lifecycle::failure::Failure;
use crate::plugin::{Status, UnitKind, Verdict};
use crate::system::{Locked, text};

/// Past these, cases are counted but not kept. Failures have room of their own.
const KEPT_CASES: usize = 100_000;
const KEPT_FAILURES: usize = 10_000;
/// The text of one case, and of all together.
const LONGEST_LINE: usize = 2000;
const LONGEST_OUTPUT: usize = 64 << 10;
const ALL_TEXT: usize = 16 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Tally {
    events: Events,
    /// A silent tally sends no events.
    silent: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    records: IndexMap<String, Record>,
    counts: Counts,
    resumed: u64,
    capped: bool,
    kept_cases: usize,
    kept_failures: usize,
    kept_text: usize,
    omitted_cases: u64,
}

impl Tally {
    pub(crate) fn new(events: Events) -> Self {
        Self { events, silent: false, state: Arc::default() }
    }

    /// A separate account of `shares` that sends no events, for a re-run that must not count.
    pub(crate) fn aside(&self, shares: &[Share]) -> Self {
        let aside = Self { silent: true, ..Self::new(self.events.clone()) };
        aside.select(shares, 0);
        aside
    }

    pub(super) fn select(&self, shares: &[Share], resumed: u64) {
        let mut state = self.state.locked();
        for share in shares {
            let strict = share.suite.kind == UnitKind::Outcome;
            for unit in &share.units {
                let record = Record { unit: unit.clone(), strict, ..Record::default() };
                state.counts = shifted(state.counts, Counts::default(), record.counts());
                state.records.insert(unit.id.clone(), record);
            }
        }
        state.resumed = resumed;
        self.emit(EventKind::Selected { count: state.counts.selected, resumed });
    }

    /// Looks at the record of each selected unit, in order.
    pub(crate) fn map_records<T>(&self, look: impl FnMut(&Record) -> Option<T>) -> Vec<T> {
        self.state.locked().records.values().filter_map(look).collect()
    }

    /// `None` for a unit that was not selected.
    pub(crate) fn status(&self, id: &str) -> Option<CaseStatus> {
        self.state.locked().records.get(id).map(Record::status)
    }

    /// Whether the unit has passed, under a runner that did not go on to fail.
    pub(crate) fn is_green(&self, id: &str) -> bool {
        self.state.locked().records.get(id).is_some_and(Record::is_green)
    }

    pub(super) fn add_case(&self, id: &str, case: &Case) {
        let mut case = Case {
            unit: id.to_owned(),
            name: self.line(&case.name),
            message: self.line(&case.message),
            output: text::tail(&self.events.redactor().text(&case.output), LONGEST_OUTPUT)
                .to_owned(),
            attachments: Vec::new(),
            ..*case
        };
        let mut state = self.state.locked();
        case.quarantined = state.records.get(id).is_some_and(|record| record.unit.quarantined);
        self.emit(EventKind::Case(case.clone()));
        let status = case.status;
        let kept = state.make_room(case);
        self.change(&mut state, id, |record| {
            record.cases.extend(kept);
            let reported = &mut record.reported;
            reported.run += 1;
            match status {
                CaseStatus::Passed => reported.passed += 1,
                CaseStatus::Skipped => reported.skipped += 1,
                _ => reported.failed += 1,
            }
        });
    }

    pub(super) fn conclude(&self, id: &str, verdict: &Verdict, took: Duration) {
        let verdict = Verdict { message: self.line(&verdict.message), ..*verdict };
        self.change(&mut self.state.locked(), id, |record| {
            // A failure is final, and a skip takes nothing back.
            let stands = record.verdict.as_ref().is_some_and(|earlier| {
                earlier.status == Status::Failed || verdict.status == Status::Skipped
            });
            if !stands {
                record.verdict = Some(verdict);
                record.duration.get_or_insert(took);
            }
        });
    }

    /// A runner is about to be called for this unit, whose files will go to `directory`.
    pub(super) fn open(&self, id: &str, directory: PathBuf) {
        self.change(&mut self.state.locked(), id, |record| record.directory = Some(directory));
    }

    /// The runner's call for this unit has ended by itself, well or with `error`.
    pub(super) fn close(&self, id: &str, error: Option<&str>) {
        self.change(&mut self.state.locked(), id, |record| {
            record.closed = true;
            record.runner_error = error.map(|error| self.line(error));
        });
    }

    /// Takes in the files that each unit has left, whether or not its runner's call ended by itself.
    pub(super) fn gather_files(&self, project: &Path) {
        let mut state = self.state.locked();
        let State { records, kept_text, .. } = &mut *state;
        for record in records.values_mut() {
            let Some(directory) = &record.directory else { continue };
            record.attachments = attachments::list(directory, project);
            if record.is_red() && *kept_text < ALL_TEXT {
                let log = attachments::end_of_log(directory, LONGEST_OUTPUT).unwrap_or_default();
                record.log = self.events.redactor().text(&log);
                *kept_text += record.log.len();
            }
        }
    }

    pub(super) fn cap(&self) {
        let mut state = self.state.locked();
        state.capped = true;
        self.emit(EventKind::Capped(state.counts));
    }

    pub(in crate::lifecycle) fn is_capped(&self) -> bool {
        self.state.locked().capped
    }

    /// Whether the tests, all of which have had their turn, let the run succeed.
    pub(super) fn verdict(&self, may_be_empty: bool) -> Result<(), Failure> {
        let state = self.state.locked();
        let records = || state.records.values();
        if let Some(error) = records().find_map(|record| record.runner_error.as_ref()) {
            return Err(Failure::new(error));
        }
        let unmet = |record: &&Record| record.is_red() || record.status() == CaseStatus::Left;
        let red: Vec<_> = records().filter(unmet).filter(|it| !it.unit.quarantined).collect();
        let exit_code = red.iter().find_map(|record| record.verdict.as_ref()?.exit_code);
        let Counts { selected, passed, failed, .. } = state.counts;
        let message = match red.as_slice() {
            [] if selected == 0 && !may_be_empty && state.resumed == 0 => {
                "no test was selected".to_owned()
            }
            [] if selected > 0 && passed + failed + state.resumed == 0 => {
                "no test passed: every one was skipped".to_owned()
            }
            [] => return Ok(()),
            [only] if state.records.len() == 1 && !only.strict && !only.message().is_empty() => {
                only.message()
            }
            _ => {
                let named: Vec<_> =
                    red.iter().take(5).map(|record| record.unit.id.as_str()).collect();
                let more = if red.len() > named.len() { " and others" } else { "" };
                let failed: u64 = red.iter().map(|record| record.counts().failed).sum();
                format!("{failed} of {selected} tests failed: {}{more}", named.join(", "))
            }
        };
        Err(Failure::new(message).exiting(exit_code))
    }

    /// The final account. It leaves this one empty.
    pub(in crate::lifecycle) fn take_tests(&self) -> Tests {
        let mut state = self.state.locked();
        let cases = std::mem::take(&mut state.records).into_values().flat_map(Record::into_cases);
        let State { counts, resumed, omitted_cases, .. } = *state;
        Tests { counts, resumed, omitted_cases, cases: cases.collect() }
    }

    /// Changes one record, and tells of what follows from that.
    fn change(&self, state: &mut State, id: &str, change: impl FnOnce(&mut Record)) {
        let Some(record) = state.records.get_mut(id) else { return };
        let (status, counts) = (record.status(), record.counts());
        change(record);
        if let Some(case) = record.own_case().filter(|_| record.status() != status) {
            self.emit(EventKind::Case(case));
        }
        if record.counts() != counts {
            state.counts = shifted(state.counts, counts, record.counts());
            self.emit(EventKind::Counted(state.counts));
        }
    }

    fn line(&self, text: &str) -> String {
        text::head(&self.events.redactor().text(text), LONGEST_LINE).to_owned()
    }

    fn emit(&self, event: EventKind) {
        if !self.silent {
            self.events.emit(event);
        }
    }
}

impl State {
    /// As much of `case` as there is room to keep.
    fn make_room(&mut self, mut case: Case) -> Option<Case> {
        let (kept, most_cases, most_text) = match case.status {
            CaseStatus::Failed => (&mut self.kept_failures, KEPT_FAILURES, ALL_TEXT),
            _ => (&mut self.kept_cases, KEPT_CASES, ALL_TEXT / 2),
        };
        if self.kept_text + case.output.len() > most_text {
            case.output = String::new();
        }
        if *kept == most_cases || self.kept_text > most_text + ALL_TEXT / 4 {
            self.omitted_cases += 1;
            return None;
        }
        *kept += 1;
        self.kept_text += case.name.len() + case.message.len() + case.output.len();
        Some(case)
    }
}

/// `total`, with one part changed from `before` to `after`.
fn shifted(total: Counts, before: Counts, after: Counts) -> Counts {
    let shift = |field: fn(&Counts) -> u64| field(&total) + field(&after) - field(&before);
    Counts {
        selected: shift(|it| it.selected),
        run: shift(|it| it.run),
        passed: shift(|it| it.passed),
        failed: shift(|it| it.failed),
        skipped: shift(|it| it.skipped),
        left: shift(|it| it.left),
    }
}
