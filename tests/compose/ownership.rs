//! Whose a project is: what a run refuses, and what it and those who clean up after it remove.

use serde_json::json;

use super::stand_in::{Stack, holding};
use super::state::Container;
use crate::support::{Signal, eventually};

const BOTH: [&str; 2] = ["shop-db-1", "shop-web-1"];

#[test]
fn somebody_elses_project_is_refused_and_untouched_by_either_way_of_asking() {
    for compose in [json!({}), json!({ "executable": "docker" })] {
        let stack = Stack::new(json!({ "compose": compose }));
        stack.run(&["--no-create"]).exits(1).says("shop is not running; bring it up with");
        stack.up_by_hand();
        stack.run(&[]).exits(1).says("shakedown did not start").says("--no-create");
        stack.run(&["--no-create"]).exits(0);
        assert_eq!(stack.containers(), BOTH);
    }
}

#[test]
fn a_name_in_use_by_another_checkout_is_refused_naming_that_checkout() {
    let first = Stack::new(json!({ "test": holding() }));
    let (second, place) = (first.neighbour(json!({})), first.project.root.display().to_string());
    let running = first.hold();
    second.run(&[]).exits(1).says(&format!("(pid {}, in {place})", running.id()));
    first.project.write("released", "");
    running.wait().exits(0);

    first.run(&["up"]).exits(0);
    second.run(&[]).exits(1).says(&format!("kept by `shakedown up` in {place}"));
    assert_eq!(first.containers(), BOTH);
}

#[test]
fn checkouts_with_no_chosen_name_run_side_by_side() {
    let first = Stack::new(json!({ "test": holding() }));
    let second = first.neighbour(json!({}));
    for stack in [&first, &second] {
        stack.project.write("compose.yaml", "services: {}");
    }
    let running = first.hold();
    let firsts = first.containers();
    second.run(&[]).exits(0);
    assert_eq!(first.containers(), firsts);
    first.project.write("released", "");
    running.wait().exits(0);
}

#[test]
fn a_one_off_container_is_not_watched_and_does_not_outlive_the_run() {
    let stack = Stack::new(json!({ "test": holding() }));
    let running = stack.hold();
    let one_off = Container { project: "shop".into(), one_off: true, ..Container::running("run") };
    stack.docker().containers.push(one_off);
    stack.docker().set("run", "exited", 1);
    stack.project.write("released", "");
    running.wait().exits(0);
    assert!(stack.containers().is_empty());
}

#[test]
fn the_reaper_removes_a_killed_runs_project_whose_files_are_gone() {
    for compose in [json!({}), json!({ "executable": "docker" })] {
        let stack = Stack::new(json!({ "compose": compose, "test": holding() }));
        let running = stack.hold();
        std::fs::remove_file(stack.project.path("compose.yaml")).unwrap();
        running.signal(Signal::KILL);
        eventually("the project was removed", || stack.containers().is_empty());
    }
}

#[test]
fn an_engine_that_goes_away_fails_the_run_and_the_debt_stays_until_it_is_back() {
    let stack = Stack::new(json!({ "test": holding() }));
    let running = stack.hold();
    stack.docker().go_away();
    running.wait().exits(1).says("the Docker engine has gone away");
    assert_eq!(stack.containers(), BOTH);
    stack.docker().is_away = false;
    eventually("a sweep removed the project", || {
        stack.run(&["sweep"]);
        stack.containers().is_empty()
    });
}

#[test]
fn down_removes_a_kept_project_but_not_one_started_since_under_its_name() {
    let stack = Stack::new(json!({}));
    stack.run(&["up"]).exits(0);
    stack.run(&[]).exits(0);
    assert_eq!(stack.containers(), BOTH);
    stack.run(&["down"]).exits(0);
    assert!(stack.containers().is_empty());

    stack.run(&["up"]).exits(0);
    stack.docker().containers.clear();
    stack.up_by_hand();
    stack.run(&["down"]).exits(0);
    assert_eq!(stack.containers(), BOTH);
}

#[test]
fn each_job_has_its_own_project_and_loses_its_volumes_and_a_fixed_port_is_refused() {
    let stack = Stack::new(json!({ "test": { "files": ["tests/*"] } }));
    stack.project.write("tests/a", "").write("tests/b", "");
    stack.run(&["--jobs", "2"]).exits(0);
    for job in ["shop-job1", "shop-job2"] {
        let down = format!("-p {job} down --volumes --remove-orphans");
        assert!(stack.docker().calls.iter().any(|call| call.ends_with(&down)), "{job}");
    }

    stack.docker().calls.clear();
    stack
        .docker()
        .definitions
        .insert("web", json!({ "ports": [{ "published": "8080", "target": 80 }] }));
    stack.run(&["--jobs", "2"]).exits(1).says("web publishes the fixed port 8080");
    assert!(stack.docker().tails().iter().all(|tail| tail.starts_with("config")));
}
