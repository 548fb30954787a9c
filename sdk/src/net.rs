//! TCP connections. Needs [`Capability::Network`](crate::Capability::Network).

use std::time::Duration;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bindings::host::network;
use crate::{Error, Result, reader};

/// Connects to `host`, or to the entry's own `service` if that is its name.
pub fn connect(host: &str, port: u16) -> Result<Connection> {
    Ok(Connection { inner: network::connect(host, port)?, read_timeout_ms: None })
}

/// An open connection.
#[derive(Debug)]
pub struct Connection {
    inner: network::Connection,
    read_timeout_ms: Option<u32>,
}

impl Connection {
    /// Makes reads fail with [`io::ErrorKind::TimedOut`] after this much silence.
    pub fn set_read_timeout(&mut self, timeout: Option<Duration>) {
        self.read_timeout_ms = timeout.map(|time| time.as_millis().try_into().unwrap_or(u32::MAX));
    }

    /// Encrypts the connection from here on. With `verify`, the certificate must be trusted.
    pub fn start_tls(&mut self, verify: bool) -> Result<()> {
        Ok(self.inner.start_tls(verify)?)
    }

    /// Set when a relay, such as Docker's proxy, stands in between. A relay accepts even when
    /// nothing listens behind it, and then closes the connection within this time.
    pub fn relay_delay(&self) -> Option<Duration> {
        self.inner.relay_delay_ms().map(|ms| Duration::from_millis(ms.into()))
    }
}

impl io::Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        reader::fill(buffer, |limit| self.inner.read(limit, self.read_timeout_ms))
    }
}

impl io::Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).map_err(Error::from)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The options `host` or `service`, and `port`. Embed it with `#[serde(flatten)]`; the host grants
/// exactly this address.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Unchecked")]
#[schemars(!try_from, description = "")]
pub struct Endpoint {
    /// The host name or address to connect to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", default)]
    host: Option<String>,
    /// A service of the sandbox, in place of `host`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", default)]
    service: Option<String>,
    /// The port. With `service`, it is the service's own, not the published one.
    #[schemars(range(min = 1))]
    port: u16,
}

impl Endpoint {
    /// Connects to it.
    pub fn connect(&self) -> Result<Connection> {
        connect(self.name(), self.port)
    }

    /// The host or the service.
    pub fn name(&self) -> &str {
        self.host.as_deref().or(self.service.as_deref()).unwrap_or_default()
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name(), self.port)
    }
}

#[derive(Deserialize)]
struct Unchecked {
    host: Option<Value>,
    service: Option<Value>,
    port: Option<Value>,
}

impl TryFrom<Unchecked> for Endpoint {
    type Error = String;

    fn try_from(raw: Unchecked) -> Result<Self, String> {
        let name = |key: &str, value: Option<Value>| match value {
            None => Ok(None),
            Some(Value::String(text)) if !text.is_empty() => Ok(Some(text)),
            Some(_) => Err(format!("`{key}` must be a non-empty string")),
        };
        let (host, service) = (name("host", raw.host)?, name("service", raw.service)?);
        match (&host, &service) {
            (None, None) => return Err("`host` is required, or `service` in its place".into()),
            (Some(_), Some(_)) => return Err("`service` cannot be given along with `host`".into()),
            _ => {}
        }
        let port = raw.port.ok_or("`port` is required")?.as_u64();
        let port = port.and_then(|port| u16::try_from(port).ok()).filter(|port| *port != 0);
        Ok(Self { host, service, port: port.ok_or("`port` must be an integer from 1 to 65535")? })
    }
}
