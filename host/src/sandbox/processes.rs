//! The `processes` sandbox: local programs as services.
//!
//! Their output goes straight to files in the run's directory. It never passes through the host,
//! so a flood costs no memory and a sandbox kept by `up` needs nobody to read it.

use std::collections::BTreeMap;
use std::io::SeekFrom;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::{Context, LogRange, LogStream, Replica, Sandbox, Services};
use crate::recovery;
use crate::system::Locked;
use crate::system::children::{Children, GRACE};
use crate::system::files::Files;
use crate::system::process::{Command, Exit, Stdio, signal_name};
use crate::system::process_table::Identity;

/// How often to look at what raises no event: a growing log, or a process that is not our child.
const POLL: Duration = Duration::from_millis(50);
const PIECE_BYTES: usize = 64 << 10;
const KEPT_FILE: &str = "processes.json";

/// A service as `up` left it. This is stored data.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Kept {
    Running(Identity),
    Exited(i32),
}

#[derive(Debug)]
pub(crate) struct ProcessSandbox {
    /// The run that starts or started the services, whose directory holds their logs.
    run_id: String,
    context: Context,
    children: Children,
    state: watch::Sender<Services>,
    identities: Mutex<BTreeMap<String, Identity>>,
    /// Dropping these stops the processes, unless `release` was cancelled first.
    watchers: Mutex<JoinSet<()>>,
    release: CancellationToken,
}

impl ProcessSandbox {
    pub(crate) fn new(
        names: impl IntoIterator<Item = String>,
        run_id: String,
        context: Context,
    ) -> Self {
        let services = Services { declared: names.into_iter().collect(), ..Services::default() };
        Self {
            children: context.children.scope([]),
            run_id,
            context,
            state: watch::Sender::new(services),
            identities: Mutex::default(),
            watchers: Mutex::default(),
            release: CancellationToken::new(),
        }
    }

    /// Starts one service. The lifecycle decides when, as that depends on probes.
    pub(crate) fn launch(&self, name: &str, command: Command) -> Result<()> {
        let grace = self.context.cleanup.grace().unwrap_or(GRACE);
        let command = command.stdio(Stdio::File(self.file(&format!("{name}.log"))));
        let child = self.children.spawn_with_grace(command, grace);
        let mut child = child.with_context(|| format!("processes.{name}"))?;
        self.identities.locked().extend(child.identity().map(|it| (name.to_owned(), it.clone())));
        record(&self.state, running(name));

        let (name, state, release) = (name.to_owned(), self.state.clone(), self.release.clone());
        self.watchers.locked().spawn(async move {
            match release.run_until_cancelled(child.wait()).await {
                Some(exit) => record(&state, ended(&name, exit.ok())),
                None => child.abandon(),
            }
        });
        Ok(())
    }

    fn file(&self, name: &str) -> PathBuf {
        let run = recovery::run_directory(&self.run_id);
        let prefix = self.context.job.map(|job| format!("{job}.")).unwrap_or_default();
        self.context.root.path().join(run).join(format!("{prefix}{name}"))
    }
}

#[async_trait]
impl Sandbox for ProcessSandbox {
    async fn start(&self) -> Result<()> {
        Ok(())
    }

    async fn attach(&self) -> Result<()> {
        let kept = std::fs::read(self.file(KEPT_FILE)).unwrap_or_else(|_| b"{}".to_vec());
        let mut kept: BTreeMap<String, Kept> = serde_json::from_slice(&kept)?;
        let declared = self.state.borrow().declared.clone();
        for name in declared {
            match kept.remove(&name) {
                Some(Kept::Exited(code)) => {
                    record(&self.state, ended(&name, code.try_into().ok().map(Exit::Code)));
                }
                Some(Kept::Running(identity)) if identity.is_alive() => {
                    record(&self.state, running(&name));
                    self.identities.locked().insert(name.clone(), identity.clone());
                    let state = self.state.clone();
                    self.watchers.locked().spawn(async move {
                        while identity.is_alive() {
                            tokio::time::sleep(POLL).await;
                        }
                        record(&state, ended(&name, None));
                    });
                }
                _ => bail!(
                    "service {name} is not running; run `shakedown down`, then `shakedown up`"
                ),
            }
        }
        Ok(())
    }

    fn services(&self) -> watch::Receiver<Services> {
        self.state.subscribe()
    }

    async fn refresh(&self) -> Result<()> {
        // A process that has ended is recorded by its watcher, once its group is gone too.
        let identities = self.identities.locked().clone();
        let dead: Vec<_> = identities.iter().filter(|(_, it)| !it.is_alive()).collect();
        let recorded = |services: &Services| {
            let mut running = services.replicas.iter().filter(|it| it.state == "running");
            running.all(|replica| dead.iter().all(|(name, _)| **name != replica.name))
        };
        self.services().wait_for(recorded).await?;
        Ok(())
    }

    async fn address(&self, _service: &str, port: u16) -> Result<SocketAddr> {
        Ok((Ipv4Addr::LOCALHOST, port).into())
    }

    async fn logs(&self, replica: &Replica, range: LogRange) -> Result<LogStream> {
        let mut file = tokio::fs::File::open(self.file(&format!("{}.log", replica.name))).await?;
        let size = file.metadata().await?.len();
        let start = if let LogRange::Tail(bytes) = range { size.saturating_sub(bytes) } else { 0 };
        file.seek(SeekFrom::Start(start)).await?;
        if range != LogRange::Follow {
            return Ok(ReaderStream::with_capacity(file.take(size - start), PIECE_BYTES)
                .err_into()
                .boxed());
        }
        let growing = stream::try_unfold(file, |mut file| async {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            while file.read_buf(&mut piece).await? == 0 {
                tokio::time::sleep(POLL).await;
            }
            anyhow::Ok(Some((piece.into(), file)))
        });
        Ok(growing.boxed())
    }

    async fn keep(&self) -> Result<()> {
        let replicas = self.state.borrow().replicas.clone();
        let kept = replicas.into_iter().filter_map(|replica| {
            let running =
                || self.identities.locked().get(&replica.name).cloned().map(Kept::Running);
            Some((replica.service, replica.exit_code.map(Kept::Exited).or_else(running)?))
        });
        let kept = serde_json::to_vec(&kept.collect::<BTreeMap<_, _>>())?;
        self.context.root.write(&self.file(KEPT_FILE), &kept)?;
        self.release.cancel();
        let watchers = std::mem::take(&mut *self.watchers.locked());
        watchers.join_all().await;
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        self.watchers.locked().abort_all();
        self.children.settled().await;
        Ok(())
    }
}

fn record(state: &watch::Sender<Services>, replica: Replica) {
    state.send_modify(|services| {
        services.replicas.retain(|other| other.name != replica.name);
        services.replicas.push(replica);
        services.replicas.sort_by(|a, b| a.name.cmp(&b.name));
    });
}

fn running(name: &str) -> Replica {
    let (service, name) = (name.to_owned(), name.to_owned());
    Replica { service, name, state: "running".into(), status: "Up".into(), ..Replica::default() }
}

/// `exit` is unknown for a process that is not our child.
fn ended(name: &str, exit: Option<Exit>) -> Replica {
    let exit_code = exit.map(Exit::shell_code);
    let fault = match exit {
        Some(Exit::Code(0)) => None,
        Some(Exit::Code(code)) => Some(format!("exited with code {code}")),
        Some(Exit::Signal(number)) => Some(format!("was ended by {}", signal_name(number))),
        None => Some("has stopped".to_owned()),
    };
    let status = exit_code.map_or("Exited".to_owned(), |code| format!("Exited ({code})"));
    Replica { state: "exited".into(), status, exit_code, fault, ..running(name) }
}
