//! The parts of a URL. The host parses it in full; the `url` crate's Unicode tables would triple
//! the size of each probe.

use percent_encoding::percent_decode_str;

/// A URL with a host.
#[derive(Debug, PartialEq, Eq)]
pub struct Url {
    /// In lower case.
    pub scheme: String,
    /// The user name, unless it is empty.
    pub user: Option<String>,
    /// The password, unless it is empty.
    pub password: Option<String>,
    /// The host, without the brackets of an IPv6 address.
    pub host: String,
    /// The port, if one is written.
    pub port: Option<u16>,
    /// The path without its first slash, unless that leaves nothing.
    pub path: Option<String>,
    /// The query, still encoded.
    pub query: String,
}

impl Url {
    /// Splits a URL that has one of `schemes`. The error is worded to follow a key, and quotes
    /// nothing, as a URL may hold a password.
    pub fn parse(text: &str, schemes: &[&str]) -> Result<Self, String> {
        let (scheme, rest) = split(text.trim(), "://");
        let scheme = scheme.to_ascii_lowercase();
        if !schemes.contains(&scheme.as_str()) {
            return Err(format!("must start with {}://", schemes.join(":// or ")));
        }
        let (rest, query) = split(split(rest, "#").0, "?");
        let (authority, path) = split(rest, "/");
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = split(credentials, ":");
        if address.contains(',') {
            return Err("must name one host; give each host a probe of its own".into());
        }
        let (host, port) = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
            None => split(address, ":"),
        };
        if host.is_empty() || host.contains([' ', '[', ']']) {
            return Err("must have a host".into());
        }
        let port = match port.parse() {
            Ok(port @ 1..) => Some(port),
            _ if port.is_empty() => None,
            _ => return Err("must have a port from 1 to 65535, or none".into()),
        };
        let (user, password, path) = (decode(user), decode(password), decode(path));
        Ok(Self { scheme, user, password, host: host.into(), port, path, query: query.into() })
    }
}

fn split<'a>(text: &'a str, separator: &str) -> (&'a str, &'a str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn decode(part: &str) -> Option<String> {
    (!part.is_empty()).then(|| percent_decode_str(part).decode_utf8_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_found_and_decoded() {
        let expected = Url {
            scheme: "redis".into(),
            user: Some("me".into()),
            password: Some("p@ss:w/rd".into()),
            host: "::1".into(),
            port: Some(7000),
            path: Some("2".into()),
            query: "a=b/c".into(),
        };
        assert_eq!(
            Url::parse("REDIS://me:p@ss:w%2Frd@[::1]:7000/2?a=b/c#d", &["redis"]),
            Ok(expected)
        );
    }

    #[test]
    fn refusals_give_the_rule() {
        for (url, rule) in [
            ("localhost:80", "must start with http:// or https://"),
            ("http://", "must have a host"),
            ("http://user:secret@/path", "must have a host"),
            ("http://[::1/", "must have a host"),
            ("http://a:70000", "must have a port from 1 to 65535, or none"),
            ("http://a:1,b:2", "must name one host; give each host a probe of its own"),
        ] {
            assert_eq!(Url::parse(url, &["http", "https"]).unwrap_err(), rule, "{url}");
        }
    }
}
