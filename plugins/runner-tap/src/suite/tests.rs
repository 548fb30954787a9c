use std::time::Duration;

use Status::{Failed, Passed, Skipped};

use super::*;

/// In a stream, ` / ` stands for a line break.
fn judge_with(stream: &str, exit: &Exit) -> (Vec<Case>, Verdict) {
    let mut suite = Suite::default();
    let mut cases: Vec<_> = stream.split(" / ").filter_map(|line| suite.read(line)).collect();
    let (last, verdict) = suite.finish(exit);
    cases.extend(last);
    (cases, verdict)
}

fn judge(stream: &str) -> (Vec<Case>, Verdict) {
    judge_with(stream, &Exit::Code(0))
}

#[track_caller]
fn assert_cases(stream: &str, expected: &[(&str, Status, &str)]) {
    let (cases, _) = judge(stream);
    let cases: Vec<_> = cases.iter().map(|it| (&*it.name, it.status, &*it.message)).collect();
    assert_eq!(cases, expected);
}

#[test]
fn sound_streams_pass() {
    for stream in [
        "1..2 / ok 2 / ok 1",
        "ok / ok / 1..2",
        "TAP version 13 / 1..1 / ok",
        "TAP version 14 / 1..1 / ok",
        "hello / # not ok / pragma +new / OK 1 / NOT OK 2 / 1..1 / ok 1 / }",
        "1..3 / ok 1 / not ok 2 # TODO later / not ok 3 # skip",
        "1..1 /         ok 1 /         1..1 /     ok 1 /     ok 2 /     1..2 / ok 1",
        "1..1 /         not ok 1 /     not ok 1 # TODO /     ok 2 / ok 1",
        "1..1 / ok 1 /   --- /   log: | /     not ok 1 /  /     Bail out! /   ...",
        "1..1 /     pragma +strict /     ok 1 / ok 1 / stray",
        "pragma +strict / 1..1 /     ok 1 /     stray / ok 1 / pragma -strict / stray",
    ] {
        assert_eq!(judge(stream).1, Verdict::passed(), "{stream}");
    }
}

#[test]
fn a_broken_stream_fails_and_gets_a_case_that_says_why() {
    for (stream, why) in [
        ("", "standard output holds no TAP"),
        ("ok 1", "the stream has no plan, such as 1..1"),
        ("1..3 / ok 1 / ok 2", "the plan is 1..3, but 2 ran"),
        ("1..0 / ok 1", "the plan is 1..0, but 1 ran"),
        ("1..2 / ok 1 / ok 3", "point 3 is outside the plan 1..2"),
        ("1..2 / ok 1 / ok 1", "point 1 appears more than once"),
        ("1..1 / ok 0", "a point has the number 0"),
        ("ok 1 / 1..2 / ok 2", "the plan stands between two points"),
        ("1..1 / ok 1 / 1..1", "the stream has a second plan"),
        ("1..1 /     ok 1 /     1..1", "the plan is 1..1, but 0 ran"),
        ("TAP version 13 / Bail out!", "Bail out!"),
        ("1..1 / ok 1 /         bAIL OUT! no disk", "Bail out! no disk"),
        ("1..1 / ok 1 /     not ok 1 - a", "a subtest has no parent point: not ok a"),
        ("pragma +strict / 1..1 / ok 1 / oops", "`pragma +strict` forbids the line `oops`"),
    ] {
        let (cases, verdict) = judge(stream);
        assert_eq!(verdict, Verdict::failed(why), "{stream}");
        let last = cases.last().unwrap();
        assert_eq!((&*last.name, last.status, &*last.message), (STREAM_CASE, Failed, why));
    }
}

#[test]
fn nothing_counts_after_a_bail_out() {
    let expected = [("a", Passed, ""), (STREAM_CASE, Failed, "Bail out! x")];
    assert_cases("1..2 / ok 1 a / Bail out! x / ok 2 b", &expected);
}

#[test]
fn a_stream_without_a_pass_is_skipped() {
    assert_eq!(judge("1..0 # no database").1, Verdict::skipped("no database"));
    assert_eq!(judge("1..2 / ok 1 # SKIP / not ok 2 # TODO").1.status, Skipped);
}

#[test]
fn passing_points_do_not_outweigh_the_exit() {
    let (_, verdict) = judge_with("1..1 / ok", &Exit::Code(3));
    assert_eq!((verdict.status, verdict.exit_code), (Failed, Some(3)));
    let (_, verdict) = judge_with("1..0", &Exit::Signal("SIGKILL".to_owned()));
    assert_eq!(verdict, Verdict::failed("no point failed, but the command was ended by SIGKILL"));
}

#[test]
fn each_top_level_point_is_a_case() {
    assert_cases(
        "1..4 / ok / not ok 2 - b / ok 3 c # Skipped: slow / not ok 4 d # TODO later",
        &[
            ("test 1", Passed, ""),
            ("b", Failed, ""),
            ("c", Skipped, "slow"),
            ("d", Skipped, "TODO later"),
        ],
    );
}

#[test]
fn a_parent_is_no_better_than_its_subtests() {
    assert_cases(
        "1..4 /         not ok 1 x /     not ok 1 y / ok 1 a /     ok 1 # SKIP / ok 2 b \
         /     1..0 / ok 3 c /     not ok 1 / not ok 4 d # TODO",
        &[
            ("a", Failed, "not ok y: not ok x"),
            ("b", Skipped, "every subtest was skipped"),
            ("c", Skipped, "every subtest was skipped"),
            ("d", Skipped, "TODO"),
        ],
    );
}

#[test]
fn subtests_in_braces_belong_to_the_point_before_them() {
    assert_cases(
        "ok 1 - a { /     not ok 1 x /     1..1 / } / ok 2 - b { /     ok 1 / } / ok 3 c { / 1..3",
        &[("a", Failed, "not ok x"), ("b", Passed, ""), ("c {", Passed, "")],
    );
}

#[test]
fn a_brace_alone_is_no_description() {
    assert_cases("ok { / } / 1..1", &[("test 1", Passed, "")]);
}

#[test]
fn a_failure_keeps_its_own_diagnostics() {
    let failure =
        "not ok 2 b /   --- /   error: '1 == 2' /  /   duration_ms: 1500 /   ... / # hint";
    let (cases, verdict) = judge(&format!("ok 1 / # one / {failure} / # Subtest: c / ok 3 / 1..3"));
    assert_eq!(cases[1].output, failure.replace(" / ", "\n") + "\n");
    assert_eq!(cases[1].duration, Some(Duration::from_millis(1500)));
    assert_eq!(verdict, Verdict::failed("not ok b: 1 == 2"));
}
