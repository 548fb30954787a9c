//! `up` and `down`, on local processes.

use serde_json::json;

use crate::support::{Project, eventually, is_running};

/// A project that is brought down even if its test fails.
struct Standing(Project);

impl Standing {
    /// Its service notes its pid and its port, and its test checks that it has the same port.
    fn up() -> Self {
        let service = "echo $$ >> ../pids; echo {{PORT}} > ../port; echo ready; exec sleep 600";
        let standing = Self(Project::new(json!({
            "ports": ["PORT"],
            "processes": { "app": { "executable": "sh", "args": ["-c", service] } },
            "readiness": [{ "type": "log", "service": "app", "pattern": "ready" }],
            "test": { "executable": "sh", "args": ["-c", "[ $PORT = $(cat ../port) ] && touch ran"] },
        })));
        standing.0.run(&["up"]).exits(0);
        standing
    }
}

impl Drop for Standing {
    fn drop(&mut self) {
        self.0.run(&["down"]);
    }
}

#[test]
fn runs_between_up_and_down_use_the_sandbox_and_leave_it_up() {
    let Standing(project) = &Standing::up();
    let pid = project.read("../pids");
    assert!(!project.has("ran"));
    for args in [&["run"][..], &["run", "--no-create"], &["up"], &["sweep"]] {
        project.run(args).exits(0);
        assert!(is_running(&pid) && project.read("../pids") == pid, "{args:?}");
    }
    assert!(project.has("ran"));
    project.run(&["run", "--jobs", "2"]).exits(2).says("shakedown down");

    project.run(&["down"]).exits(0);
    assert!(!is_running(&pid));
    project.run(&["down"]).exits(0);
}

#[test]
fn a_sandbox_that_was_started_with_other_settings_is_not_used() {
    let Standing(project) = &Standing::up();
    project.write("shakedown.json", project.read("shakedown.json").replace("600", "601"));
    for command in ["run", "up"] {
        project.run(&[command]).exits(2).says("started with other `processes`");
    }
    project.run(&["down"]).exits(0).says("the sandbox is down");
}

#[test]
fn a_pass_against_a_standing_sandbox_is_resumed_against_that_one_alone() {
    let Standing(project) = &Standing::up();
    let has_run = || {
        project.run(&["run", "--resume"]).exits(0);
        std::fs::remove_file(project.path("ran")).is_ok()
    };
    assert_eq!([has_run(), has_run()], [true, false]);
    project.run(&["down"]).exits(0);
    assert!(has_run());
}

#[test]
fn a_standing_service_that_has_died_fails_the_run() {
    let Standing(project) = &Standing::up();
    let pid = project.read("../pids");
    let id = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(id, crate::support::Signal::KILL).unwrap();
    eventually("the service ended", || !is_running(&pid));
    project.run(&["run"]).exits(1).says("app");
    assert!(!project.has("ran"));
}
