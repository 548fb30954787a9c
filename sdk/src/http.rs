//! HTTP requests. Needs [`Capability::Network`](crate::Capability::Network).

use crate::bindings::host::http;
use crate::{Reader, Result};

/// A request, built step by step. Redirects are never followed.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request(http::Request);

impl Request {
    /// A request with no header and no body.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self(http::Request {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            verify_certificate: true,
        })
    }

    /// A `GET` request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.0.body = body.into();
        self
    }

    /// Sets whether the server's certificate must be trusted, as it must by default.
    pub fn verify_certificate(mut self, verify: bool) -> Self {
        self.0.verify_certificate = verify;
        self
    }

    /// Sends it and waits for the response's headers.
    pub fn send(&self) -> Result<Response> {
        let http::Response { status, headers, body } = http::send(&self.0)?;
        Ok(Response { status, headers, body: Reader(body) })
    }
}

/// A response whose body has not been read yet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Header names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Reader,
}

impl Response {
    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}
