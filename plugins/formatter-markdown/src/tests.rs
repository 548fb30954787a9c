use serde_json::{Value, json};

use super::*;

fn summary(run: Value, log: &str) -> String {
    let mut evidence = Evidence::default();
    evidence.run = serde_json::from_value(run).unwrap();
    evidence.logs.push(("db".into(), log.into()));
    Summary::new(&evidence).to_string()
}

#[test]
fn a_failure_leads_with_its_cause() {
    let run = json!({
        "project": "shop", "runId": "r1", "phase": "test", "timings": { "test": 20, "total": 1500 },
        "errors": { "primary": "1 test failed", "service": "db" },
        "tests": { "selected": 2, "passed": 1, "failed": 1, "cases": [
            { "unit": "a.t", "name": "pays", "status": "failed", "message": "402", "output": "x" },
            { "unit": "a.t", "name": "lists", "status": "passed" },
        ]},
    });
    assert_eq!(summary(run, "FATAL\n"), include_str!("failure.md").trim_end());
}

#[test]
fn the_largest_run_fits_in_a_comment() {
    let noise = "`".repeat(3000);
    let cases: Vec<_> = [("failed", false), ("failed", true), ("left", false)]
        .iter()
        .cycle()
        .take(300)
        .map(|(status, quarantined)| {
            json!({ "name": "n".repeat(200), "status": status, "quarantined": quarantined, "output": noise })
        })
        .collect();
    let run = json!({
        "errors": { "primary": noise, "secondary": noise, "service": "db" },
        "probes": vec![json!({ "label": "p".repeat(99) }); 500],
        "tests": { "cases": cases },
    });
    let summary = summary(run, &format!("{noise}\n").repeat(30));
    assert!(summary.len() < 65_536, "{}", summary.len());
    assert_eq!(summary.matches("more, in `result.json`").count(), 4);
}
