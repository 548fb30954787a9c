//! `packaging/install`.

use std::fs;
use std::process::Command;

use super::release::{DIRECTORY, Release, TARGETS};
use crate::support::{Finished, Project, Running, repository};

/// Installs in `bin`, on a machine of which `uname -sm` prints `platform`.
fn install(project: &Project, release: &Release, platform: &str, sha256: &str) -> Finished {
    project.script("tools/uname", &format!("echo {platform}"));
    let path = format!("{}:{}", project.path("tools").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(repository("packaging/install"));
    command.args([&format!("{}/{DIRECTORY}", release.server()), "bin", sha256]);
    Running::start(command.current_dir(&project.root).env("PATH", path)).wait()
}

#[track_caller]
fn assert_refused(project: &Project, run: &Finished, message: &str) {
    assert_eq!(run.exits(1).says(message).stderr.lines().count(), 1, "{run}");
    assert!(!project.has("bin"));
}

#[test]
#[ignore = "needs curl; CI runs it"]
fn each_platform_gets_its_own_archive() {
    let release = Release::new();
    for (platform, target) in TARGETS {
        let project = Project::empty();
        install(&project, &release, platform, "").exits(0).prints("installed shakedown 0.");

        let project = Project::empty();
        fs::remove_file(release.archive(target)).unwrap();
        let message = format!("cannot download shakedown-cli-{target}.tar.gz; check that");
        assert_refused(&project, &install(&project, &release, platform, ""), &message);
    }
}

#[test]
fn an_unsupported_platform_is_named() {
    let project = Project::empty();
    let run = install(&project, &Release::new(), "FreeBSD amd64", "");
    assert_refused(&project, &run, "does not run on FreeBSD amd64; it needs Linux or macOS");
}

#[test]
#[ignore = "needs curl; CI runs it"]
fn an_archive_must_have_the_pinned_checksum_or_else_the_published_one() {
    let (release, (platform, target)) = (Release::new(), TARGETS[0]);
    let as_pasted = format!("{}\r\n", release.sha256.to_uppercase());
    install(&Project::empty(), &release, platform, &as_pasted).exits(0);

    let (project, other) = (Project::empty(), "0".repeat(64));
    let run = install(&project, &release, platform, &other);
    assert_refused(&project, &run, &format!("is {}, not {other}", release.sha256));
    let run = install(&project, &release, platform, "abc");
    assert_refused(&project, &run, "has 64 hexadecimal digits");

    fs::write(release.archive(target), "damaged").unwrap();
    let run = install(&project, &release, platform, "");
    assert_refused(&project, &run, &format!("not {}; it is damaged", release.sha256));
}
