//! The reports of real runs, read back by a parser that is not ours.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{EVIDENCE, Project};

const REPORTS: [&str; 3] = ["junit.xml", "report.html", "summary.md"];

/// A project whose tests are the TAP that `test.sh` prints, beside the service `api.sh`.
/// The tests start once the service has done all of `service`.
fn project(service: &str, test: &str, changes: Value) -> Project {
    let mut config = json!({
        "processes": { "api": { "executable": "./api.sh" } },
        "readiness": [{ "type": "command", "executable": "sh", "args": ["-c", "test -e up"] }],
        "test": { "type": "tap", "executable": "./test.sh" },
        "evidence": { "formats": ["junit", "html", "markdown"], "maxLogBytes": 10 << 20 },
    });
    let Value::Object(changes) = changes else { panic!("changes are an object") };
    config.as_object_mut().unwrap().extend(changes);
    let project = Project::new(config);
    project.script("api.sh", &format!("{service}\n: >up\nexec sleep 600")).script("test.sh", test);
    project
}

/// Each case of `junit.xml` as its name, its first child's tag and all its text, by Python's expat.
fn junit(project: &Project) -> Vec<[String; 3]> {
    let script = "import json, sys, xml.etree.ElementTree as xml
cases = xml.parse(sys.argv[1]).iter('testcase')
tag = lambda case: case[0].tag if len(case) else 'passed'
print(json.dumps([[it.get('name'), tag(it), ''.join(it.itertext())] for it in cases]))";
    let file = project.path(EVIDENCE).join("junit.xml");
    let read = Command::new("python3").args(["-c", script]).arg(file).output().unwrap();
    assert!(read.status.success(), "{}", String::from_utf8_lossy(&read.stderr));
    serde_json::from_slice(&read.stdout).unwrap()
}

fn verdicts(project: &Project) -> Vec<String> {
    junit(project).iter().map(|[name, tag, _]| format!("{name}: {tag}")).collect()
}

#[test]
fn every_format_tells_of_a_failed_test() {
    let tap =
        "printf '1..3\\nok 1 lists\\nnot ok 2 pays\\n# card declined\\nok 3 mails # SKIP later\\n'";
    let project = project("echo listening", tap, json!({}));
    project.run(&[]).exits(1);
    assert_eq!(verdicts(&project), ["lists: passed", "pays: failure", "mails: skipped"]);
    for report in REPORTS {
        assert!(project.evidence(report).contains("card declined"), "{report}");
        assert!(project.result()["evidenceFiles"].as_array().unwrap().contains(&json!(report)));
    }
}

#[test]
fn a_passing_run_has_reports_with_its_logs_whatever_capture_says() {
    let project = project("echo listening", "printf '1..1\\nok 1 lists\\n'", json!({}));
    project.run(&[]).exits(0);
    assert_eq!(verdicts(&project), ["lists: passed"]);
    assert!(project.evidence("report.html").contains("listening"));
    assert!(project.evidence("summary.md").starts_with("### ✅ `my projéct` passed"));
    assert!(!project.has(&format!("{EVIDENCE}/logs.txt")));
}

#[test]
fn a_run_that_never_reaches_its_tests_is_no_clean_suite() {
    let project = project("echo 'FATAL: no space'; exit 3", "", json!({}));
    project.run(&[]).exits(1);
    let [[name, tag, text]] = &junit(&project)[..] else { panic!("one case is expected") };
    assert_eq!([name.as_str(), tag], [project.result()["phase"].as_str().unwrap(), "error"]);
    assert!(text.contains("code 3") && text.contains("FATAL: no space"), "{text}");
}

#[test]
fn a_capped_run_has_an_error_and_no_pass_for_what_was_left() {
    let project = project("", "exec sleep 600", json!({ "timeouts": { "testMs": 200 } }));
    project.run(&[]).exits(124);
    let tags: Vec<_> = junit(&project).into_iter().map(|[_, tag, _]| tag).collect();
    assert_eq!(tags, ["error", "skipped"]);
}

#[test]
fn a_formatter_that_fails_costs_no_other_report_and_hides_no_test_failure() {
    let starved = json!({ "plugins": { "formatter-html": { "memoryMiB": 4 } } });
    // The log fits in that memory, but not beside a page that holds it.
    let noisy = "python3 -c \"print('x' * 2_000_000)\"";
    let project = project(noisy, "rm up; printf '1..1\\nnot ok 1 pays\\n'; exit 7", starved);
    project.run(&[]).exits(7).says("FAILED in test").says("; secondary evidence failure: ");
    assert!(project.result()["errors"]["secondary"].as_str().unwrap().contains("formatter-html"));
    assert!(verdicts(&project).contains(&"pays: failure".to_owned()));
    assert!(project.evidence("summary.md").contains("pays"));
    assert!(!project.has(&format!("{EVIDENCE}/report.html")));

    project.script("test.sh", "printf '1..1\\nok 1 pays\\n'").run(&[]).exits(1);
    assert_eq!(verdicts(&project), ["evidence: error", "pays: passed"]);
}

#[test]
fn any_bytes_give_valid_reports_in_which_markup_stays_text() {
    let noise =
        b"\x1b[31mred\x1b[0m \xff\xfe \x1b \0\x08 \xef\xbf\xbf ]]> &#27; ``` </pre><x-markup>";
    let test = "printf '1..1\\nnot ok 1 '; cat noise; printf '\\n# '; cat noise";
    let project = project("cat noise", test, json!({}));
    project.write("noise", noise).run(&[]).exits(1);
    let [name, _, content] = &junit(&project)[0];
    assert!(name.starts_with("red \u{fffd}") && name.ends_with("</pre><x-markup>"), "{name}");
    assert!(content.contains("]]> &#27;"), "{content}");
    for report in REPORTS {
        let content = fs::read_to_string(project.path(EVIDENCE).join(report)).unwrap();
        assert!(!content.contains(|c: char| c.is_control() && c != '\n'), "{report}");
    }
    assert!(!project.evidence("report.html").contains("<x-markup"));
    assert!(project.evidence("summary.md").contains("\n````text\n"));
}

#[test]
fn a_log_line_of_50_mb_gives_reports_that_keep_its_end() {
    let line = |bytes| format!("python3 -c \"print('<' * {bytes} + 'the end')\"");
    // TAP has a limit of its own on a line.
    let test = format!("printf '1..1\\nnot ok 1 floods\\n# '; {}", line(1_000_000));
    let evidence = json!({ "evidence": { "formats": ["junit", "html", "markdown"] } });
    let project = project(&line(50_000_000), &test, evidence);
    project.run(&[]).exits(1);
    assert_eq!(verdicts(&project), ["floods: failure"]);
    assert!(project.evidence("report.html").contains("&#60;the end"));
    for report in REPORTS {
        assert!(project.evidence(report).len() < 3 << 20, "{report}");
    }
}

#[test]
fn a_secret_is_masked_on_the_console_and_in_every_file_however_it_is_echoed() {
    let echoes = r"printf '# lines: first-half\n# second-half\n'
        printf '# escaped: first-half\\nsecond-half\n'
        printf '# split: first-'; sleep 0.1; printf 'half\n'";
    let env = json!({ "KEY": "first-half\nsecond-half" });
    let test = json!({ "test": { "type": "tap", "executable": "./test.sh", "env": env } });
    let tap = format!("printf '1..1\\nnot ok 1 first-half\\n'\n{echoes}");
    let project = project(echoes, &tap, test);
    for args in [&["--follow", "--verbose"][..], &["--message-format", "json"]] {
        project.run(args).exits(1).prints("[REDACTED]").never_says("-half");
    }
    for file in REPORTS.into_iter().chain(["logs.txt", "result.json"]) {
        let content = project.evidence(file);
        assert!(
            content.contains("split: [REDACTED]") && !content.contains("-half"),
            "{file}: {content}"
        );
    }
}

#[test]
fn dropping_colour_codes_puts_no_secret_back_together() {
    let echo = r"printf '# hunter\033[1;31m\033[K2000\033[m\n'";
    let env = json!({ "PASSWORD": "hunter2000" });
    let test = json!({ "test": { "type": "tap", "executable": "./test.sh", "env": env } });
    let project = project(echo, &format!("printf '1..1\\nnot ok 1\\n'; {echo}"), test);
    project.run(&["--follow"]).exits(1).never_says("hunter2000");
    for report in REPORTS {
        assert!(!project.evidence(report).contains("hunter2000"), "{report}");
    }
}
