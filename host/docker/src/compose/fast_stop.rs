//! The other end of `compose.fastStart`: stopping containers in Compose's order, without waiting for
//! Compose to load, or for one removal before the next.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::future::{join, join_all};
use tokio::sync::SetOnce;

use super::cli::whole_seconds;
use super::labels;
use super::model::Model;
use super::project::Project;
use super::removal::Removal;
use crate::engine::{Engine, Summary};

#[derive(Default)]
struct Service {
    containers: Vec<Summary>,
    stopped: SetOnce<()>,
}

/// Stops each service once all that depend on it have stopped, and gives `removal` a head start.
/// What cannot be removed yet is left for `removal` to try again, and to report.
pub(super) async fn stop_in_order(
    project: &Project,
    engine: &Engine,
    model: &Model,
    removal: &Removal,
) -> Result<()> {
    // A service that has no container still stands between its dependents and its dependencies.
    let mut services: BTreeMap<_, _> =
        model.services.keys().map(|name| (name.clone(), Service::default())).collect();
    for container in labels::containers(engine, &project.name).await? {
        let name = container.labels.get(labels::SERVICE).cloned().unwrap_or_default();
        services.entry(name).or_default().containers.push(container);
    }
    let grace = project.context.cleanup.grace().map(whole_seconds);
    let stop = async |name: &str, service: &Service| {
        for dependent in model.dependents_of(name) {
            services[dependent].stopped.wait().await;
        }
        engine.stop_containers(&service.containers, grace).await;
        let _ = service.stopped.set(());
        let _ = engine.remove_containers(&service.containers).await;
    };
    let networks = async {
        for service in services.values() {
            service.stopped.wait().await;
        }
        let _ = removal.remove_networks(engine).await;
    };
    let stops: Vec<_> = services.iter().map(|(name, service)| stop(name, service)).collect();
    join(join_all(stops), networks).await;
    Ok(())
}
