//! Where the engine is, by the docker CLI's own rules.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shakedown_core::children::Children;

use super::cli_config::{CliConfig, read_json};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const DEFAULT_CONTEXT: &str = "default";

/// An engine's address. It is stored in journals, so it names key files and never holds a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// As in `DOCKER_HOST`.
    pub(super) host: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) tls: Option<Tls>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tls {
    /// Holds any of `ca.pem`, `cert.pem` and `key.pem`.
    pub(super) directory: PathBuf,
    pub(super) verify: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ContextFile {
    endpoints: ContextEndpoints,
}

#[derive(Deserialize)]
struct ContextEndpoints {
    docker: ContextEndpoint,
}

#[derive(Deserialize)]
struct ContextEndpoint {
    #[serde(rename = "Host")]
    host: String,
    #[serde(default, rename = "SkipTLSVerify")]
    skip_tls_verify: bool,
}

impl Endpoint {
    /// The one that a `docker` started by `children` would use.
    pub fn find(children: &Children) -> Result<Self> {
        Self::from_variables(|name| children.variable(name).filter(|value| !value.is_empty()))
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let path = |name| variable(name).map(PathBuf::from);
        let directory = CliConfig::directory(&variable);
        let host = variable("DOCKER_HOST");
        if host.is_none() {
            let context = variable("DOCKER_CONTEXT")
                .or_else(|| Some(CliConfig::read(&directory).current_context))
                .filter(|name| !name.is_empty() && name != DEFAULT_CONTEXT);
            if let Some(name) = context {
                return Self::of_context(&directory, &name);
            }
        }
        let verify = variable("DOCKER_TLS_VERIFY").is_some();
        let tls = (verify || variable("DOCKER_TLS").is_some())
            .then(|| Tls { directory: path("DOCKER_CERT_PATH").unwrap_or(directory), verify });
        Ok(Self { host: host.unwrap_or_else(|| DEFAULT_HOST.to_owned()), tls })
    }

    fn of_context(config_directory: &Path, name: &str) -> Result<Self> {
        let (store, key) = (config_directory.join("contexts"), hex::encode(Sha256::digest(name)));
        let file: ContextFile = read_json(&store.join("meta").join(&key).join("meta.json"))
            .with_context(|| {
                format!("cannot read the Docker context \"{name}\"; see `docker context ls`")
            })?;
        let ContextEndpoint { host, skip_tls_verify } = file.endpoints.docker;
        let directory = store.join("tls").join(key).join("docker");
        let secure = skip_tls_verify || directory.is_dir();
        Ok(Self { host, tls: secure.then_some(Tls { directory, verify: !skip_tls_verify }) })
    }

    /// Whether only the docker CLI knows how to get there, as with `ssh://`.
    pub fn needs_cli(&self) -> bool {
        self.host.split_once("://").is_some_and(|(scheme, _)| !matches!(scheme, "unix" | "tcp"))
    }

    pub(super) fn socket(&self) -> Option<&Path> {
        self.host.strip_prefix("unix://").map(Path::new)
    }

    /// Whether the socket is that of a Lima VM, going by the directory that its tool keeps it in.
    pub(crate) fn is_in_lima(&self) -> bool {
        let real = self.socket().and_then(|socket| socket.canonicalize().ok()).unwrap_or_default();
        real.iter().any(|part| [".lima", ".colima", "colima", ".rd"].iter().any(|it| part == *it))
    }

    /// The machine that the engine runs on, and its port, unless it is behind a local socket.
    pub fn remote(&self) -> Option<(String, u16)> {
        let address = self.host.split_once("://").map_or(&*self.host, |(_, address)| address);
        let url = url::Url::parse(&format!("tcp://{address}")).ok()?;
        let machine = url.host_str()?.trim_matches(['[', ']']).to_owned();
        let usual_port = if self.tls.is_some() { 2376 } else { 2375 };
        self.socket().is_none().then(|| (machine, url.port().unwrap_or(usual_port)))
    }

    /// What to do about a connection that failed in this way.
    pub(super) fn advice(&self, failure: ErrorKind) -> String {
        match failure {
            ErrorKind::PermissionDenied => format!(
                "this user may not use the Docker engine at {self}; join the docker group, or use rootless Docker"
            ),
            _ => format!(
                "the Docker engine at {self} is not answering; start it, or choose another with `docker context use`"
            ),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The endpoint on a machine whose current context is `colima`.
    fn found(variables: &[(&str, &str)]) -> Result<Endpoint> {
        let config = tempfile::tempdir().unwrap();
        let meta = config.path().join("contexts/meta").join(hex::encode(Sha256::digest("colima")));
        fs::create_dir_all(&meta).unwrap();
        fs::write(meta.join("meta.json"), r#"{"Endpoints":{"docker":{"Host":"unix:///c.sock"}}}"#)
            .unwrap();
        fs::write(config.path().join("config.json"), r#"{"currentContext":"colima"}"#).unwrap();
        let all = [variables, &[("DOCKER_CONFIG", config.path().to_str().unwrap())]].concat();
        Endpoint::from_variables(|name| Some(all.iter().find(|pair| pair.0 == name)?.1.to_owned()))
    }

    #[test]
    fn the_host_variable_wins_then_the_context_variable_then_the_config() {
        let host = |variables| found(variables).unwrap().host;
        assert_eq!(host(&[]), "unix:///c.sock");
        assert_eq!(host(&[("DOCKER_CONTEXT", "default")]), DEFAULT_HOST);
        assert_eq!(host(&[("DOCKER_CONTEXT", "colima"), ("DOCKER_HOST", "tcp://a")]), "tcp://a");
    }

    #[test]
    fn an_unknown_context_is_named() {
        assert!(found(&[("DOCKER_CONTEXT", "gone")]).unwrap_err().to_string().contains("\"gone\""));
    }

    #[test]
    fn only_a_network_address_has_a_remote_machine() {
        let remote = |variables| found(variables).unwrap().remote();
        assert_eq!(remote(&[]), None);
        assert_eq!(remote(&[("DOCKER_HOST", "tcp://[::1]:99")]), Some(("::1".into(), 99)));
        let secure = [("DOCKER_HOST", "tcp://dind"), ("DOCKER_TLS_VERIFY", "1")];
        assert_eq!(remote(&secure), Some(("dind".into(), 2376)));
    }
}
