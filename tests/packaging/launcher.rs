//! `packaging/npm/shakedown.js`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use rustix::process::{Pid, kill_process_group};
use serde_json::{Value, json};

use crate::lifecycle::sh;
use crate::support::{BINARY, Project, Running, Signal, eventually, is_running, repository};

const LINUX: [&str; 2] = ["shakedown-cli-linux-x64-gnu", "shakedown-cli-linux-x64-musl"];

/// A project that has the launcher in `node_modules`, and the binary in the `installed` packages.
fn project(installed: &[&str], config: Value) -> Project {
    let project = Project::new(config);
    let optional = json!({ LINUX[0]: "0.1.0", LINUX[1]: "0.1.0" });
    let manifest = json!({ "name": "shakedown-cli", "optionalDependencies": optional });
    let launcher = fs::read(repository("packaging/npm/shakedown.js")).unwrap();
    project.write("node_modules/shakedown-cli/package.json", manifest.to_string());
    project.write("node_modules/shakedown-cli/shakedown.js", launcher);
    for name in installed {
        project.write(&format!("node_modules/{name}/package.json"), "{}");
        symlink(&*BINARY, project.path(&format!("node_modules/{name}/shakedown"))).unwrap();
    }
    project
}

/// Starts the launcher in a Node that says that it is on `platform`, with an x86-64 processor.
fn launch(project: &Project, platform: &str, args: &[&str]) -> Running {
    let values = json!({ "platform": { "value": platform }, "arch": { "value": "x64" } });
    project.write("platform.cjs", format!("Object.defineProperties(process, {values})"));
    let mut node = Command::new("node");
    node.args(["--require", "./platform.cjs", "node_modules/shakedown-cli/shakedown.js"]);
    Running::start(project.isolate(node.args(args)))
}

/// A run whose test has begun. Its service needs a second to shut down, and then says that it has.
fn running() -> (Project, Running) {
    let service = "trap 'sleep 1; echo > stopped; exit' TERM; echo $$ > api.pid; \
                   while :; do sleep 0.1; done";
    let config = json!({
        "processes": { "api": sh(service) },
        "test": sh("echo $$ > test.pid; exec sleep 600"),
        "cleanup": { "graceMs": 20_000 },
    });
    let project = project(&LINUX, config);
    let running = launch(&project, "linux", &[]);
    project.await_file("api.pid");
    project.await_file("test.pid");
    (project, running)
}

#[test]
#[ignore = "needs node; CI runs it"]
fn arguments_output_and_the_exit_code_pass_through_with_either_package() {
    for name in LINUX {
        let project = project(&[name], json!({ "test": sh("echo \"<$0>\"; exit 1") }));
        launch(&project, "linux", &["run", "--", "a 'b' $c"]).wait().exits(1).prints("<a 'b' $c>");
        launch(&project, "linux", &["--version"]).wait().exits(0).prints("shakedown 0.");
        launch(&project, "linux", &["--nonsense"]).wait().exits(2).says("--nonsense");
    }
}

#[test]
#[ignore = "needs node; CI runs it"]
fn an_unsupported_platform_and_a_missing_package_get_one_line_each() {
    for (platform, message) in [
        ("win32", "does not run on win32-x64; it needs Linux or macOS"),
        ("linux", "shakedown-cli-linux-x64-gnu, which holds shakedown's binary, is not installed"),
    ] {
        let run = launch(&project(&[], json!({})), platform, &[]).wait();
        assert_eq!(run.exits(1).says(message).stderr.lines().count(), 1, "{run}");
    }
}

#[test]
#[ignore = "needs node; CI runs it"]
fn a_signal_is_passed_on() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let (project, running) = running();
        running.signal(signal);
        running.wait().exits(code);
        assert!(project.has("stopped") && !is_running(&project.read("test.pid")));
    }
}

#[test]
#[ignore = "needs node; CI runs it"]
fn ctrl_c_counts_once_although_it_reaches_both_processes() {
    let (project, running) = running();
    kill_process_group(Pid::from_raw(running.id().cast_signed()).unwrap(), Signal::INT).unwrap();
    running.wait().exits(130);
    assert!(project.has("stopped"), "the grace period was skipped");
}

#[test]
#[ignore = "needs node; CI runs it"]
fn killing_it_leaves_nothing_behind() {
    let (project, running) = running();
    running.signal(Signal::KILL);
    for file in ["api.pid", "test.pid"] {
        eventually(&format!("the process in {file} ended"), || !is_running(&project.read(file)));
    }
}
