//! The Docker engine, and the runner containers that run on it.

mod about;
mod build;
mod cli_config;
mod client;
mod container;
mod endpoint;
mod events;
mod file_ownership;
mod inputs;
mod inspection;
mod location;
mod logs;
mod model;
mod own_container;
mod removal;
mod results;
mod route_back;
mod runners;
mod transport;

pub use about::About;
pub use build::{build_image, build_runner_image, sources_digest};
pub(crate) use cli_config::CliConfig;
pub use endpoint::Endpoint;
pub use events::ContainerEvent;
pub(crate) use file_ownership::take_ownership;
pub use inputs::files_digest;
pub(crate) use inputs::{entry_digest, visit_context};
pub use location::Location;
pub(crate) use logs::ENTRY_BYTES;
pub use model::{Inspection, Summary};
pub use removal::Teardown;
pub(crate) use removal::{ACTIVE_ENDPOINTS, IN_FLIGHT, all_of};
pub use results::unpack_results;
pub use runners::{Runners, standalone_containers};

pub use self::client::Engine;
pub(crate) use self::client::has_labels;
