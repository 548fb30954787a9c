//! Masking secrets in everything that is shown or written.

use std::collections::BTreeSet;
use std::io;
use std::ops::{Bound, Range};
use std::path::Path;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, BuildError};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use walkdir::WalkDir;

use crate::sandbox::LogStream;
use crate::system::files::{Files, Root};

pub(crate) const MASK: &str = "[REDACTED]";

/// Shorter values turn up in any text by chance, as the `1` of `CI=1` does.
const SHORTEST_UNNAMED: usize = 6;
const SECRET_WORDS: [&str; 8] =
    ["pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential"];

/// The secrets of a config, gathered.
#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Whether a name says that its value is secret.
    pub(crate) fn is_marked(name: &str) -> bool {
        let name = name.to_lowercase();
        SECRET_WORDS.iter().any(|word| name.contains(word))
    }

    /// Adds `value`, unless it is short and nothing in its `name` marks it as a secret.
    pub(crate) fn add(&mut self, name: &str, value: &str) {
        let short = value.chars().count() < SHORTEST_UNNAMED;
        if value.trim().is_empty() || (short && !Self::is_marked(name)) {
            return;
        }
        // Programs echo a value in other spellings: quoted, in a URL, or a line at a time.
        let quoted = Value::from(value).to_string();
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_UNNAMED);
        self.0.extend(lines.map(str::to_owned));
        self.0.extend([
            value.to_owned(),
            quoted[1..quoted.len() - 1].to_owned(),
            value.replace('\n', "\\n"),
            value.replace('\n', "\r\n"),
            utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
        ]);
    }

    pub(crate) fn redactor(self) -> Result<Redactor, BuildError> {
        Redactor::default().including(self)
    }
}

/// Replaces each secret with `[REDACTED]`. Secrets that overlap become one mask.
#[derive(Clone, Default)]
pub(crate) struct Redactor(Option<Arc<Patterns>>);

struct Patterns {
    matcher: AhoCorasick,
    sorted: BTreeSet<Vec<u8>>,
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Redactor")
    }
}

impl Redactor {
    /// One that masks `secrets` too.
    pub(crate) fn including(&self, secrets: Secrets) -> Result<Self, BuildError> {
        if secrets.0.is_empty() {
            return Ok(self.clone());
        }
        let known = self.0.iter().flat_map(|it| it.sorted.iter().cloned());
        let sorted: BTreeSet<_> =
            known.chain(secrets.0.into_iter().map(String::into_bytes)).collect();
        Ok(Self(Some(Arc::new(Patterns { matcher: AhoCorasick::new(&sorted)?, sorted }))))
    }

    /// Colour codes go if they hide a secret, as the console and the reports would drop them later.
    pub(crate) fn text(&self, text: &str) -> String {
        let plain = console::strip_ansi_codes(text);
        let hidden = plain.len() < text.len()
            && self.spans(plain.as_bytes()).len() > self.spans(text.as_bytes()).len();
        let text = if hidden { &*plain } else { text };
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    pub(crate) fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        mask(bytes, &self.spans(bytes))
    }

    /// Masks the strings of a JSON document. Its keys and its shape stay.
    pub(crate) fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(entries) => entries.values_mut().for_each(|item| self.json(item)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// The length of the longest secret: how much a cut can split.
    pub(crate) fn longest(&self) -> usize {
        self.0.as_ref().map_or(0, |it| it.matcher.max_pattern_len())
    }

    /// For text that arrives in pieces.
    pub(crate) fn stream(&self) -> RedactingStream {
        RedactingStream { redactor: self.clone(), held: Vec::new() }
    }

    /// Masks a stream of pieces.
    pub(crate) fn pieces(&self, pieces: LogStream) -> LogStream {
        let mut masking = self.stream();
        let with_end = pieces.map_ok(Some).chain(stream::iter([Ok(None)]));
        let mask = move |piece: Option<Bytes>| match piece {
            Some(piece) => masking.push(&piece).into(),
            None => masking.finish().into(),
        };
        with_end.map_ok(mask).boxed()
    }

    /// Masks the text files below `directory`, which something else has written.
    pub(crate) fn text_files(&self, root: &Root, directory: &Path) -> io::Result<()> {
        if self.0.is_none() {
            return Ok(());
        }
        let entries = WalkDir::new(root.path().join(directory)).into_iter().flatten();
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let Ok(bytes) = std::fs::read(file.path()) else { continue };
            let masked = match std::str::from_utf8(&bytes) {
                Ok(text) => self.text(text).into_bytes(),
                // Masking would break a picture or an archive.
                Err(_) if bytes.contains(&0) => continue,
                Err(_) => self.bytes(&bytes),
            };
            if masked != bytes {
                root.write(file.path(), &masked)?;
            }
        }
        Ok(())
    }

    /// Where the end of `bytes` begins to look like the start of a secret. Holding back no more
    /// than that keeps live output live.
    fn first_undecided(&self, bytes: &[u8]) -> usize {
        let starts_secret = |end: &[u8]| {
            let longer = (Bound::Excluded(end), Bound::Unbounded);
            let next = self.0.as_ref().and_then(|it| it.sorted.range::<[u8], _>(longer).next());
            next.is_some_and(|secret| secret.starts_with(end))
        };
        let mut candidates = bytes.len().saturating_sub(self.longest())..bytes.len();
        candidates.find(|at| starts_secret(&bytes[*at..])).unwrap_or(bytes.len())
    }

    /// Where the secrets are, in order and with overlaps merged.
    fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        // Matches come in the order of their ends, so only the last spans can overlap a new one.
        for found in self.0.iter().flat_map(|it| it.matcher.find_overlapping_iter(bytes)) {
            let mut span = found.range();
            while let Some(last) = spans.pop_if(|last| last.end > span.start) {
                span.start = span.start.min(last.start);
            }
            spans.push(span);
        }
        spans
    }
}

fn mask(bytes: &[u8], spans: &[Range<usize>]) -> Vec<u8> {
    let (mut masked, mut from) = (Vec::with_capacity(bytes.len()), 0);
    for span in spans {
        masked.extend(&bytes[from..span.start]);
        masked.extend(MASK.as_bytes());
        from = span.end;
    }
    masked.extend(&bytes[from..]);
    masked
}

/// Masks a stream exactly as if it had arrived whole.
#[derive(Debug)]
pub(crate) struct RedactingStream {
    redactor: Redactor,
    held: Vec<u8>,
}

impl RedactingStream {
    /// Takes the next piece, and returns all that can no longer turn out to be part of a secret.
    pub(crate) fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend(piece);
        let mut cut = self.redactor.first_undecided(&self.held);
        let mut spans = self.redactor.spans(&self.held);
        while let Some(undecided) = spans.pop_if(|span| span.end > cut) {
            cut = cut.min(undecided.start);
        }
        let released = mask(&self.held[..cut], &spans);
        self.held.drain(..cut);
        released
    }

    /// Returns the rest.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        self.redactor.bytes(&std::mem::take(&mut self.held))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn redactor(entries: &[(&str, &str)]) -> Redactor {
        let mut secrets = Secrets::default();
        for (name, value) in entries {
            secrets.add(name, value);
        }
        secrets.redactor().unwrap()
    }

    #[test]
    fn a_short_value_is_masked_only_under_a_telling_name() {
        let redactor = redactor(&[("CI", "1"), ("PIN_TOKEN", "4711"), ("URL", "long-enough")]);
        assert_eq!(redactor.text("1 of 4711 long-enough"), "1 of [REDACTED] [REDACTED]");
    }

    #[test]
    fn other_spellings_of_a_secret_are_masked() {
        let redactor = redactor(&[("KEY", "first line\nsecond \"line\"")]);
        for echo in [
            "first line\nsecond \"line\"",
            r#"first line\nsecond \"line\""#,
            "first line\r\nsecond \"line\"",
            "first%20line%0Asecond%20%22line%22",
        ] {
            assert_eq!(redactor.text(&format!("<{echo}>")), "<[REDACTED]>");
        }
        assert_eq!(
            redactor.text("a | first line\na | second \"line\""),
            "a | [REDACTED]\na | [REDACTED]"
        );
    }

    #[test]
    fn a_text_file_is_masked_despite_a_stray_byte_and_a_binary_one_is_left() {
        let directory = tempfile::tempdir().unwrap();
        let root = Root::open(directory.path()).unwrap();
        root.write("log".as_ref(), b"\xe9 hunter22").unwrap();
        root.write("zip".as_ref(), b"\xe9\0hunter22").unwrap();
        redactor(&[("A", "hunter22")]).text_files(&root, "".as_ref()).unwrap();
        let read = |name| std::fs::read(directory.path().join(name)).unwrap();
        assert_eq!(read("log"), b"\xe9 [REDACTED]");
        assert_eq!(read("zip"), b"\xe9\0hunter22");
    }

    #[test]
    fn overlapping_secrets_leave_nothing_of_either() {
        assert_eq!(redactor(&[("A", "abcdefgh"), ("B", "efghijkl")]).text("abcdefghijkl"), MASK);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]
        #[test]
        fn no_split_of_a_stream_changes_what_is_masked(
            secrets in prop::collection::vec("[ab\n]{1,5}b", 1..4),
            pieces in prop::collection::vec("[abc\n]{0,6}", 0..12),
        ) {
            let named: Vec<_> = secrets.iter().map(|value| ("token", value.as_str())).collect();
            let redactor = redactor(&named);
            let mut stream = redactor.stream();
            let mut streamed: Vec<u8> =
                pieces.iter().flat_map(|piece| stream.push(piece.as_bytes())).collect();
            streamed.extend(stream.finish());
            let streamed = String::from_utf8(streamed).unwrap();
            prop_assert_eq!(&streamed, &redactor.text(&pieces.concat()));
            prop_assert!(secrets.iter().all(|secret| !streamed.contains(secret)));
        }
    }
}
