//! What one call into a plugin is about. A grant only ever opens what is in here.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;

use super::runner::{Report, UnitKind};
use crate::event::{EventKind, Events};
use crate::plan::config::Options;
use crate::sandbox::Sandboxes;
use crate::sandbox::containers::{Containers, Interrupted};
use crate::system::children::Children;
use crate::system::files::Root;
use crate::system::network::Network;

/// The default scope holds nothing.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// Where its messages go.
    pub(crate) events: Option<Events>,
    /// The entry's options as the user wrote them, with placeholders replaced.
    pub(crate) options: Options,
    pub(crate) reach: Option<Reach>,
    pub(crate) job: Option<Job>,
}

/// The world outside, for calls that may use it.
#[derive(Clone)]
pub(crate) struct Reach {
    pub(crate) network: Arc<dyn Network>,
    pub(crate) sandboxes: Sandboxes,
    pub(crate) containers: Arc<dyn Containers>,
    /// Where its containers go if the call is cut short.
    pub(crate) interrupted: Interrupted,
    pub(crate) children: Children,
    /// Whether other runners show their output at the same time.
    pub(crate) crowded: bool,
    /// The directory that children run in.
    pub(crate) cwd: PathBuf,
}

/// A runner's work.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) kind: UnitKind,
    pub(crate) units: IndexSet<String>,
    pub(crate) base_url: Option<String>,
    pub(crate) group: Option<Group>,
    /// Only `run` has results.
    pub(crate) results: Option<Results>,
}

/// One group of an outcome tree.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub(crate) name: String,
    /// The tree's directory, as an absolute path.
    pub(crate) tree: PathBuf,
    /// The image that `prepare` built, for `run` to start.
    pub(super) image: Arc<Mutex<Option<String>>>,
}

impl Group {
    pub(crate) fn new(name: String, tree: PathBuf) -> Self {
        Self { name, tree, image: Arc::default() }
    }

    pub(crate) fn directory(&self) -> PathBuf {
        self.tree.join(&self.name)
    }
}

/// Where a runner's verdicts, files and output go.
#[derive(Clone)]
pub(crate) struct Results {
    pub(crate) report: Arc<dyn Report>,
    pub(crate) root: Arc<Root>,
    /// The job's directory below `root`.
    pub(crate) directory: PathBuf,
    /// `None` when children may not write straight to our streams; their output is then relayed.
    pub(crate) passthrough: Option<Passthrough>,
}

/// Tells the console while any child writes straight to our streams.
#[derive(Debug, Clone)]
pub(crate) struct Passthrough {
    events: Events,
    children: Arc<AtomicUsize>,
}

impl Passthrough {
    pub(crate) fn new(events: Events) -> Self {
        Self { events, children: Arc::default() }
    }

    pub(super) fn begin(&self) -> PassthroughGuard {
        if self.children.fetch_add(1, Ordering::SeqCst) == 0 {
            self.events.emit(EventKind::Passthrough { active: true });
        }
        PassthroughGuard(self.clone())
    }
}

#[derive(Debug)]
pub(super) struct PassthroughGuard(Passthrough);

impl Drop for PassthroughGuard {
    fn drop(&mut self) {
        if self.0.children.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.events.emit(EventKind::Passthrough { active: false });
        }
    }
}
