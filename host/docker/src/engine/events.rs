//! The engine's events about containers.

use std::collections::HashMap;

use anyhow::{Context, Result};
use bollard::models::EventMessage;
use bollard::query_parameters::EventsOptions;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, future};
use http_body_util::BodyExt;
use jiff::Timestamp;

use super::client::{Engine, api_time};

/// Something that happened to a container.
#[derive(Debug)]
pub struct ContainerEvent {
    pub id: String,
    /// Such as `start`, `die` or `health_status: healthy`.
    pub(crate) action: String,
    /// Its labels, its `name` and, once it has died, its `exitCode`.
    pub attributes: HashMap<String, String>,
}

impl Engine {
    /// The time by the engine's clock, which need not be ours.
    pub async fn time(&self) -> Result<Timestamp> {
        let time = self.info().await?.system_time;
        Ok(time.context("the engine does not give its time")?.parse()?)
    }

    /// The events from `since` on, as far back as the engine remembers. Podman also sends those that
    /// match only one of several filters with the same key.
    pub fn container_events(
        &self,
        filters: &[(&str, &str)],
        since: Timestamp,
    ) -> BoxStream<'static, Result<ContainerEvent>> {
        let (since, filters) = (Some(api_time(since)), Some(by_key(filters)));
        let options = EventsOptions { since, until: None, filters };
        let events = self.client().events(Some(options)).err_into();
        events.try_filter_map(|event| future::ready(Ok(ContainerEvent::of(event)))).boxed()
    }

    /// The same, up to this moment.
    pub async fn past_events(
        &self,
        filters: &[(&str, &str)],
        since: Timestamp,
    ) -> Result<Vec<ContainerEvent>> {
        // Given a time that has passed, Podman may stop before it has sent anything.
        let (end, value) = if self.is_podman() {
            ("stream", "false".to_owned())
        } else {
            ("until", api_time(self.time().await?))
        };
        let filters = serde_json::to_string(&by_key(filters))?;
        let query = [("since", &*api_time(since)), (end, &value), ("filters", &filters)];
        let body = self.get("/events", &query).await?.into_body().collect().await?.to_bytes();
        let events = serde_json::Deserializer::from_slice(&body).into_iter();
        events
            .filter_map(|event| event.map(ContainerEvent::of).transpose())
            .map(|it| Ok(it?))
            .collect()
    }

    /// A container's events since it last started, latest first.
    async fn latest_events(&self, id: &str) -> Result<Vec<ContainerEvent>> {
        let all = self.past_events(&[("container", id)], Timestamp::from_second(1)?).await?;
        let own = all.into_iter().rev().filter(|event| event.id == id);
        Ok(own.take_while(|event| event.action != "start").collect())
    }

    /// The exit code of a container that has been removed, if the engine remembers it.
    pub(crate) async fn last_exit_code(&self, id: &str) -> Result<Option<i32>> {
        Ok(self.latest_events(id).await?.iter().find_map(ContainerEvent::exit_code))
    }

    /// Whether a container that has exited did so without being told to stop. `None` if the engine
    /// no longer remembers.
    pub(crate) async fn exited_by_itself(&self, id: &str) -> Result<Option<bool>> {
        if self.is_podman() {
            return Ok(Some(!self.was_stopped_by_user(id).await?));
        }
        let events = self.latest_events(id).await?;
        let has = |action| events.iter().any(|event| event.action == action);
        let was_stopped = has("kill") || has("stop");
        Ok((was_stopped || has("die")).then_some(!was_stopped))
    }
}

impl ContainerEvent {
    fn of(event: EventMessage) -> Option<Self> {
        let (action, actor) = (event.action?, event.actor?);
        Some(Self { id: actor.id?, action, attributes: actor.attributes.unwrap_or_default() })
    }

    pub(crate) fn exit_code(&self) -> Option<i32> {
        self.attributes.get("exitCode")?.parse().ok()
    }
}

fn by_key(filters: &[(&str, &str)]) -> HashMap<String, Vec<String>> {
    let mut by_key = HashMap::<_, Vec<_>>::new();
    for &(key, value) in filters.iter().chain(&[("type", "container")]) {
        by_key.entry(key.to_owned()).or_default().push(value.to_owned());
    }
    by_key
}
