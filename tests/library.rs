//! The library, with every dependency replaced: the lifecycle under any mix of faults.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use shakedown::{
    Command, Connection, Dependencies, Exit, LogRange, LogStream, Network, Outcome, Phase, Pipe,
    Plan, Plugins, Process, Processes, Replica, RunOptions, RunResult, Sandbox, Services, Signal,
};
use tokio::sync::{mpsc, watch};

use crate::support::Project;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Behaviour {
    Works,
    Fails,
    Hangs,
    /// A signal arrives, and the step then takes a second.
    Signalled,
    /// The service dies, and the step then takes a second.
    ServiceDies,
}

/// The steps that a script decides, in order.
const STEPS: [Phase; 6] = [
    Phase::Preflight,
    Phase::Start,
    Phase::Readiness,
    Phase::Test,
    Phase::Evidence,
    Phase::Cleanup,
];

/// A sandbox, a network and a test command that behave as scripted, and note what was called.
struct World {
    script: Vec<Behaviour>,
    calls: Mutex<Vec<Phase>>,
    services: watch::Sender<Services>,
    signals: mpsc::UnboundedSender<Signal>,
}

impl World {
    async fn step(&self, phase: Phase) -> Result<()> {
        self.calls.lock().unwrap().push(phase);
        match self.script[STEPS.iter().position(|step| *step == phase).unwrap()] {
            Behaviour::Works => return Ok(()),
            Behaviour::ServiceDies if phase == Phase::Preflight => return Ok(()),
            Behaviour::Fails => bail!("{phase} broke"),
            Behaviour::Hangs => std::future::pending().await,
            Behaviour::Signalled => self.signals.send(Signal::Terminate)?,
            Behaviour::ServiceDies => self.services.send_modify(|services| {
                services.replicas[0].fault = Some("exited with code 1".to_owned());
            }),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    }

    fn count(&self, phase: Phase) -> usize {
        self.calls.lock().unwrap().iter().filter(|call| **call == phase).count()
    }
}

#[async_trait]
impl Sandbox for World {
    async fn preflight(&self) -> Result<()> {
        self.step(Phase::Preflight).await
    }

    async fn start(&self) -> Result<()> {
        self.step(Phase::Start).await
    }

    fn services(&self) -> watch::Receiver<Services> {
        self.services.subscribe()
    }

    async fn address(&self, service: &str, _: u16) -> Result<SocketAddr> {
        bail!("{service} publishes nothing")
    }

    async fn logs(&self, _: &Replica, _: LogRange) -> Result<LogStream> {
        self.step(Phase::Evidence).await?;
        Ok(stream::iter([Ok("a line\n".into())]).boxed())
    }

    async fn stop(&self) -> Result<()> {
        self.step(Phase::Cleanup).await
    }
}

#[async_trait]
impl Network for World {
    async fn connect(&self, _: &str, port: u16) -> io::Result<(Box<dyn Connection>, SocketAddr)> {
        self.step(Phase::Readiness).await.map_err(io::Error::other)?;
        Ok((Box::new(tokio::io::empty()), ([127, 0, 0, 1], port).into()))
    }
}

struct TestCommand {
    world: Arc<World>,
    exit: Option<Exit>,
}

impl Processes for TestCommand {
    fn spawn(&self, _: &Command) -> io::Result<Box<dyn Process>> {
        Ok(Box::new(Self { world: Arc::clone(&self.world), exit: None }))
    }
}

#[async_trait]
impl Process for TestCommand {
    fn id(&self) -> Option<u32> {
        None
    }

    fn take_output(&mut self) -> Option<(Pipe, Pipe)> {
        None
    }

    async fn wait(&mut self) -> io::Result<Exit> {
        if let Some(exit) = self.exit {
            return Ok(exit);
        }
        let code = if self.world.step(Phase::Test).await.is_ok() { 0 } else { 3 };
        Ok(*self.exit.insert(Exit::Code(code)))
    }

    /// It claims success when it is stopped, which must not count.
    fn terminate(&mut self) {
        self.exit.get_or_insert(Exit::Code(0));
    }

    fn kill(&mut self) {}

    fn group_is_alive(&mut self) -> bool {
        self.exit.is_none()
    }
}

async fn plan(project: &Project) -> Plan {
    static PLUGINS: OnceLock<Plugins> = OnceLock::new();
    let config = json!({
        "readiness": [{ "type": "tcp", "host": "db", "port": 1, "intervalMs": 20_000 }],
        "test": { "executable": "suite" },
        "evidence": { "capture": "always" },
    });
    if PLUGINS.get().is_none() {
        let plugins = Plugins::load(&project.root, &config).await.unwrap();
        PLUGINS.get_or_init(|| plugins);
    }
    shakedown::resolve_plan(&config, &project.root, PLUGINS.get().unwrap()).await.unwrap()
}

/// Runs a script on a paused clock, so that every time limit passes at once.
fn play(script: Vec<Behaviour>) -> (RunResult, Arc<World>, Project) {
    let project = Project::empty();
    let mut replica = Replica::default();
    (replica.service, replica.name) = ("db".to_owned(), "db-1".to_owned());
    let mut services = Services::default();
    services.replicas.push(replica);
    let (signals, mut arrivals) = mpsc::unbounded_channel();
    let world = Arc::new(World {
        script,
        calls: Mutex::default(),
        services: watch::Sender::new(services),
        signals,
    });

    let mut dependencies = Dependencies::default();
    dependencies.sandbox = Some(world.clone());
    dependencies.network = world.clone();
    dependencies.processes = Arc::new(TestCommand { world: world.clone(), exit: None });
    dependencies.signals =
        Some(stream::poll_fn(move |context| arrivals.poll_recv(context)).boxed());

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let result = runtime.block_on(async {
        let plan = plan(&project).await;
        tokio::time::pause();
        shakedown::run(&plan, RunOptions::default(), dependencies).await.unwrap()
    });
    (result, world, project)
}

/// Where a script must first fail a run, and with which exit code.
fn first_failure(script: &[Behaviour]) -> Option<(Phase, u8)> {
    STEPS.into_iter().zip(script).find_map(|(phase, behaviour)| {
        let watched = (Phase::Start..=Phase::Test).contains(&phase);
        let code = match behaviour {
            Behaviour::Works => return None,
            Behaviour::ServiceDies if !watched => return None,
            Behaviour::Signalled => 143,
            Behaviour::Fails if phase == Phase::Test => 3,
            Behaviour::Hangs if phase == Phase::Test => 124,
            _ => 1,
        };
        Some((phase, code))
    })
}

fn behaviour() -> impl Strategy<Value = Behaviour> {
    let faults = [Behaviour::Fails, Behaviour::Hangs, Behaviour::Signalled, Behaviour::ServiceDies];
    prop_oneof![5 => Just(Behaviour::Works), 3 => prop::sample::select(faults.to_vec())]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
    #[test]
    fn whatever_goes_wrong_the_first_error_decides_and_cleanup_happens_once(
        script in prop::collection::vec(behaviour(), STEPS.len()),
    ) {
        let (result, world, project) = play(script.clone());
        let (phase, code) = first_failure(&script).unwrap_or((Phase::Cleanup, 0));
        prop_assert_eq!((result.phase, result.exit_code), (phase, code), "{:?}", result.errors);
        prop_assert_eq!(world.count(Phase::Cleanup), world.count(Phase::Start));
        prop_assert!(world.count(Phase::Start) <= 1);
        prop_assert_eq!(world.count(Phase::Test), usize::from(phase >= Phase::Test));
        prop_assert_eq!(result.outcome == Outcome::Success, code == 0);
        prop_assert!(code != 0 || result.counts().passed == 1);
        prop_assert_eq!(&project.result()["exitCode"], code);
    }
}

#[test]
fn there_is_one_slot_for_a_secondary_error() {
    use Behaviour::{Fails, Works};
    let (result, ..) = play(vec![Works, Works, Works, Fails, Fails, Fails]);
    assert_eq!(result.errors.primary.unwrap(), "test command failed with exitCode 3 signal null");
    assert_eq!(result.errors.secondary.unwrap(), "cannot read the log of db: evidence broke");
}
