//! Reading a runner pod's results, by running commands beside it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use kube::api::AttachParams;
use tokio::io::{AsyncReadExt, ReadHalf, SimplexStream};

use super::pod::KEEPER;
use crate::sandbox::docker::unpack_results;
use crate::sandbox::kubernetes::api::ApiError;
use crate::sandbox::kubernetes::namespace::Namespace;
use crate::system::files::Root;
use crate::system::path::RelativePath;

const FILE_LIMIT: usize = 64 << 10;
const BUFFER_BYTES: usize = 64 << 10;

type Output = ReadHalf<SimplexStream>;

/// The results directory of one pod.
pub(super) struct Results {
    namespace: Namespace,
    pod: String,
    directory: String,
}

impl Results {
    pub(super) fn new(namespace: &Namespace, pod: &str, directory: &str) -> Self {
        Self { namespace: namespace.clone(), pod: pod.to_owned(), directory: directory.to_owned() }
    }

    pub(super) async fn has(&self, path: &RelativePath) -> Result<bool> {
        Ok(self.start_of(path, 1).await?.is_some())
    }

    pub(super) async fn read(&self, path: &RelativePath) -> Result<Option<Vec<u8>>> {
        Ok(self.start_of(path, FILE_LIMIT + 1).await?.filter(|bytes| bytes.len() <= FILE_LIMIT))
    }

    /// The first `count` bytes of a regular file.
    async fn start_of(&self, path: &RelativePath, count: usize) -> Result<Option<Vec<u8>>> {
        // The empty line tells an empty file from none.
        let script =
            format!(r#"if test -f "$1" && ! test -L "$1"; then echo; head -c {count} "$1"; fi"#);
        let keep = |mut output: Output| async move {
            let mut printed = Vec::new();
            output.read_to_end(&mut printed).await?;
            Ok(printed)
        };
        let printed = self.run(&script, &format!("{}/{path}", self.directory), keep).await?;
        Ok(printed.strip_prefix(b"\n").map(<[u8]>::to_vec))
    }

    pub(super) async fn collect(
        &self,
        root: &Arc<Root>,
        destination: &Path,
        wanted: fn(&Path) -> bool,
    ) -> Result<()> {
        // 1 means that a file changed meanwhile, as it may while the runner is at work.
        let script = r#"tar -c -f - -C "$1" . || test $? = 1"#;
        let unpack = |archive| unpack_results(archive, root, destination, wanted);
        self.run(script, &self.directory, unpack).await
    }

    /// Runs a shell `script` with `argument` as its `$1`, and has `consume` read what it prints.
    async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        script: &str,
        argument: &str,
        consume: impl FnOnce(Output) -> F,
    ) -> Result<T> {
        let failed = || format!("cannot read the results of the runner pod {}", self.pod);
        let how = AttachParams::default().container(KEEPER).max_stdout_buf_size(BUFFER_BYTES);
        let pods = self.namespace.pod_streams();
        let started = pods.exec(&self.pod, ["sh", "-c", script, "sh", argument], &how).await;
        let mut process = started.map_err(ApiError::from).with_context(failed)?;
        let streams = (process.stdout(), process.stderr(), process.take_status());
        let (Some(output), Some(mut errors), Some(status)) = streams else { bail!(failed()) };

        let mut said = Vec::new();
        let listen = async { Ok(errors.read_to_end(&mut said).await?) };
        let (consumed, _) = tokio::try_join!(consume(output), listen).with_context(failed)?;
        let status = status.await.unwrap_or_default();
        if status.status.as_deref() != Some("Success") {
            let why = status.message.unwrap_or_else(|| "the connection broke".to_owned());
            bail!("{}: {why}: {}", failed(), String::from_utf8_lossy(&said).trim());
        }
        Ok(consumed)
    }
}
