//! Starting Docker's Compose plugin without `docker` in front of it.
//!
//! `docker compose` starts the plugin twice, the first time only to ask for its name and version.
//! That about doubles the time of a short command, such as `config`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use shakedown_core::system::process::Command;

use crate::engine::CliConfig;

/// Where `docker` looks after its own directory, in order.
const SYSTEM_DIRECTORIES: [&str; 4] = [
    "/usr/local/lib/docker",
    "/usr/local/libexec/docker",
    "/usr/lib/docker",
    "/usr/libexec/docker",
];
/// By this, a plugin knows that `docker` has started it.
const STARTED_BY: &str = "DOCKER_CLI_PLUGIN_ORIGINAL_CLI_COMMAND";

/// What the `docker compose` of `command` would go on to run, or `command` itself if that is not
/// certain. `variable` gives the values of the variables that it would get.
pub(super) fn without_docker(
    mut command: Command,
    variable: impl Fn(&str) -> Option<String>,
) -> Command {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    let docker = which::which_in(&command.program, variable("PATH"), &command.cwd).ok();
    let Some(docker) = docker.filter(|it| is_docker_itself(it)) else { return command };
    let Some(plugin) = find_plugin(&command.cwd.join(CliConfig::directory(variable))) else {
        return command;
    };
    command.program = plugin;
    command.envs([(STARTED_BY, docker)])
}

/// A script, or a link to another program, may do more than start the plugin.
fn is_docker_itself(program: &Path) -> bool {
    let mut start = [0; 2];
    program.canonicalize().is_ok_and(|real| real.ends_with("docker"))
        && File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start != *b"#!"
}

fn find_plugin(config_directory: &Path) -> Option<PathBuf> {
    // Docker's code and its documentation disagree on where these come in the order.
    if CliConfig::read(config_directory).cli_plugins_extra_dirs.is_some_and(|it| !it.is_empty()) {
        return None;
    }
    let directories = [config_directory].into_iter().chain(SYSTEM_DIRECTORIES.map(Path::new));
    let mut candidates = directories.map(|it| it.join("cli-plugins/docker-compose"));
    // If the first cannot be run, `docker` has the better message.
    which::which(candidates.find(|it| it.symlink_metadata().is_ok())?).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    const PLUGIN: &str = "config/cli-plugins/docker-compose";

    fn write(path: &Path, contents: &str, mode: u32) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Whether the plugin is started directly, once `change` has been made to a usual installation.
    fn is_direct(change: impl FnOnce(&Path)) -> bool {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        write(&root.join("bin/docker"), "machine code", 0o755);
        write(&root.join(PLUGIN), "machine code", 0o755);
        change(root);
        let command = Command::new("docker", root).args(["compose", "version"]);
        let command = without_docker(command, |name| match name {
            "PATH" => Some(root.join("bin").display().to_string()),
            "DOCKER_CONFIG" => Some("config".to_owned()),
            _ => None,
        });
        assert_eq!(command.args, ["compose", "version"]);
        let is_direct = command.program != Path::new("docker");
        if is_direct {
            assert_eq!(command.program, root.join(PLUGIN));
            assert_eq!(command.env, [(STARTED_BY.into(), root.join("bin/docker").into())]);
        }
        is_direct
    }

    #[test]
    fn the_plugin_is_started_directly_only_if_docker_would_do_no_more() {
        assert!(is_direct(|_| ()));
        assert!(!is_direct(|root| write(&root.join("bin/docker"), "#!/bin/sh", 0o755)));
        assert!(!is_direct(|root| fs::remove_file(root.join("bin/docker")).unwrap()));
        assert!(!is_direct(|root| {
            fs::rename(root.join("bin/docker"), root.join("bin/podman")).unwrap();
            symlink("podman", root.join("bin/docker")).unwrap();
        }));
        assert!(!is_direct(|root| write(&root.join(PLUGIN), "machine code", 0o644)));
        assert!(!is_direct(|root| {
            write(&root.join("config/config.json"), r#"{"cliPluginsExtraDirs": ["x"]}"#, 0o644);
        }));
    }
}
