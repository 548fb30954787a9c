//! Keeping the board current from the engine's events.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::models::EventMessage;
use bollard::query_parameters::EventsOptions;
use futures_util::{StreamExt, TryStreamExt, future};
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::board::Board;
use super::mark;
use super::row::Row;
use crate::sandbox::docker::{Engine, all_of, label_filter};

/// Events are replayed from this many seconds back, which covers the time that subscribing takes.
const REPLAY_SECONDS: i64 = 2;
const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(100);
const ACTIONS: [&str; 9] =
    ["create", "start", "die", "destroy", "remove", "rename", "pause", "unpause", "health_status"];

#[derive(Debug)]
pub(super) struct Observer {
    engine: Engine,
    project: String,
    board: Board,
    looks: AtomicU64,
    /// The number of the latest look at each container that is on the board. Looks overlap, since
    /// the engine holds back its answer about a container that is starting.
    applied: Mutex<HashMap<String, u64>>,
}

impl Observer {
    pub(super) fn new(engine: Engine, project: &str, board: Board) -> Self {
        let (looks, applied) = Default::default();
        Self { engine, project: project.to_owned(), board, looks, applied }
    }

    /// Follows events until the engine goes away, and then says so on the board.
    pub(super) async fn follow(&self) {
        let gone = loop {
            // A stream may also be cut by a proxy, so only a question that fails is the end.
            let _ = self.follow_one_stream().await;
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
            if let Err(error) = self.refresh().await {
                break error;
            }
        };
        self.board.lose(&gone.context("the Docker engine has gone away"));
    }

    async fn follow_one_stream(&self) -> Result<()> {
        let mut filters = label_filter(&[&mark::of_project(&self.project), &services_only()]);
        filters.insert("type".to_owned(), vec!["container".to_owned()]);
        let since = Some((Timestamp::now().as_second() - REPLAY_SECONDS).to_string());
        let options = EventsOptions { since, until: None, filters: Some(filters) };
        let events = self.engine.client().events(Some(options)).err_into().boxed();
        let changes = events.try_filter_map(|event| future::ready(Ok(change(event))));
        changes.try_for_each_concurrent(None, |(id, code)| self.look_at(id, code)).await
    }

    /// Looks again at each container that a listing shows to have come, gone or changed.
    pub(super) async fn refresh(&self) -> Result<()> {
        let labels = [mark::of_project(&self.project), services_only()];
        let listed = self.engine.containers(&[&labels[0], &labels[1]]).await?;
        let listed: HashSet<_> =
            listed.into_iter().map(|it| (it.id, it.state.to_lowercase())).collect();
        let known: HashSet<_> = self.board.rows().into_iter().map(|it| (it.id, it.state)).collect();
        let changed: HashSet<_> =
            listed.symmetric_difference(&known).map(|(id, _)| id.clone()).collect();
        all_of(changed.into_iter().map(|id| self.look_at(id, None))).await?;
        self.board.update(|_| ());
        Ok(())
    }

    /// `exit_code` is that of the event which led here, if it told of the container's end.
    async fn look_at(&self, id: String, exit_code: Option<i32>) -> Result<()> {
        let look = self.looks.fetch_add(1, Ordering::Relaxed);
        let earlier = self.board.rows().into_iter().find(|row| row.id == id);
        let seen =
            self.engine.inspect(&id).await.context("cannot follow the services")?.map(Row::from);
        let mut applied = self.applied.lock().await;
        let latest = applied.entry(id.clone()).or_default();
        if look < *latest && (seen.is_some() || exit_code.is_none()) {
            return Ok(());
        }
        *latest = look.max(*latest);
        self.board.update(|rows| {
            let known = rows.extract_if(.., |row| row.id == id).last().or(earlier);
            if let Some(seen) = seen {
                rows.retain(|row| row.name != seen.name);
                rows.push(seen);
            } else {
                // A failed container stays on the board once removed, or nobody would hear of it.
                let last = known.map(|row| match exit_code {
                    Some(code) => row.ended_with(code),
                    None => row,
                });
                rows.extend(last.filter(|row| row.fault().is_some()));
            }
        });
        Ok(())
    }
}

fn services_only() -> String {
    format!("{}=False", mark::ONE_OFF)
}

/// The container whose state an event may have changed, and its exit code if it has died.
fn change(event: EventMessage) -> Option<(String, Option<i32>)> {
    let (action, actor) = (event.action?, event.actor?);
    let code = actor.attributes.and_then(|all| all.get("exitCode")?.parse().ok());
    ACTIONS.iter().any(|known| action.starts_with(known)).then_some((actor.id?, code))
}
