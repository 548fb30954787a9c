use serde_json::json;

use super::{alone, waiting_for};
use crate::support::Project;

#[test]
fn a_dry_run_shows_each_probe_as_compose_sandbox_does() {
    let project = Project::new(json!({
        "readiness": [
            { "type": "http", "url": "http://a/", "intervalMs": 9 },
            { "type": "http", "url": "http://b/", "expectedStatus": 200, "headers": { "Cookie": "c=secret", "Accept": "*/*" }, "intervalMs": 9 },
            { "type": "command", "executable": "check" },
        ],
        "test": { "executable": "true" },
    }));
    let expected = json!([
        {
            "type": "http", "url": "http://a/", "method": "GET", "expectedStatus": [],
            "expectedStatusRange": { "min": 200, "max": 299 }, "headers": {}, "timeoutMs": 5000, "intervalMs": 9,
        },
        {
            "type": "http", "url": "http://b/", "method": "GET", "expectedStatus": [200],
            "headers": { "Accept": "*/*", "Cookie": "[REDACTED]" }, "timeoutMs": 5000, "intervalMs": 9,
        },
        { "type": "command", "executable": "check", "args": [], "env": {}, "timeoutMs": 30000 },
    ]);
    // As text, since the order of the keys is part of the format.
    assert_eq!(
        project.run(&["--dry-run"]).exits(0).json()["readiness"].to_string(),
        expected.to_string()
    );
}

#[test]
fn a_wrong_option_is_refused_by_its_key() {
    let url = "http://a/";
    for (probe, message) in [
        (json!({ "type": "http", "url": "ftp://a" }), "url must start with http:// or https://"),
        (json!({ "type": "http", "url": url, "method": "get" }), "method must be capital letters"),
        (
            json!({ "type": "http", "url": url, "expectedStatus": [204, 200] }),
            "expectedStatus range min must be <= max",
        ),
        (
            json!({ "type": "http", "url": url, "headers": { "a:b": "" } }),
            "headers must have non-empty names",
        ),
        (
            json!({ "type": "http", "url": url, "headers": { "A": "x\r\nB: y" } }),
            "headers.A must be a single line",
        ),
        (
            json!({ "type": "log", "service": "a", "pattern": "(" }),
            "pattern must be a regular expression",
        ),
        (json!({ "type": "log", "service": "a", "pattern": "" }), "pattern must not be empty"),
        (
            json!({ "type": "log", "service": "a", "pattern": "a", "times": 0 }),
            "times must be an integer",
        ),
        (json!({ "type": "service-running", "service": "-a" }), "service must be a name"),
        (json!({ "type": "postgres", "host": "a" }), "port is required; the usual one is 5432"),
        (json!({ "type": "postgres", "host": "", "port": 1 }), "host must not be empty"),
        (
            json!({ "type": "redis", "url": "redis://a", "port": 1 }),
            "url cannot be given along with",
        ),
        (json!({ "type": "mongodb", "url": "mongodb://a:1,b:2" }), "url must name one host"),
    ] {
        waiting_for(probe, json!({ "compose": { "files": ["a"] } }))
            .run(&["--dry-run"])
            .exits(2)
            .says(&format!("readiness[0].{message}"));
    }
    let paced = json!({ "type": "command", "executable": "a", "intervalMs": 5 });
    alone(paced).run(&["--dry-run"]).exits(2).says("option: intervalMs");
}

#[test]
fn only_the_target_makes_two_probes_different() {
    let run = |first, second| {
        let config = json!({ "readiness": [first, second], "test": { "executable": "true" } });
        Project::new(config).run(&["--dry-run"])
    };
    let get = json!({ "type": "http", "url": "http://a/" });
    let same =
        json!({ "type": "http", "url": "http://a/", "method": "GET", "expectedStatus": 204 });
    run(get.clone(), same).exits(2).says("Duplicate readiness probe");
    run(get, json!({ "type": "http", "url": "http://a/", "method": "HEAD" })).exits(0);

    let command = |args| json!({ "type": "command", "executable": "a", "args": args });
    run(command(json!(["b c"])), command(json!(["b", "c"]))).exits(0);
    let by_url = json!({ "type": "redis", "url": "redis://a" });
    run(by_url, json!({ "type": "redis", "host": "a", "port": 6379 })).exits(2);
}
