//! Placeholders: `{{NAME}}` for one of `ports`, and `{{service:port}}` for a service's address.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::SocketAddr;

use serde_json::Value;

use super::config::Options;
use super::values::PortName;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Placeholder {
    Address { service: String, port: u16 },
    Port(String),
}

impl Placeholder {
    /// Reads what stands between the braces. Whether a port of that name exists is not checked.
    fn parse(inner: &str) -> Option<Self> {
        let Some((service, port)) = inner.split_once(':') else {
            return Some(Self::Port(inner.to_owned()));
        };
        let is_name =
            |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
        let port = port.parse().ok().filter(|_| port.starts_with(|it| matches!(it, '1'..='9')))?;
        (!service.is_empty() && is_name(service))
            .then(|| Self::Address { service: service.into(), port })
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Port(name) => write!(f, "{{{{{name}}}}}"),
            Self::Address { service, port } => write!(f, "{{{{{service}:{port}}}}}"),
        }
    }
}

/// Replaces each placeholder for which `lookup` has a value. Other braces stay text.
fn replace(text: &str, mut lookup: impl FnMut(Placeholder) -> Option<String>) -> String {
    let mut result = String::with_capacity(text.len());
    for piece in text.split_inclusive("}}") {
        let parts = piece.strip_suffix("}}").and_then(|open| open.rsplit_once("{{"));
        match parts.and_then(|(before, inner)| Some((before, lookup(Placeholder::parse(inner)?)?)))
        {
            Some((before, value)) => result.extend([before, &value]),
            None => result.push_str(piece),
        }
    }
    result
}

/// What may be placeholders in the strings of a value.
pub(crate) fn placeholders(value: &Value) -> BTreeSet<Placeholder> {
    let mut found = BTreeSet::new();
    each_string(&mut value.clone(), &mut |text| {
        replace(text, |placeholder| {
            found.insert(placeholder);
            None
        });
    });
    found
}

fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, visit)),
        Value::Object(entries) => entries.values_mut().for_each(|item| each_string(item, visit)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The values of placeholders.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Bindings(BTreeMap<Placeholder, String>);

impl Bindings {
    pub(crate) fn of_ports(ports: &BTreeMap<String, u16>) -> Self {
        let bind =
            |(name, port): (&String, &u16)| (Placeholder::Port(name.clone()), port.to_string());
        Self(ports.iter().map(bind).collect())
    }

    pub(crate) fn bind(&mut self, placeholder: Placeholder, address: SocketAddr) {
        self.0.insert(placeholder, address.to_string());
    }

    pub(crate) fn text(&self, text: &str) -> String {
        replace(text, |placeholder| self.0.get(&placeholder).cloned())
    }

    pub(crate) fn value(&self, mut value: Value) -> Value {
        each_string(&mut value, &mut |text| *text = self.text(text));
        value
    }

    /// Like [`Self::value`], and a `port` that was a placeholder becomes a number.
    pub(crate) fn options(&self, options: &Options) -> Options {
        let expand = |(name, written): (&String, &Value)| {
            let value = self.value(written.clone());
            let number = value.as_str().and_then(|text| text.parse::<u16>().ok());
            let number = number.filter(|_| name == "port" && value != *written);
            (name.clone(), number.map_or(value, Value::from))
        };
        options.iter().map(expand).collect()
    }
}

/// Values of the right shape for validation, before the real ones exist. They occur nowhere else in
/// the config, so what a plugin makes of them can be turned back into placeholders.
#[derive(Debug, Clone, Default)]
pub(crate) struct StandIns(Bindings);

impl StandIns {
    pub(crate) fn new(document: &Value, ports: &[PortName]) -> Self {
        let written = document.to_string();
        let mut unused =
            (50_001..=u16::MAX).filter(|number| !written.contains(&number.to_string()));
        let addresses = placeholders(document).into_iter();
        let addresses = addresses.filter(|it| matches!(it, Placeholder::Address { .. }));
        let ports = ports.iter().map(|name| Placeholder::Port(name.to_string()));
        let bind = |placeholder| match (&placeholder, unused.next()?) {
            (Placeholder::Port(_), number) => Some((placeholder, number.to_string())),
            (Placeholder::Address { .. }, number) => {
                Some((placeholder, format!("127.0.0.1:{number}")))
            }
        };
        Self(Bindings(addresses.chain(ports).filter_map(bind).collect()))
    }

    pub(crate) fn apply(&self, options: &Options) -> Options {
        self.0.options(options)
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.0.text(text)
    }

    pub(crate) fn restore(&self, text: &str) -> String {
        let used = self.0.0.iter().filter(|(_, value)| text.contains(*value));
        used.fold(text.to_owned(), |text, (name, value)| text.replace(value, &name.to_string()))
    }

    pub(crate) fn restore_json(&self, options: &mut Value) {
        each_string(options, &mut |text| *text = self.restore(text));
        if let Some(port) = options.get_mut("port").filter(|port| port.is_number()) {
            let restored = self.restore(&port.to_string());
            if restored.starts_with("{{") {
                *port = restored.into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_known_placeholders_are_replaced() {
        let mut bindings = Bindings::of_ports(&[("API".to_owned(), 81)].into());
        let address = Placeholder::Address { service: "db".to_owned(), port: 5432 };
        bindings.bind(address, "[::1]:7".parse().unwrap());
        assert_eq!(
            bindings.text("{{{API}}} {{db:5432}} {{.State}} {{ API }} {{OTHER}} {{API"),
            "{81} [::1]:7 {{.State}} {{ API }} {{OTHER}} {{API"
        );
    }

    #[test]
    fn stand_ins_turn_back_into_placeholders() {
        let written = json!({ "port": "{{API}}", "url": "http://{{web:80}}/50001" });
        let stand_ins = StandIns::new(&written, &["API".to_owned().try_into().unwrap()]);
        let mut trial = Value::from(stand_ins.apply(written.as_object().unwrap()));
        assert_eq!(trial, json!({ "port": 50003, "url": "http://127.0.0.1:50002/50001" }));
        stand_ins.restore_json(&mut trial);
        assert_eq!(trial, written);
    }
}
