//! How the output of a `tap` group becomes verdicts.

use super::fixture::Tree;

const NONE: &str = "no verdict";

/// Runs `script` as the group's program, for the one outcome `2fa/x`.
#[track_caller]
fn assert_reading(tree: &Tree, script: &str, state: &str, warning: &str) {
    tree.runner(script);
    let ran = tree.run("outcomes run --all");
    let context = format!("{script}\n{ran}");
    ran.reports(&[&format!("cli/2fa/x {state}")]).exits(i32::from(state != "PASS"));
    let verdict = [("PASS", "1"), ("FAIL", "0")].into_iter().find(|(name, _)| *name == state);
    assert_eq!(tree.left("2fa/x/passed").as_deref(), verdict.map(|(_, file)| file), "{context}");
    let warned = ran.stderr.lines().find(|line| line.contains("cli's runner"));
    assert_eq!(warned.is_some(), !warning.is_empty(), "{context}");
    assert!(warned.unwrap_or_default().contains(warning), "{context}");
}

fn assert_readings(rows: &[(&str, &str, &str)]) {
    let tree = Tree::with_outcomes(&["2fa/x"]);
    for (output, state, warning) in rows {
        assert_reading(&tree, &format!("printf '{output}\\n'"), state, warning);
    }
}

#[test]
fn points_are_matched_by_description() {
    let unknown = "not one of the outcomes it was given";
    assert_readings(&[
        ("ok 7 - 2fa/x  ", "PASS", ""),
        // The pass of the run before must not show through.
        ("", NONE, ""),
        ("ok 2fa/x\\r", "PASS", ""),
        ("not ok 1 2fa/x", "FAIL", ""),
        ("okay 2fa/x\\nOK 2fa/x", NONE, ""),
        ("ok 1 - cli/2fa/x", NONE, unknown),
        ("ok 1", NONE, unknown),
        ("ok 1 - 2fa/x # time=3ms", NONE, unknown),
        ("not ok 1 - other\\nok 2 - 2fa/x", "PASS", unknown),
    ]);
}

#[test]
fn a_skip_is_no_verdict_and_a_failure_is_final() {
    let twice = "more than once";
    assert_readings(&[
        ("ok 1 - 2fa/x # SKIP no database", NONE, ""),
        ("not ok 1 - 2fa/x #todo", NONE, ""),
        ("not ok - 2fa/x\\nok - 2fa/x", "FAIL", twice),
        ("ok - 2fa/x\\nnot ok - 2fa/x", "FAIL", twice),
        ("ok - 2fa/x\\nok - 2fa/x # skip", "PASS", twice),
    ]);
}

#[test]
fn only_top_level_points_before_a_bail_out_count() {
    let bailed = "stopped before it had finished";
    assert_readings(&[
        ("ok - 2fa/x\\nbail out! disk\\nnot ok - 2fa/x", "PASS", bailed),
        ("Bail out!\\nok - 2fa/x", NONE, bailed),
        ("TAP version 14\\npragma +strict\\n1..9 # many\\nok - 2fa/x", "PASS", ""),
        ("    ok 1 - 2fa/x", NONE, ""),
        ("not ok - 2fa/x\\n  ---\\n  ok - 2fa/x\\n  Bail out!\\n  ...", "FAIL", ""),
        ("\\377\\376\\nok - 2fa/x\\n\\377", "PASS", ""),
    ]);
}

#[test]
fn neither_the_exit_code_nor_stderr_nor_a_planted_file_decides() {
    let tree = Tree::with_outcomes(&["2fa/x"]);
    assert_reading(&tree, "echo ok - 2fa/x; exit 3", "PASS", "exited 3");
    assert_reading(&tree, "echo ok - 2fa/x >&2", NONE, "");
    let plant = "d=tests-results/outcomes/cli/2fa/x; mkdir -p $d; echo 1 > $d/passed";
    assert_reading(&tree, plant, NONE, "");
}

#[test]
fn lines_after_a_point_are_its_log_and_the_whole_stream_is_kept() {
    let tree = Tree::with_outcomes(&["e/a", "e/b"]);
    let stream = "before\nnot ok 1 - e/a\n# first\n# second\nok 2 - e/b\n";
    tree.runner(&format!("printf '{stream}'"));
    assert!(tree.run("outcomes run --all").stdout.starts_with(stream));
    assert_eq!(tree.left("e/a/log.txt").unwrap(), "# first\n# second\n");
    assert_eq!(tree.left("e/b/log.txt"), None);
    assert_eq!(tree.left("run.log").unwrap(), stream);
}

#[test]
fn the_program_runs_once_from_the_root_with_its_arguments_and_no_variable_of_ours() {
    let tree = Tree::with_outcomes(&["a-b/x", "a/x"]);
    tree.write("outcomes/cli/a/later/prompt.md", "# Later");
    let entry = r#"{"name": "cli", "runner_type": "tap", "runner_args": ["two words"]}"#;
    tree.write(super::fixture::MANIFEST, format!(r#"{{"runner": [{entry}]}}"#));
    tree.runner(r#"printf '%s|' "$@" "$SEAL_BASE_URL$SHAKEDOWN_RUN_ID" >> calls"#);
    tree.run_in("outcomes/cli/a", "outcomes run --all");
    assert_eq!(tree.read("calls"), "two words|--|a/x|a-b/x||");
}

#[test]
fn a_program_that_cannot_start_ends_the_run() {
    let tree = Tree::with_outcomes(&["e/a"]);
    tree.run("outcomes run --all").exits(0);
    tree.remove("outcomes/cli/run");
    let ran = tree.run("outcomes run --all");
    ran.exits(1).says("cli/run");
    tree.run("outcomes run").reports(&["cli/e/a no verdict"]);
}
