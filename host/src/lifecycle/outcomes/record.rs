//! What a run leaves of its outcomes: verdict files, lines of history and a report.

use super::Stage;
use crate::evidence::result::CaseStatus;
use crate::lifecycle::Run;
use crate::lifecycle::failure::Failure;
use crate::lifecycle::testing::Tally;
use crate::lifecycle::validate::{Intent, Tenancy};
use crate::outcomes::{Form, Group, History, Origin, Outcome, Report, Row, State, Verdict};
use crate::system::Locked;
use crate::system::children::Channel;

/// How far the test phase can be believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::lifecycle) enum Extent {
    /// Every outcome had its turn.
    Whole,
    /// The cap, a signal or a failed reset ended it early. The verdicts so far stand.
    CutShort,
    /// A service died or the policy was broken, so a pass proves nothing.
    Untrusted,
}

impl Stage {
    /// Once the test phase is over, however it ended.
    pub(in crate::lifecycle) fn finish(
        &self,
        run: &Run<'_>,
        intent: &Intent,
        tally: &Tally,
        extent: Extent,
    ) -> Result<(), Failure> {
        let origin = Origin { at: jiff::Timestamp::now(), run_id: Some(run.id.clone()) };
        let row = |outcome| {
            Some(Row::new(outcome, self.verdict(outcome, tally, extent, &origin)?, &self.results))
        };
        let rows: Vec<_> = self.tree.outcomes().filter_map(row).collect();
        for row in rows.iter().filter(|row| row.outcome.translated) {
            self.results.write(&row.outcome.slug, &row.verdict)?;
        }

        let form = match rows.len() {
            _ if !run.options.selection.is_empty() => Form::Selection,
            count if count < self.selected.len() => Form::Part,
            _ => Form::Tree,
        };
        let against_session = !matches!(intent.tenancy, Tenancy::Own)
            && self.tree.groups.iter().any(Group::uses_containers);
        let report = Report { against_session, ..Report::new(&self.tree, form, rows) };
        if extent == Extent::Whole && (form == Form::Tree || !report.rows.is_empty()) {
            self.publish(run, &report);
        }
        if let Some(slot) = &run.options.outcomes.report_to {
            slot.get_or_init(|| report);
        }
        Ok(())
    }

    /// `None` for an outcome that is no part of this run.
    fn verdict(
        &self,
        outcome: &Outcome,
        tally: &Tally,
        extent: Extent,
        origin: &Origin,
    ) -> Option<Verdict> {
        let id = outcome.slug.to_string();
        if !outcome.translated {
            return self.selected.contains_key(&id).then(|| Verdict::bare(State::NoTestYet));
        }
        let state = match tally.status(&id)? {
            CaseStatus::Passed if extent != Extent::Untrusted && tally.is_green(&id) => State::Pass,
            CaseStatus::Failed => State::Fail,
            _ => State::NoVerdict,
        };
        let confirmation = self.confirmations.locked().get(&id).copied();
        Some(Verdict { state, confirmation, origin: Some(origin.clone()) })
    }

    fn publish(&self, run: &Run<'_>, report: &Report) {
        let history = History::of(&run.plan.root);
        if let Err(error) = history.record_run(report, &run.id) {
            run.events.debug(format!("cannot add to the history of outcomes: {error}"));
        }
        if run.options.outcomes.report_to.is_none() {
            // A runner's output may have ended within a line.
            let gap = if report.rows.iter().any(|row| row.outcome.translated) { "\n" } else { "" };
            run.events.output(Channel::Stdout).write(format!("{gap}{report}").as_bytes());
        }
        run.events
            .output(Channel::Stderr)
            .write(report.advice(&history, self.tree.limits).as_bytes());
    }
}
