//! What several built-in probes have in common. It uses only the public SDK.

mod pattern;
mod server;
mod service;
mod session;
mod stranger;
mod trust;
mod url;

pub use pattern::{Pattern, excerpt, without_colours};
pub use server::{Protocol, Scheme, Server};
pub use service::{Service, summary};
pub use session::Session;
pub use trust::Trust;
pub use url::Url;
