//! A release in a directory, whose archives hold a script that runs the binary under test.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::support::{BINARY, Project};

pub const TARGETS: [(&str, &str); 4] = [
    ("Linux x86_64", "x86_64-unknown-linux-musl"),
    ("Linux aarch64", "aarch64-unknown-linux-musl"),
    ("Darwin x86_64", "x86_64-apple-darwin"),
    ("Darwin arm64", "aarch64-apple-darwin"),
];

/// Where GitHub has the files of version 0.1.0, below its own URL.
pub const DIRECTORY: &str = "owner/shakedown/releases/download/v0.1.0";

pub struct Release {
    files: Project,
    /// The checksum that every archive has.
    pub sha256: String,
}

impl Release {
    pub fn new() -> Self {
        let files = Project::empty();
        files.script("shakedown", &format!("exec '{}' \"$@\"", *BINARY));
        let mut tar = Command::new("tar");
        let archive = tar.args(["-czf", "-", "shakedown"]).current_dir(&files.root).output();
        let archive = archive.unwrap().stdout;
        let release = Self { files, sha256: hex::encode(Sha256::digest(&archive)) };
        fs::create_dir_all(release.files.outside(DIRECTORY)).unwrap();
        for (_, target) in TARGETS {
            let path = release.archive(target);
            fs::write(path.with_extension("gz.sha256"), format!("{}  name\n", release.sha256))
                .and_then(|()| fs::write(path, &archive))
                .unwrap();
        }
        release
    }

    pub fn archive(&self, target: &str) -> PathBuf {
        self.files.outside(&format!("{DIRECTORY}/shakedown-cli-{target}.tar.gz"))
    }

    /// What stands for GitHub's URL.
    pub fn server(&self) -> String {
        url::Url::from_file_path(self.files.outside("")).unwrap().into()
    }
}
