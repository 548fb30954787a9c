//! Which values of a config are secret.

use globset::GlobSet;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::{Position, Url};

use super::template::StandIns;
use crate::evidence::redact::{MASK, Secrets};

/// Adds the secrets of one entry: its `env` values, what its `url` carries, and the options that
/// match `marked`.
pub(crate) fn gather(entry: &Value, marked: &GlobSet, stand_ins: &StandIns, secrets: &mut Secrets) {
    visit(&mut entry.clone(), "", &mut |path, value| {
        let (name, trial) = (path.rsplit('/').next().unwrap_or(path), stand_ins.text(value));
        let in_env = path.starts_with("env/");
        if marked.is_match(path) {
            secrets.add("secret", value);
            // A server that echoes `Bearer <token>` tends to drop the scheme.
            value.split_once(' ').inspect(|(_, token)| secrets.add("", token));
        } else if in_env && trial == *value {
            secrets.add(name, value);
        } else if in_env && Secrets::is_marked(name) {
            // The value will differ at run time, but not the text around its placeholders.
            let literal = value.split("}}").filter_map(|piece| piece.split("{{").next());
            literal.for_each(|piece| secrets.add("", piece));
        }
        let Ok(url) = Url::parse(&trial) else { return };
        let mut add = |name: &str, encoded: &str| {
            secrets.add(name, encoded);
            secrets.add(name, &percent_decode_str(encoded).decode_utf8_lossy());
        };
        add("password", url.password().unwrap_or_default());
        if path == "url" {
            add("user", url.username());
            let pairs = url.query().unwrap_or_default().split('&');
            pairs
                .filter_map(|pair| pair.split_once('='))
                .for_each(|(name, value)| add(name, value));
        }
    });
}

/// Replaces those same values whole, however short they are. Empty ones stay empty.
pub(super) fn blank(entry: &mut Value, marked: &GlobSet, stand_ins: &StandIns) {
    visit(entry, "", &mut |path, value| {
        if !value.is_empty() && (path.starts_with("env/") || marked.is_match(path)) {
            MASK.clone_into(value);
        } else if path == "url" {
            *value = blanked_url(value, stand_ins);
        }
    });
}

/// A URL as it was written, but for its credentials and query values.
pub(crate) fn blanked_url(written: &str, stand_ins: &StandIns) -> String {
    let blanked = Url::parse(&stand_ins.text(written)).ok().as_ref().and_then(blank_url);
    blanked.map_or_else(|| written.to_owned(), |blanked| stand_ins.restore(&blanked))
}

/// `None` for a URL that carries nothing.
fn blank_url(url: &Url) -> Option<String> {
    let credentials = match (url.username(), url.password()) {
        ("", None) if url.query().is_none() => return None,
        ("", None) => String::new(),
        (_, None) => format!("{MASK}@"),
        (_, Some(_)) => format!("{MASK}:{MASK}@"),
    };
    let blank_pair = |pair: &str| match pair.split_once('=') {
        Some((name, value)) if !value.is_empty() => format!("{name}={MASK}"),
        _ => pair.to_owned(),
    };
    let query = url.query().map(|query| query.split('&').map(blank_pair).collect::<Vec<_>>());
    let query = query.map(|pairs| format!("?{}", pairs.join("&"))).unwrap_or_default();
    let (scheme, middle) = (url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
    Some(format!("{scheme}://{credentials}{middle}{query}{}", &url[Position::AfterQuery..]))
}

/// Visits each string, with its keys joined by `/`. Items of an array share the array's path.
fn visit(value: &mut Value, path: &str, each: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => each(path, text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, path, each)),
        Value::Object(entries) => {
            for (name, item) in entries {
                visit(item, format!("{path}/{name}").trim_start_matches('/'), each);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
