use serde_json::json;

use crate::support::{Project, Signal};

#[test]
fn a_project_without_containers_is_well_without_docker_and_is_left_untouched() {
    let project = Project::new(json!({ "test": { "executable": "true" } }));
    project.run(&["doctor"]).exits(0).prints("shakedown.json is valid").never_says("engine");
    assert_eq!(project.root.read_dir().unwrap().count(), 1);
}

#[test]
fn every_problem_is_listed_in_one_go() {
    let project = Project::new(json!({
        "compose": { "files": ["gone.yaml"] },
        "processes": { "api": { "executable": "./api" } },
        "test": { "executable": "no-such-runner" },
    }));
    project.write("api", "").write(".shakedown/plugins/probe-bad.wasm", "junk");
    project
        .run_with(&["doctor"], &[("PATH", "")])
        .exits(1)
        .prints("FAIL  files      the config names gone.yaml, which is missing")
        .prints("FAIL  program    no-such-runner is not on the PATH")
        .prints("FAIL  program    ./api is missing or not executable")
        .prints("install Docker with Compose")
        .prints("is not answering; start it")
        .prints("note  plugin     cannot load .shakedown/plugins/probe-bad.wasm");
}

#[test]
fn a_broken_config_fails_and_a_missing_one_does_not() {
    let no_docker = [("PATH", "")];
    Project::empty()
        .run_with(&["doctor"], &no_docker)
        .exits(0)
        .prints("`shakedown init`")
        .prints("note  engine");
    let broken = Project::new(json!({ "tset": {} }));
    broken
        .run_with(&["doctor"], &no_docker)
        .exits(1)
        .prints("FAIL  config")
        .prints("tset")
        .prints("engine");
}

#[test]
fn a_live_run_is_no_leftover_but_a_standing_sandbox_is_mentioned() {
    let sleeper = json!({ "executable": "sleep", "args": ["600"] });
    let project = Project::new(json!({ "processes": { "idle": sleeper }, "test": sleeper }));
    let running = project.start(&[]);
    running.await_stderr("SELECTED");
    project.run(&["doctor"]).exits(0).never_says("leftovers");
    running.signal(Signal::TERM);
    running.wait();

    project.run(&["up"]).exits(0);
    let findings = project.run(&["doctor"]);
    project.run(&["down"]).exits(0);
    findings.exits(0).prints("`shakedown down` removes it");
}
