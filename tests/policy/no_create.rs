//! The static gate, the run-time guard and the inventory, with a stand-in for Incus.

use serde_json::json;

use crate::support::{Finished, Project};

// shakedown: allow-create it is the text of a test file, which only meets a stand-in
pub(super) const LAUNCH: &str = "incus --project ci launch images:alpine fresh";
/// What the stand-in lists once something has gone round the guard.
pub(super) const SNEAK: &str = r#"echo '[{"name":"fresh","project":"ci"}]' > ../instances"#;

/// Runs with an `incus` that lists what is in the file `instances`, and echoes any other command.
pub(super) fn with_incus(project: &Project, args: &[&str]) -> Finished {
    let incus =
        r#"if [ "$1 $2" = "list --all-projects" ]; then cat ../instances; else echo "$@"; fi"#;
    project.script("../bin/incus", incus).write("../instances", "[]");
    let path = format!("{}:{}", project.outside("bin").display(), std::env::var("PATH").unwrap());
    project.run_with(args, &[("PATH", &path)])
}

fn never_creating(script: &str) -> Project {
    let test = json!({ "executable": "sh", "args": ["-ec", script] });
    Project::new(json!({ "test": test, "policy": { "create": "never" } }))
}

#[test]
fn the_gate_stops_the_run_before_any_test() {
    let project = never_creating("touch ran");
    project.write("tests/vm.sh", format!("# A VM of its own.\n{LAUNCH}\n"));
    // shakedown: allow-create it is the message that is expected
    let finding = "tests/vm.sh:2: incus launch";
    project.run(&["run"]).exits(1).says(finding).says("1 of 1 files");
    assert!(!project.has("ran"));
}

#[test]
fn the_gate_gives_its_count_when_it_is_0() {
    let project = never_creating("true");
    project.write("rehearsals/vm.sh", LAUNCH);
    project.run(&["run"]).exits(0).says("warning").says("does not exist").says("gate: 0 of 0");
    project.write("tests/vm.sh", "incus exec web -- true");
    project.run(&["run"]).exits(0).never_says("warning").says("gate: 0 of 1");
}

#[test]
fn a_pattern_that_is_no_regular_expression_exits_2() {
    let config = json!({ "test": { "executable": "true" }, "policy": { "patterns": ["a", "("] } });
    Project::new(config).run(&["run"]).exits(2).says("policy.patterns[1]");
}

#[test]
fn the_guard_refuses_creating_commands_and_passes_the_others_on() {
    let project = never_creating(&format!("incus exec web -- ls 'a b'; {LAUNCH}"));
    let finished = with_incus(&project, &["run"]);
    finished.exits(4).says("shakedown refused").says("rehearsals/");
    assert_eq!(finished.stdout, "exec web -- ls a b\n");
}

#[test]
fn the_flag_alone_turns_the_rule_on() {
    let project = Project::new(json!({ "test": { "executable": "sh", "args": ["-c", LAUNCH] } }));
    with_incus(&project, &["run"]).exits(0).prints("images:alpine").never_says("gate");
    with_incus(&project, &["run", "--no-create"]).exits(4);
}

#[test]
fn the_guard_covers_a_tool_that_is_the_test_command_itself() {
    let (executable, args) = LAUNCH.split_once(' ').unwrap();
    let test = json!({ "executable": executable, "args": args.split(' ').collect::<Vec<_>>() });
    with_incus(&Project::new(json!({ "test": test })), &["run", "--no-create"]).exits(4);
}

#[test]
fn an_instance_that_appears_fails_the_run_by_name() {
    let project = never_creating(SNEAK);
    with_incus(&project, &["run"]).exits(1).says("Incus instance ci/fresh");
    assert_eq!(project.result()["outcome"], "failure");
}

#[test]
fn our_own_tests_pass_the_gate() {
    let project = never_creating("true");
    std::os::unix::fs::symlink(crate::support::repository("tests"), project.path("tests")).unwrap();
    project.run(&["run"]).exits(0).says("gate: 0 of").never_says("0 of 0");
}
