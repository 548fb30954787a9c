//! What `outcomes run` adds to the options of a run.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::event::{Event, EventKind, Listener};
use crate::outcomes::Report;
use crate::system::children::Channel;

#[derive(Debug, Clone, Default)]
pub(crate) struct Request {
    /// In place of the config's tree.
    pub(crate) directory: Option<PathBuf>,
    /// In place of `tests-results`.
    pub(crate) results_directory: Option<PathBuf>,
    pub(crate) reset: bool,
    pub(crate) confirm: bool,
    /// Takes the report, which is then not shown. Stdout is the caller's, to print it on.
    pub(crate) report_to: Option<Arc<OnceLock<Report>>>,
}

impl Request {
    /// `listener`, with the tests' output moved to stderr if stdout is the caller's.
    pub(crate) fn route(&self, listener: Listener) -> Listener {
        if self.report_to.is_none() {
            return listener;
        }
        Arc::new(move |event: &Event| {
            let mut event = event.clone();
            if let EventKind::Output { channel, .. } = &mut event.kind {
                *channel = Channel::Stderr;
            }
            listener(&event);
        })
    }
}
