//! A Compose project as a sandbox.
//!
//! Compose starts and stops it. Questions about it go to the engine ([`direct`]) or, when the user
//! has chosen the Compose command, to that command ([`delegated`]).

mod adaptation;
mod cli;
mod cli_plugin;
mod delegated;
mod diagnosis;
mod direct;
mod down_command;
mod driver;
mod failure;
mod fast_start;
mod fast_stop;
pub mod files;
mod hook_output;
mod journal_entry;
mod labels;
mod late_ports;
mod merged;
mod merged_log;
mod model;
mod name;
mod name_lock;
mod observer;
mod one_off;
mod own_data;
mod port_owner;
mod preexisting;
mod project;
mod removal;
mod reuse;
mod row;
mod sandbox;
mod service;
mod table;
mod teardown;
mod version;

pub use self::adaptation::{ComposeNeeds, MovedPort};
pub use self::cli::installed_version;
pub use self::failure::cause_first;
pub use self::merged::MergedProject;
pub use self::one_off::OneOff;
pub use self::own_data::shared_directory;
pub use self::sandbox::ComposeSandbox;
pub use self::service::{Service, words};
pub use self::teardown::Teardown;
pub use self::version::ComposeVersion;
