//! What the operating system knows about processes that are not, or no longer, our children.

use rustix::process::{Pid, test_kill_process_group};
use serde::{Deserialize, Serialize};

pub(crate) fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// One process for all time: its id alone could come to mean another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    started: String,
}

impl Identity {
    /// `None` once the process has ended.
    pub(crate) fn of(pid: u32) -> Option<Self> {
        Some(Self { pid, started: platform::start_time(pid)? })
    }

    pub(crate) fn is_alive(&self) -> bool {
        Self::of(self.pid).as_ref() == Some(self)
    }
}

/// Whether a member of the group still runs. One that only waits to be reaped does not.
pub(crate) fn group_is_alive(group: Pid) -> bool {
    test_kill_process_group(group).is_ok() && platform::has_running_member(group)
}

/// The other processes whose environment holds `name=value`. It finds descendants that have left
/// their process group, where the system shows environments.
pub(crate) fn carrying(name: &str, value: &str) -> Vec<Identity> {
    platform::carrying(format!("{name}={value}").as_bytes())
        .filter(|pid| *pid != std::process::id())
        .filter_map(Identity::of)
        .collect()
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::sync::LazyLock;

    use rustix::process::Pid;

    /// Fields of `/proc/<pid>/stat`, counted from the state.
    const GROUP: usize = 2;
    const START_TIME: usize = 19;

    fn pids() -> impl Iterator<Item = u32> {
        let entries = fs::read_dir("/proc").into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
    }

    /// `None` for a process that has ended, reaped or not.
    fn stat_field(pid: u32, index: usize) -> Option<String> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before the fields may itself hold spaces and parentheses.
        let (_, fields) = stat.rsplit_once(") ")?;
        let ended = fields.starts_with(['Z', 'X']);
        fields.split(' ').nth(index).filter(|_| !ended).map(str::to_owned)
    }

    pub(super) fn start_time(pid: u32) -> Option<String> {
        // Start times count from boot, so they only mean something along with the boot's id.
        static BOOT: LazyLock<String> = LazyLock::new(|| {
            fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
        });
        Some(format!("{}+{}", BOOT.trim(), stat_field(pid, START_TIME)?))
    }

    pub(super) fn has_running_member(group: Pid) -> bool {
        let group = Some(group.as_raw_nonzero().to_string());
        pids().any(|pid| stat_field(pid, GROUP) == group)
    }

    pub(super) fn carrying(variable: &[u8]) -> impl Iterator<Item = u32> {
        pids().filter(move |pid| {
            fs::read(format!("/proc/{pid}/environ"))
                .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == variable))
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use rustix::process::Pid;

    pub(super) fn start_time(pid: u32) -> Option<String> {
        let mut ps = std::process::Command::new("ps");
        ps.args(["-o", "lstart=", "-p", &pid.to_string()]).envs([("LC_ALL", "C"), ("TZ", "UTC")]);
        let started = String::from_utf8(ps.output().ok()?.stdout).ok()?;
        Some(started.trim().to_owned()).filter(|started| !started.is_empty())
    }

    /// launchd reaps orphans at once, so a group that exists has a running member.
    pub(super) fn has_running_member(_group: Pid) -> bool {
        true
    }

    pub(super) fn carrying(_variable: &[u8]) -> impl Iterator<Item = u32> {
        std::iter::empty()
    }
}
