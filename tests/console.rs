//! What a run prints into a log, and as events.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};

use crate::support::{EVIDENCE, Project, Signal, eventually, is_running};

fn shell(script: &str) -> Value {
    json!({ "executable": "sh", "args": ["-c", script] })
}

fn events(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn only_the_contract_lines_stand_bare_and_stdout_is_the_tests() {
    let project = Project::new(json!({ "test": { "executable": "sh", "files": ["*.sh"] } }));
    project.write("a.sh", "echo from a").write("b.sh", "exit 1");
    let run = project.run(&[]);
    assert_eq!(run.exits(1).stdout, "from a\n");
    let bare: Vec<_> = run.stderr.lines().filter(|it| !it.starts_with("[shakedown] ")).collect();
    assert_eq!(bare[0], "SELECTED 2");
    assert!(bare[1..].iter().all(|line| line.starts_with("run ")), "{run}");
    assert_eq!(bare.last(), Some(&"run 2 / selected 2 · left 0 · failed 1"));
    run.says("[shakedown]   failed b.sh\n").never_says("\u{1b}");
}

#[test]
fn a_failure_ends_with_its_cause_the_last_lines_and_the_evidence() {
    let project = Project::new(json!({
        "processes": { "db": shell(r"printf '::error::one\n\033]0;x\007\033[2Jtwo\b\n'; exit 3") },
        "readiness": [{ "type": "command", "executable": "false" }],
        "test": shell("true"),
    }));
    let run = project.run(&[]);
    let ending: Vec<_> =
        run.exits(1).stderr.lines().skip_while(|it| !it.contains("FAILED")).collect();
    assert!(ending[0].contains("service db exited with code 3"), "{run}");
    let rest =
        ["last log lines of db:", "  | ::error::one", "  | two ", &format!("evidence: {EVIDENCE}")];
    assert_eq!(ending[1..], rest.map(|line| format!("[shakedown] {line}")));
}

#[test]
fn a_log_is_told_what_is_still_awaited() {
    let project = Project::new(json!({
        "readiness": [{ "type": "command", "executable": "sh", "args": ["-c", "test -e up"] }],
        "test": shell("true"),
    }));
    let running = project.start(&[]);
    running
        .await_stderr("readiness: still waiting after ")
        .await_stderr("s for command sh -c test -e up: ");
    project.write("up", "");
    running.wait().exits(0).says("[shakedown] PASSED in ");
}

#[test]
fn quiet_says_nothing_of_a_success_and_verbose_names_every_phase_and_test() {
    let project = Project::new(json!({ "test": shell("echo hello; test ! -e broken") }));
    assert_eq!(project.run(&["--quiet"]).exits(0).prints("hello").stderr, "");
    project.run(&["--verbose"]).exits(0).says("prepare: done in").says("  passed ");
    project
        .write("broken", "")
        .run(&["--quiet"])
        .exits(1)
        .says("failed 1\n")
        .says("FAILED in test");
}

#[test]
fn as_json_stdout_carries_events_and_nothing_else() {
    let project = Project::new(
        json!({ "test": shell("printf 'h\\303'; sleep 0.1; printf '\\251'; exit 3") }),
    );
    let events = events(&project.run(&["--message-format", "json"]).exits(3).stdout);
    let of = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
    assert_eq!(of("output").map(|it| it["text"].as_str().unwrap()).collect::<String>(), "hé");
    assert_eq!(of("selected").map(|it| &it["count"]).collect::<Vec<_>>(), [1]);
    assert_eq!(of("case").map(|it| &it["status"]).collect::<Vec<_>>(), ["failed"]);
    assert_eq!(of("phase-started").count(), of("phase-finished").count());
    assert_eq!(events[0]["event"], "run-started");
    assert_eq!(events[events.len() - 1]["result"], project.result());
}

#[test]
fn as_json_a_bad_config_is_an_event_too() {
    let run = Project::new(json!({ "tset": {} })).run(&["--message-format", "json"]);
    let event = run.exits(2).says("tset").json();
    assert!(event["event"] == "error" && event["text"].as_str().unwrap().contains("tset"), "{run}");
}

#[test]
fn a_reader_that_goes_away_ends_the_run_with_its_cleanup() {
    let project = Project::new(json!({
        "processes": { "api": shell("echo $$ >pid; exec sleep 600") },
        "test": shell("while :; do echo more; sleep 0.05; done"),
    }));
    let mut command = project.command(&["--message-format", "json"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let pid = project.await_file("pid");
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.contains(r#""event":"output""#)));
    drop(lines);
    eventually("the run ended", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(141));
    assert!(!is_running(&pid));
    assert_eq!(project.result()["outcome"], "failure");
}

#[test]
fn the_cap_and_a_signal_stop_the_services_though_nobody_reads_stdout() {
    for (cap_ms, code) in [(1500, 124), (600_000, 143)] {
        let project = Project::new(json!({
            "processes": { "api": shell("echo $$ > api.pid; exec sleep 600") },
            "test": shell("echo $$ > test.pid; head -c 1000000 /dev/zero | tr '\\0' x; echo > printed; sleep 600"),
            "timeouts": { "testMs": cap_ms },
        }));
        let mut command = project.command(&["--message-format", "json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let pids = [project.await_file("api.pid"), project.await_file("test.pid")];
        if code == 143 {
            project.await_file("printed");
            kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
            assert_eq!(child.wait().unwrap().code(), Some(code));
        }
        eventually("the test and the service ended", || !pids.iter().any(|pid| is_running(pid)));
        let output = child.wait_with_output().unwrap();
        if code == 124 {
            assert_eq!(output.status.code(), Some(code));
            let all = events(&String::from_utf8(output.stdout).unwrap());
            assert_eq!(all.last().unwrap()["event"], "run-finished");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_fails_the_command() {
    let project = Project::new(json!({ "test": shell("true") }));
    for args in [&["--dry-run"][..], &["completions", "bash"], &["schema"]] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = project.command(args).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{args:?}");
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("cannot write to stdout: No space")
        );
    }
}

#[test]
fn a_dry_run_refuses_a_selection_that_a_run_refuses() {
    let project = Project::new(json!({ "test": { "executable": "sh", "files": ["*.sh"] } }));
    project.write("a.sh", "").run(&["--dry-run", "a.sh"]).exits(0);
    project.run(&["--dry-run", "b.sh"]).exits(2).says("selects no test");
    assert!(!project.has(".shakedown"));
}

#[test]
fn a_run_that_has_to_compile_its_plugins_says_so_once_unless_quiet() {
    // No build of shakedown has this project's plugins compiled already.
    let project = Project::copy_of("examples/plugins/pinned");
    let count = |flags: &[&str], cache: &str| {
        let cache = project.outside(cache);
        let run = project.run_with(flags, &[("XDG_CACHE_HOME", cache.to_str().unwrap())]);
        run.exits(0).stderr.matches("[shakedown] loading plugins").count()
    };
    assert_eq!(count(&["--dry-run"], "empty"), 1);
    assert_eq!(count(&["--dry-run", "--quiet"], "also empty"), 0);
}
