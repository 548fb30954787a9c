//! The containers of the Docker engine, and those that it creates while we watch.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use bollard::models::{ContainerSummary, EventMessage};
use bollard::query_parameters::{EventsOptions, ListContainersOptions};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Instances;
use crate::system::children::Children;

#[derive(Debug)]
pub(super) struct Docker {
    client: bollard::Docker,
    since: String,
    /// The engine keeps only its last few hundred events, so they are followed as they come.
    followed: tokio::task::JoinHandle<Instances>,
    following: DropGuard,
}

impl Docker {
    /// Starts to watch, and gives the containers that exist.
    pub(super) async fn watch(_cwd: &Path, _children: &Children) -> Result<(Self, Instances)> {
        let client = bollard::Docker::connect_with_defaults()?;
        let (since, containers) = tokio::try_join!(engine_time(&client), list(&client))?;
        let stop = CancellationToken::new();
        let live = creations(&client, &since, None).take_until(stop.clone().cancelled_owned());
        // Should the stream break, the replay at the end and the listing still hold.
        let followed = tokio::spawn(live.scan((), |(), it| std::future::ready(it.ok())).collect());
        Ok((Self { client, since, followed, following: stop.drop_guard() }, containers))
    }

    /// The containers that exist, and those that have been created.
    pub(super) async fn finish(self) -> Result<(Instances, Instances)> {
        let Self { client, since, followed, following } = self;
        let (until, containers) = tokio::try_join!(engine_time(&client), list(&client))?;
        // A replay has an end, so unlike the live stream it is known to be complete.
        let mut created: Instances = creations(&client, &since, Some(until)).try_collect().await?;
        drop(following);
        created.extend(followed.await?);
        Ok((containers, created))
    }
}

/// The time by the engine's clock, which need not be ours, as its event filters take it.
async fn engine_time(client: &bollard::Docker) -> Result<String> {
    let time = client.info().await?.system_time.context("the engine does not give its time")?;
    let time: jiff::Timestamp = time.parse()?;
    Ok(format!("{}.{:09}", time.as_second(), time.subsec_nanosecond()))
}

async fn list(client: &bollard::Docker) -> Result<Instances> {
    let options = ListContainersOptions { all: true, ..Default::default() };
    let entry = |ContainerSummary { id, names, .. }| Some(instance(id?, names?.first()?));
    Ok(client.list_containers(Some(options)).await?.into_iter().filter_map(entry).collect())
}

fn creations(
    client: &bollard::Docker,
    since: &str,
    until: Option<String>,
) -> impl Stream<Item = Result<(String, String), bollard::errors::Error>> + use<> {
    let filters = [("type", "container"), ("event", "create")];
    let filters = HashMap::from(filters.map(|(key, value)| (key.into(), vec![value.into()])));
    let options = EventsOptions { since: Some(since.to_owned()), until, filters: Some(filters) };
    let entry = |event: EventMessage| {
        let actor = event.actor?;
        Some(instance(actor.id?, actor.attributes?.get("name")?))
    };
    client.events(Some(options)).try_filter_map(move |event| std::future::ready(Ok(entry(event))))
}

fn instance(id: String, name: &str) -> (String, String) {
    (id, format!("container {}", name.trim_start_matches('/')))
}
