//! Ending a run's processes where there is no handle on them.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::time::{Instant, sleep};

use crate::policy::stamps;
use crate::system::children::{POLL, SETTLE};
use crate::system::process_table::{self, Identity};

/// Ends the descendants of a run's children that left their process groups.
pub(crate) async fn end_strays(run_id: &str, grace: Duration) {
    end(Vec::new(), run_id, grace).await;
}

/// Ends the groups of `leaders`, and every process that carries the run's id. A recorded id that
/// has come to mean another process is left alone.
pub(super) async fn end(leaders: Vec<Identity>, run_id: &str, grace: Duration) {
    let leaders = leaders.into_iter().filter(Identity::is_alive);
    let mut groups: Vec<Pid> = leaders.filter_map(|it| process_table::pid(it.pid)).collect();
    for (signal, patience) in
        [(Signal::TERM, grace), (Signal::KILL, SETTLE), (Signal::KILL, SETTLE)]
    {
        let mut strays = process_table::carrying(stamps::RUN_ID, run_id);
        if groups.is_empty() && strays.is_empty() {
            return;
        }
        // A failure means that the process has gone already.
        for group in &groups {
            let _ = kill_process_group(*group, signal);
        }
        for stray in strays.iter().filter_map(|stray| process_table::pid(stray.pid)) {
            let _ = kill_process(stray, signal);
        }
        let deadline = Instant::now() + patience;
        while Instant::now() < deadline && !(groups.is_empty() && strays.is_empty()) {
            sleep(POLL).await;
            groups.retain(|group| process_table::group_is_alive(*group));
            strays.retain(Identity::is_alive);
        }
    }
}
