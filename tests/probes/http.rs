use serde_json::{Value, json};

use super::peer::{Peer, Turn, response};
use super::{alone, waiting_for, waits_because};
use crate::support::repository;

fn probe(scheme: &str, peer: &Peer, mut options: Value) -> Value {
    options["type"] = "http".into();
    options["url"] = format!("{scheme}://127.0.0.1:{}/health", peer.port).into();
    options
}

#[test]
fn it_sends_get_until_the_status_matches() {
    let peer = Peer::new([Turn::HangUp, response("503 Busy", ""), response("204 Fine", "")]);
    alone(probe("http", &peer, json!({}))).run(&[]).exits(0);
    let heard = peer.heard();
    assert_eq!(heard.len(), 2);
    assert!(heard[1].starts_with("GET /health HTTP/1.1\r\n"), "{heard:?}");
}

#[test]
fn an_attempt_that_hangs_is_given_up_and_repeated() {
    let peer = Peer::new([Turn::Silence, response("200 OK", "")]);
    alone(probe("http", &peer, json!({ "timeoutMs": 1000 }))).run(&[]).exits(0);
}

#[test]
fn a_timeout_names_the_probe_and_its_last_status() {
    let peer = Peer::new([response("405 No", "")]);
    let options = json!({ "method": "HEAD", "expectedStatus": [200, 201, 204] });
    let project =
        waiting_for(probe("http", &peer, options), json!({ "timeouts": { "readinessMs": 5000 } }));
    let label = format!("http HEAD http://127.0.0.1:{}/health => 200,201,204", peer.port);
    project.run(&[]).exits(1).says(&format!("unsatisfied probes: {label} (status 405)"));
}

#[test]
fn a_redirect_is_judged_and_never_followed() {
    let elsewhere = Peer::new([response("200 OK", "")]);
    let target = format!("http://127.0.0.1:{}/login", elsewhere.port);
    let peer = Peer::new([response(&format!("302 Found\r\nlocation: {target}?token=hush"), "")]);
    waits_because(&alone(probe("http", &peer, json!({}))), &format!("a redirect to {target}"))
        .never_says("hush");
    alone(probe("http", &peer, json!({ "expectedStatus": [200, 404] }))).run(&[]).exits(0);
    assert!(elsewhere.heard().is_empty());
}

#[test]
fn the_body_must_match_too() {
    let peer = Peer::new([response("200 OK", "not green"), response("200 OK", "green\n")]);
    let project = alone(probe("http", &peer, json!({ "bodyPattern": "^green$" })));
    project.run(&[]).exits(0);
    assert_eq!(project.result()["probes"][0]["attempts"], 2);
}

#[test]
fn a_self_signed_certificate_is_named_and_can_be_accepted_or_trusted() {
    let peer = Peer::encrypted([response("200 OK", "")]);
    let strict = alone(probe("https", &peer, json!({})));
    waits_because(&strict, r#"set "verifyCertificate": false"#).says("certificate");
    assert!(peer.heard().is_empty());

    alone(probe("https", &peer, json!({ "verifyCertificate": false }))).run(&[]).exits(0);
    let authority = repository("tests/probes/localhost.pem");
    strict.run_with(&[], &[("SSL_CERT_FILE", authority.to_str().unwrap())]).exits(0);
}

#[test]
fn secrets_reach_the_server_and_no_output() {
    let peer = Peer::new([response("200 OK", "bad header-secret or query-secret")]);
    let project = alone(json!({
        "type": "http",
        "url": format!("http://me:url-secret@127.0.0.1:{}/?key=query-secret", peer.port),
        "headers": { "X-Auth-TOKEN": "header-secret" },
        "bodyPattern": "good",
    }));
    waits_because(&project, "bad [REDACTED] or [REDACTED]").never_says("-secret");
    assert!(!project.evidence("result.json").contains("-secret"));
    project.run(&["--dry-run"]).exits(0).never_says("-secret");
    let request = &peer.heard()[0];
    for sent in ["?key=query-secret", ": header-secret", "Basic bWU6dXJsLXNlY3JldA=="] {
        assert!(request.contains(sent), "{request}");
    }
}
