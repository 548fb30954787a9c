//! The commands for those who write outcomes: the listing, `translate`, `review` and `touched`.

use std::process::Command;

use super::fixture::Tree;

#[test]
fn the_listing_shows_what_has_a_test() {
    let tree = Tree::with_outcomes(&["e/a"]);
    assert_eq!(tree.run("outcomes --untranslated").stdout, "");
    tree.write("outcomes/cli/e/later/prompt.md", "\u{feff}\r\n# Café\r\n");
    let listing = "\
cli/e/a      translated   Promise e/a
cli/e/later  no test yet  Café

2 outcome(s), 1 translated.
";
    assert_eq!(tree.run("outcomes").stdout, listing);
    assert_eq!(tree.run("outcomes --untranslated").stdout, "cli/e/later\n");
    assert_eq!(tree.run("outcomes --json").json()["outcomes"][1]["translated"], false);
}

#[test]
fn the_flag_wins_over_the_variable_and_the_variable_over_the_config() {
    let tree = Tree::with_outcomes(&["e/a"]);
    std::fs::rename(tree.path("outcomes"), tree.path("my promises")).unwrap();
    tree.write("shakedown.json", r#"{"outcomes": {"directory": "my promises"}}"#);
    for (variable, arguments, expected) in [
        ("", &["outcomes"][..], "1 outcome(s)"),
        ("other", &["outcomes"], "no outcomes declared under other/."),
        ("other", &["outcomes", "--outcomes-dir", "third/"], "no outcomes declared under third/."),
    ] {
        tree.run_with(arguments, &[("SEAL_OUTCOMES_DIR", variable)]).prints(expected);
    }
}

#[test]
fn translate_briefs_with_the_runners_contract_and_overwrites_only_on_request() {
    let tree = Tree::with_outcomes(&["e/a"]);
    tree.write("outcomes/cli/e/later/prompt.md", "# Later\n\nAll of the {prose}.\n");
    let brief = tree.run("outcomes translate cli/e/later").stdout;
    for part in ["# Later\n\nAll of the {prose}.", "`outcomes/cli/e/later/`", "not ok"] {
        assert!(brief.contains(part), "{part}\n{brief}");
    }
    let ran = tree.run("outcomes translate cli/e/a");
    ran.exits(1).says("--rewrite");
    tree.run("outcomes translate --rewrite cli/e/a").prints("- test.sh");
    tree.run("outcomes translate cli/e/b").exits(2);
}

#[test]
fn review_shows_every_file_and_what_is_settled() {
    let tree = Tree::with_outcomes(&["e/a", "e/b"]);
    tree.write("outcomes/cli/e/a/test.sh", "test -x ./installer\n");
    tree.write("outcomes/cli/e/a/data/logo.png", b"\x89PNG\0");
    tree.write("CODEOWNERS", "* @team\n*.png\n");
    let brief = tree.run("outcomes review cli/e/a").stdout;
    for part in
        ["# Promise e/a", "test -x ./installer", "Binary, 5 bytes", "png: has no code owner"]
    {
        assert!(brief.contains(part), "{part}\n{brief}");
    }
    tree.run("outcomes review cli/e/b").prints("every file has a code owner");
    tree.remove("outcomes/cli/e/b/test.sh");
    tree.run("outcomes review cli/e/b").exits(1);
}

fn git(tree: &Tree, arguments: &str) {
    let output = Command::new("git")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
        .args(arguments.split(' '))
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .current_dir(tree.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn touched_lists_every_kind_of_change_since_the_merge_base() {
    let tree = Tree::with_outcomes(&["e/a", "e/b"]);
    tree.run("outcomes touched").says("git repository");
    tree.remove(".git");
    tree.write(".gitignore", "*.log\n");
    for command in ["init -b trunk", "add .", "commit -m base"] {
        git(&tree, command);
    }
    tree.run("outcomes touched").says("--since");
    tree.run("outcomes touched --since nowhere").exits(2);

    git(&tree, "checkout -b main");
    tree.write("outcomes/cli/on-main", "");
    for command in ["add .", "commit -m ahead", "checkout trunk"] {
        git(&tree, command);
    }
    let ran = tree.run("outcomes touched");
    assert_eq!(ran.exits(0).stdout, "");

    git(&tree, "mv outcomes/cli/e/a/test.sh moved.sh");
    git(&tree, "commit -m moved");
    tree.write("outcomes/cli/e/a/staged", "");
    git(&tree, "add .");
    tree.write("outcomes/cli/e/b/prompt.md", "# Weaker");
    tree.write("outcomes/cli/e/b/new file ß", "");
    tree.write("outcomes/cli/e/b/ignored.log", "");
    let ran = tree.run_in("outcomes/cli", "outcomes touched");
    let paths = ["a/staged", "a/test.sh", "b/new file ß", "b/prompt.md"];
    assert_eq!(ran.stdout, paths.map(|path| format!("outcomes/cli/e/{path}\n")).concat());
    ran.exits(1);
}
