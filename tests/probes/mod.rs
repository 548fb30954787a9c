//! End-to-end tests of the built-in probes.

mod http;
mod options;
mod peer;
mod protocols;
mod services;

use serde_json::{Value, json};

use crate::support::{Finished, Project, Signal, eventually};

/// A project whose test, which passes, waits for one probe. `rest` has more keys of the config.
fn waiting_for(probe: Value, mut rest: Value) -> Project {
    rest["readiness"] = json!([probe]);
    rest["test"] = json!({ "executable": "touch", "args": ["tested"] });
    Project::new(rest)
}

fn alone(probe: Value) -> Project {
    waiting_for(probe, json!({}))
}

/// Runs the project until its probe gives `reason`, and checks that no test has started by then.
#[track_caller]
fn waits_because(project: &Project, reason: &str) -> Finished {
    let running = project.start(&["--verbose"]);
    running.await_stderr(reason).signal(Signal::TERM);
    let finished = running.wait();
    assert!(!project.has("tested"), "{finished}");
    finished
}

#[test]
fn localhost_is_ready_on_whichever_of_its_addresses_listens() {
    use std::net::{TcpListener, ToSocketAddrs};
    let listeners = ("localhost", 0).to_socket_addrs().unwrap().flat_map(TcpListener::bind);
    let peers: Vec<_> =
        listeners.map(|it| peer::Peer::on(it, [peer::response("200 OK", "")])).collect();
    assert!(!peers.is_empty());
    for peer::Peer { port, .. } in peers {
        alone(json!({ "type": "tcp", "host": "localhost", "port": port })).run(&[]).exits(0);
        alone(json!({ "type": "http", "url": format!("http://localhost:{port}") }))
            .run(&[])
            .exits(0);
    }
}

#[test]
fn a_command_is_tried_until_it_exists_and_succeeds_and_its_output_is_hidden() {
    let project =
        alone(json!({ "type": "command", "executable": "./check", "env": { "FILE": "opened" } }));
    let running = project.start(&["--verbose"]);
    running.await_stderr("cannot start");
    project.script("draft", r#"echo noise; echo noise >&2; test -e "$FILE" || exit 7"#);
    std::fs::rename(project.path("draft"), project.path("check")).unwrap();
    running.await_stderr("it exited 7");
    assert!(!project.has("tested"));
    project.write("opened", "");
    eventually("the test ran", || project.has("tested"));
    running.wait().exits(0).never_says("noise");
}
