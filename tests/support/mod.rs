//! A project in a temporary directory, and the binary run in it.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

/// The binary under test. `SHAKEDOWN_UNDER_TEST` names another, such as an earlier release, to
/// show that a new test fails on it.
pub static BINARY: LazyLock<String> = LazyLock::new(|| {
    let built = || env!("CARGO_BIN_EXE_shakedown").to_owned();
    std::env::var("SHAKEDOWN_UNDER_TEST").unwrap_or_else(|_| built())
});
/// The default evidence directory.
pub const EVIDENCE: &str = ".compose-sandbox-logs";

/// Far longer than anything takes, even on a loaded machine. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_mins(3);

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it never came to pass that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process whose id `text` holds still runs. One that waits to be reaped does not.
pub fn is_running(text: &str) -> bool {
    let pid: i32 = text.trim().parse().unwrap();
    let ended =
        |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'));
    rustix::process::test_kill_process(Pid::from_raw(pid).unwrap()).is_ok()
        && !fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(ended)
}

pub struct Project {
    /// The project root. Its name has a space and an accent, as users' have.
    pub root: PathBuf,
    base: TempDir,
}

impl Project {
    /// A project with no file.
    pub fn empty() -> Self {
        let base = tempfile::tempdir().unwrap();
        let root = base.path().canonicalize().unwrap().join("my projéct");
        fs::create_dir(&root).unwrap();
        Self { root, base }
    }

    /// A project whose `shakedown.json` is `config`.
    pub fn new(config: Value) -> Self {
        let project = Self::empty();
        project.configure(config);
        project
    }

    /// A copy of a directory of this repository, such as `examples/quickstart`.
    pub fn copy_of(directory: &str) -> Self {
        let (project, source) = (Self::empty(), repository(directory));
        for entry in ignore::WalkBuilder::new(&source).hidden(false).build().flatten() {
            let target = project.root.join(entry.path().strip_prefix(&source).unwrap());
            if entry.path().is_dir() {
                fs::create_dir_all(target).unwrap();
            } else {
                fs::copy(entry.path(), target).unwrap();
            }
        }
        project
    }

    pub fn configure(&self, config: Value) -> &Self {
        self.write("shakedown.json", format!("{config:#}"))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// A path beside the project, outside its root.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.base.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes an executable `sh` script.
    pub fn script(&self, path: &str, body: &str) -> &Self {
        self.executable(path, format!("#!/bin/sh\n{body}\n"))
    }

    /// Writes an executable file. A child does the writing: a handle of ours could be inherited by
    /// another test's fork, and running the file would then fail as "text file busy".
    pub fn executable(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let (draft, path) = (self.outside("draft"), self.path(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, contents).unwrap();
        assert!(Command::new("cp").args([&draft, &path]).status().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match fs::read(self.path(path)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {path}: {error}"),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Waits for a file to have content, and returns that.
    #[track_caller]
    pub fn await_file(&self, path: &str) -> String {
        let written = || self.path(path).metadata().is_ok_and(|metadata| metadata.len() > 0);
        eventually(&format!("{path} was written"), written);
        self.read(path)
    }

    /// A file in the default evidence directory.
    #[track_caller]
    pub fn evidence(&self, name: &str) -> String {
        self.read(&format!("{EVIDENCE}/{name}"))
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        serde_json::from_str(&self.evidence("result.json")).unwrap()
    }

    /// The binary, as [`Self::isolate`] sets it up.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&*BINARY);
        self.isolate(command.args(args));
        command
    }

    /// Has `command` run in the project root, and see none of our own settings and no Docker engine.
    pub fn isolate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.root).stdin(Stdio::null()).process_group(0);
        let settings =
            ["SHAKEDOWN_", "SEAL_", "COMPOSE_", "DOCKER_", "KUBE", "GIT_", "GITHUB_", "CLICOLOR"];
        for (name, _) in std::env::vars_os() {
            if settings.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
            .env("SHAKEDOWN_PLUGIN_STORE", self.outside("store"))
            .env("DOCKER_HOST", format!("unix://{}", self.outside("no-engine.sock").display()))
            .env("KUBECONFIG", self.outside("no-kubeconfig"))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Finished {
        self.start(args).wait()
    }

    #[track_caller]
    pub fn run_with(&self, args: &[&str], env: &[(&str, &str)]) -> Finished {
        Running::start(self.command(args).envs(env.iter().copied())).wait()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }
}

/// A process that is killed if the test ends first. Its output goes to files, so that a child
/// which outlives it holds nothing up.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let child = command.stdout(append(&stdout)).stderr(append(&stderr)).spawn().unwrap();
        Self { child, stdout, stderr }
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for `text` to appear on stderr.
    #[track_caller]
    pub fn await_stderr(&self, text: &str) -> &Self {
        eventually(&format!("stderr had {text:?}"), || contents(&self.stderr).contains(text));
        self
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        eventually("the process ended", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code();
        Finished { code, stdout: contents(&self.stdout), stderr: contents(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn contents(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { code, stdout, stderr } = self;
        write!(f, "exit: {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self.never_says("panicked at host")
    }

    /// Asserts that stderr has `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}\n{self}");
        self
    }

    /// Asserts that stdout has `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}\n{self}");
        self
    }

    /// Asserts that neither stream has `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} is in\n{self}"
        );
        self
    }

    /// Stdout, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }
}
