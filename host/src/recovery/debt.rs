//! What a run may have created, in enough detail for another process to remove it.

use serde::{Deserialize, Serialize};

use crate::sandbox::{compose, docker, kubernetes};
use crate::system::path::RelativePath;
use crate::system::process_table::Identity;

/// Something to remove. This is stored data: later releases must read every form of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Debt {
    /// The process group that this process leads.
    ProcessGroup(Identity),
    /// Runner containers.
    Containers(docker::Teardown),
    /// A Compose project.
    Compose(compose::Teardown),
    /// A Kubernetes namespace.
    Namespace(kubernetes::Teardown),
    /// `cleanup.paths`.
    Paths(Vec<RelativePath>),
}
