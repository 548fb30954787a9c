//! A Compose project as a sandbox.
//!
//! Compose starts and stops it. Questions about it go to the engine ([`direct`]) or, when the user
//! has chosen the Compose command, to that command ([`delegated`]).

mod address;
mod board;
mod claim;
mod cli;
mod delegated;
mod direct;
mod fast_start;
mod fast_stop;
pub(crate) mod holder;
mod mark;
mod merged_log;
mod model;
mod name;
mod observer;
mod removal;
mod row;
mod spared;
mod teardown;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::board::Board;
use self::claim::{Claim, Holder};
use self::cli::Cli;
use self::delegated::Delegated;
use self::direct::Direct;
use self::name::Name;
use self::row::Row;
use self::teardown::Owed;
pub(crate) use self::teardown::Teardown;
use super::containers::Containers;
use super::docker::{Endpoint, Runners};
use super::{Context, LogRange, LogStream, Replica, Sandbox, Services};
use crate::plan::config::Compose;

/// How long Docker's proxy may take to drop a connection when nothing listens behind it.
const PROXY_DELAY: Duration = Duration::from_millis(150);

/// One way of working with a project whose name is settled.
#[async_trait]
trait Driver: Send + Sync {
    fn project(&self) -> &Project;

    /// Refuses a project that cannot be started, or that has containers already.
    async fn check(&self) -> Result<()>;

    async fn start(&self) -> Result<()>;

    /// Fills the board, and keeps it current until the project's `watching` is cancelled.
    async fn watch(&self) -> Result<()>;

    async fn refresh(&self) -> Result<()>;

    async fn logs(&self, replica: &Replica, range: LogRange) -> Result<LogStream>;

    /// The text of `ps.json`.
    async fn listing(&self) -> Result<String>;

    async fn stop(&self) -> Result<()>;
}

/// What both drivers work with.
#[derive(Debug, Clone)]
struct Project {
    name: String,
    config: Compose,
    context: Context,
    cli: Cli,
    board: Board,
    owed: Owed,
    watching: CancellationToken,
}

impl Project {
    fn removes_volumes(&self) -> bool {
        self.context.cleanup.volumes || self.context.job.is_some()
    }

    fn down(&self, grace: Option<Duration>) -> Vec<String> {
        cli::down(&self.context.cleanup, self.removes_volumes(), grace)
    }

    /// Containers that are there before `up` are somebody's work.
    fn require_vacant(&self, containers: &[&str]) -> Result<()> {
        ensure!(
            containers.is_empty(),
            "the Compose project {} already has containers that shakedown did not start for this run ({}); test against them with --no-create, choose another name with --project-name, or remove them with `{} down`",
            self.name,
            containers.join(", "),
            self.cli.as_typed()
        );
        Ok(())
    }
}

pub(crate) struct ComposeSandbox {
    config: Compose,
    context: Context,
    board: Board,
    runners: Arc<Runners>,
    driver: OnceLock<Box<dyn Driver>>,
    claim: Mutex<Option<Claim>>,
    watching: DropGuard,
}

impl ComposeSandbox {
    pub(crate) fn new(config: &Compose, context: Context) -> Self {
        let board = Board::default();
        let networks = board.clone();
        Self {
            config: config.clone(),
            runners: Arc::new(Runners::new(context.clone(), move || networks.networks())),
            // A set of its own, so that `stop` can wait for an `up` that was cancelled.
            context: Context { children: context.children.scope([]), ..context },
            board,
            driver: OnceLock::new(),
            claim: Mutex::new(None),
            watching: CancellationToken::new().drop_guard(),
        }
    }

    /// Runner containers on the project's networks.
    pub(crate) fn containers(&self) -> Arc<dyn Containers> {
        self.runners.clone()
    }

    fn driver(&self) -> Result<&dyn Driver> {
        Ok(&**self.driver.get().context("the Compose project has not been looked at yet")?)
    }

    fn project(&self, name: &str) -> Project {
        Project {
            name: name.to_owned(),
            config: self.config.clone(),
            context: self.context.clone(),
            cli: Cli::new(&self.config, self.context.root.path()).named(name),
            board: self.board.clone(),
            owed: Owed::new(self.context.journal.clone()),
            watching: self.watching.token().child_token(),
        }
    }

    /// The engine to ask, unless every question is for the Compose command.
    fn endpoint(&self) -> Result<Option<Endpoint>> {
        if self.config.executable.is_some() || self.config.prefix_args.is_some() {
            return Ok(None);
        }
        Ok(Some(Endpoint::find(&self.context.children)?).filter(|found| !found.needs_cli()))
    }
}

#[async_trait]
impl Sandbox for ComposeSandbox {
    async fn preflight(&self) -> Result<()> {
        let project = self.project(&Name::of(&self.config, &self.context).await?.text);
        let endpoint = self.endpoint()?;
        let holder = Holder::running(&self.context);
        let claim = Claim::take(endpoint.as_ref(), &project.name, holder, &self.context.events);
        let claim = claim.await?;
        let driver: Box<dyn Driver> = match endpoint {
            Some(endpoint) => Box::new(Direct::for_starting(project, endpoint).await?),
            None => Box::new(Delegated::new(project)),
        };
        self.driver.get_or_init(|| driver).check().await?;
        *self.claim.lock().await = Some(claim);
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        self.driver()?.start().await
    }

    async fn attach(&self) -> Result<()> {
        let name = Name::of(&self.config, &self.context).await?;
        let driver: Box<dyn Driver> = match self.endpoint()? {
            Some(endpoint) => {
                let (engine, name) = name.standing(&self.config, &self.context, endpoint).await?;
                Box::new(Direct::new(self.project(&name), engine))
            }
            None => Box::new(Delegated::new(self.project(&name.text))),
        };
        let driver = self.driver.get_or_init(|| driver);
        driver.watch().await?;
        let Project { name, cli, .. } = driver.project();
        ensure!(
            self.board.rows().iter().any(|row| row.state == "running"),
            "the Compose project {name} is not running; bring it up with `shakedown up` or `{} up -d`",
            cli.as_typed()
        );
        Ok(())
    }

    fn services(&self) -> watch::Receiver<Services> {
        self.board.services()
    }

    async fn refresh(&self) -> Result<()> {
        let Some(driver) = self.driver.get() else { return Ok(()) };
        driver.refresh().await
    }

    async fn address(&self, service: &str, port: u16) -> Result<SocketAddr> {
        // A container has no ports while it waits to be restarted.
        let is_back = |row: &Row| row.service != service || row.state != "restarting";
        self.board.wait_for(|rows| rows.iter().all(is_back).then_some(())).await;
        let bound = self.board.published(service, port)?;
        let remote = Endpoint::find(&self.context.children).ok().and_then(|found| found.remote());
        let reached = address::reach(bound, remote.map(|(machine, _)| machine)).await;
        reached.with_context(|| format!("cannot reach port {port} of service {service}"))
    }

    fn relay_delay(&self, address: SocketAddr) -> Option<Duration> {
        self.board.publishes(address.port()).then_some(PROXY_DELAY)
    }

    async fn logs(&self, replica: &Replica, range: LogRange) -> Result<LogStream> {
        self.driver()?.logs(replica, range).await
    }

    async fn evidence(&self) -> Result<Vec<(String, String)>> {
        // After a refusal, whatever runs under the project's name is somebody else's.
        let Some(driver) = self.driver.get().filter(|_| self.board.is_filled()) else {
            return Ok(Vec::new());
        };
        Ok(vec![("ps.json".to_owned(), driver.listing().await?)])
    }

    fn environment(&self) -> Vec<(String, String)> {
        let name = self.driver.get().map(|driver| driver.project().name.clone());
        name.map(|name| (name::VARIABLE.to_owned(), name)).into_iter().collect()
    }

    async fn stop(&self) -> Result<()> {
        let Some(mut claim) = self.claim.lock().await.take() else { return Ok(()) };
        claim.begin_cleanup();
        let driver = self.driver()?;
        driver.project().watching.cancel();
        self.context.children.settled().await;
        driver.stop().await
    }
}
