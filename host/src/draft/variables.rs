//! Compose's `${VARIABLE}` syntax.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

/// Deeper `${` are taken as text.
const DEEPEST: usize = 32;

/// The variables that Compose would see.
#[derive(Debug, Default)]
pub(super) struct Variables(HashMap<String, String>);

/// A text with its variables replaced.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Expanded {
    pub(super) text: String,
    /// The variables that had neither a value nor a default.
    pub(super) unset: Vec<String>,
}

impl Variables {
    /// The `environment`, laid over the text of a `.env` file.
    pub(super) fn new(environment: &HashMap<String, String>, env_file: &str) -> Self {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^\s*(?:export\s+)?(\w+)\s*=\s*(?:"(.*?)"|'(.*?)'|(.*?))\s*(?:\s#.*)?$"#)
                .expect("the pattern is valid")
        });
        let mut variables = Self(environment.clone());
        for assignment in env_file.lines().filter_map(|line| ASSIGNMENT.captures(line)) {
            let (_, [name, value]) = assignment.extract();
            if !environment.contains_key(name) {
                variables.0.insert(name.to_owned(), variables.expand(value).text);
            }
        }
        variables
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `None` for one that is unset or empty.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn expand(&self, text: &str) -> Expanded {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\$|\$\{|\$[a-zA-Z_]\w*|[^$}]+|.").expect("the pattern is valid")
        });
        let (mut current, mut enclosing) = (Expanded::default(), Vec::new());
        for token in TOKEN.find_iter(text).map(|token| token.as_str()) {
            match token {
                "$$" | "$" => current.text.push('$'),
                "${" if enclosing.len() < DEEPEST => enclosing.push(std::mem::take(&mut current)),
                "}" if let Some(outer) = enclosing.pop() => {
                    let braced = std::mem::replace(&mut current, outer);
                    self.substitute(braced, &mut current);
                }
                _ => match token.strip_prefix('$').filter(|name| *name != "{") {
                    Some(name) => {
                        let bare = Expanded { text: name.to_owned(), unset: Vec::new() };
                        self.substitute(bare, &mut current);
                    }
                    None => current.text.push_str(token),
                },
            }
        }
        current
    }

    /// Appends the value of `NAME`, `NAME:-default`, `NAME:+instead` or `NAME:?complaint`. With the
    /// colon, an empty variable counts as unset.
    fn substitute(&self, expression: Expanded, output: &mut Expanded) {
        let text = &expression.text;
        let (name, rest) = text.split_at(text.find([':', '-', '+', '?']).unwrap_or(text.len()));
        let value = self.0.get(name).filter(|value| !(value.is_empty() && rest.starts_with(':')));
        match (value, rest.trim_start_matches(':').split_at_checked(1)) {
            (None, Some(("-", word))) | (Some(_), Some(("+", word))) => {
                output.text.push_str(word);
                output.unset.extend(expression.unset);
            }
            (None, Some(("+", _))) => {}
            (Some(value), _) => output.text.push_str(value),
            (None, _) => output.unset.push(name.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Variables {
        let file =
            "# note\r\nSET=from-file\r\nexport TAG = \"1 7\" # why\r\nEMPTY=\r\nBOTH=$SET/a#b\r\n";
        Variables::new(&[("SET".to_owned(), "x".to_owned())].into(), file)
    }

    #[test]
    fn every_form_expands_as_in_compose() {
        for (text, expected) in [
            ("$SET-${TAG}", "x-1 7"),
            ("${BOTH}", "x/a#b"),
            ("${NONE:-postgres:17}", "postgres:17"),
            ("${EMPTY:-a}|${EMPTY-b}", "a|"),
            ("${NONE:-${ALSO:-${SET}}}", "x"),
            ("${SET:+yes}${NONE:+no}", "yes"),
            ("${SET:?needed}", "x"),
            ("$$SET $${SET} 5$ }", "$SET ${SET} 5$ }"),
        ] {
            let expected = Expanded { text: expected.to_owned(), unset: Vec::new() };
            assert_eq!(variables().expand(text), expected, "{text}");
        }
    }

    #[test]
    fn only_variables_that_are_needed_count_as_unset() {
        let expanded = variables().expand("$A ${B:?needed} ${SET:-$C} ${D:-$E}");
        assert_eq!(expanded.unset, ["A", "B", "E"]);
    }
}
