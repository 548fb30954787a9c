//! End-to-end tests of `init`, `doctor`, `schema` and `completions`.

mod doctor;
mod init;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::Project;

/// Asking for the schema compiles every plugin. Tests that will do so wait for this one, and then
/// find the compile cache filled. Its config is broken, as in the middle of an edit.
static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    Project::empty().write("shakedown.json", "{").run(&["schema"]).exits(0).json()
});

#[test]
fn the_schema_holds_each_plugins_options_beside_the_hosts() {
    let schema = &*SCHEMA;
    let entry = &schema["properties"]["readiness"]["items"];
    let options = |kind: &str| {
        let mut branches = entry["allOf"].as_array().unwrap().iter();
        &branches.find(|it| it["if"]["properties"]["type"]["const"] == kind).unwrap()["then"]["properties"]
    };
    assert!(entry["properties"]["type"]["enum"].as_array().unwrap().contains(&json!("postgres")));
    assert!(options("log")["pattern"]["description"].is_string());
    assert_eq!(options("tcp")["port"]["anyOf"][1]["type"], "string");
    assert_eq!(options("tcp")["intervalMs"], true);
    assert_eq!(options("command")["intervalMs"], false);
    assert!(!schema.to_string().contains("null"));
}

#[test]
fn completions_know_the_commands_and_flags_in_every_shell() {
    let project = Project::empty();
    for shell in ["bash", "zsh", "fish"] {
        project.run(&["completions", shell]).exits(0).prints("doctor").prints("compose-file");
    }
    project.run(&["completions", "csh"]).exits(2).says("bash");
}
