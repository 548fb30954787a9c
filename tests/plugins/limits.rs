//! Plugins that misbehave with no capability are stopped and named, and cleanup still happens.

use std::net::TcpListener;

use serde_json::json;

use super::{KINDS, Scene};
use crate::support::EVIDENCE;

#[test]
fn a_trap_or_a_stack_overflow_fails_its_own_job() {
    for kind in KINDS {
        Scene::new(kind, json!({ "act": "trap" })).is_stopped("crashed").says("trapped on purpose");
        Scene::new(kind, json!({ "act": "recurse" })).is_stopped("crashed").says("call stack");
    }
}

#[test]
fn a_memory_bomb_is_stopped_unless_the_limit_is_raised() {
    for kind in KINDS {
        let scene = Scene::new(kind, json!({ "act": "hoard" }));
        scene.is_stopped("went past its memory limit of 128 MiB").says("memoryMiB");
    }
    let raised = json!({ "runner-unruly": { "memoryMiB": 512 } });
    Scene::new("runner", json!({ "act": "hoard" })).with("plugins", raised).run().exits(0);
}

#[test]
fn an_endless_loop_or_sleep_ends_at_the_deadline() {
    for act in ["spin", "sleep"] {
        let probe = Scene::new("probe", json!({ "act": act, "timeoutMs": 50 }));
        let probe = probe.with("timeouts", json!({ "readinessMs": 500 }));
        probe.run().exits(1).says(&format!("unruly {act}"));

        let runner = Scene::new("runner", json!({ "act": act }));
        runner
            .with("timeouts", json!({ "testMs": 500 }))
            .run()
            .exits(124)
            .says("CAPPED")
            .says("unruly");
    }
}

#[test]
fn a_formatter_that_loops_costs_nobody_else_their_report() {
    let formats = json!({ "formats": [{ "type": "unruly", "act": "spin" }, "junit"] });
    let scene = Scene::new("formatter", json!({})).with("evidence", formats);
    let scene = scene.with("timeouts", json!({ "cleanupMs": 10_000 }));
    scene.is_stopped("did not answer");
    assert!(scene.project.evidence("junit.xml").contains("<testsuites"));
}

#[test]
fn a_flood_is_cut_off_even_if_the_plugin_ignores_the_refusal() {
    for kind in KINDS {
        Scene::new(kind, json!({ "act": "flood-log" })).is_stopped("went past its output limit");
    }
    let attachment = json!({ "act": "flood-attachment", "shrug": true });
    Scene::new("runner", attachment).is_stopped("went past its output limit");
    Scene::new("formatter", json!({ "act": "write-many" }))
        .is_stopped("went past its output limit");
    let roomy = json!({ "formatter-unruly": { "memoryMiB": 1024 } });
    let huge = Scene::new("formatter", json!({ "act": "write-huge" })).with("plugins", roomy);
    huge.run().exits(1).says("formatter-unruly");
    assert!(!huge.project.has(&format!("{EVIDENCE}/huge.txt")));
}

#[test]
fn wasi_holds_no_file_variable_or_socket_of_the_host() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let own_source = crate::support::repository("tests/plugins/limits.rs");
    let acts = [
        ("read-host-file", own_source.to_str().unwrap()),
        ("read-host-file", "shakedown.json"),
        ("read-host-variable", "HOST_VARIABLE"),
        ("open-wasi-socket", &address),
    ];
    for kind in KINDS {
        for (act, target) in acts {
            let scene = Scene::new(kind, json!({ "act": act, "target": target }));
            scene.run().exits(1).says("blocked").says("unruly");
        }
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "a connection got through");
}

#[test]
fn a_formatter_writes_only_new_files_inside_the_evidence_directory() {
    let writing = |path: &str| Scene::new("formatter", json!({ "act": "write", "target": path }));
    let inside = writing("deep/report.txt");
    inside.run().exits(0);
    assert_eq!(inside.project.evidence("deep/report.txt"), "written");

    let absolute = inside.project.outside("escaped");
    for path in ["../escaped", "a/../../escaped", "..\\escaped", absolute.to_str().unwrap()] {
        let scene = writing(path);
        scene.is_stopped("named a file").says("outside the evidence directory");
        assert!(!scene.project.has("escaped") && !absolute.exists());
    }
    writing("result.json").run().exits(1).says("formatter-unruly").says("result.json");
}

#[test]
fn an_attachment_stays_among_the_results() {
    let scene = Scene::new("runner", json!({ "act": "attach", "target": "../../escaped" }));
    scene.is_stopped("may not attach");
    assert!(!scene.project.has("escaped") && !scene.project.has(&format!("{EVIDENCE}/escaped")));
}

#[test]
fn a_verdict_counts_only_for_a_selected_unit() {
    let entry = json!({ "act": "conclude", "target": "b.txt", "files": ["a.txt"], "shrug": true });
    let scene = Scene::new("runner", entry);
    scene.project.write("a.txt", "").write("b.txt", "");
    scene.is_stopped(r#"named the unit "b.txt", which was not selected"#);
}

#[test]
fn silence_is_no_pass() {
    let scene = Scene::new("runner", json!({ "act": "stay-silent" }));
    scene.run().exits(1).says("no verdict");
    assert_eq!(scene.project.result()["tests"]["passed"], 0);
}
