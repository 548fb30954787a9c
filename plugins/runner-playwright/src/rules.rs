//! What `shakedown check` asks of a `playwright` group.

use std::collections::HashMap;
use std::io::Read;

use shakedown_sdk::Result;
use shakedown_sdk::files::Entry;
use shakedown_sdk::runner::Assessment;

const SPEC_EXTENSIONS: [&str; 8] = ["ts", "js", "mjs", "cjs", "mts", "cts", "tsx", "jsx"];
const CLOCK_WAIT: &str = "waitForTimeout";

const LOOSE_FILE: &str = "a file where the layout has only epics and helpers/: move it to helpers/";
const SPEC_IN_HELPERS: &str = "a test under helpers/, where it never runs: move it to an outcome";
const NO_SPEC: &str = "nothing here can run: Playwright needs a file such as `outcome.spec.ts`";
const WAITS: &str = "waits on the clock (`waitForTimeout`): wait for what the user would see";

/// Applies the rules to the group's `files`, of which `open` reads one.
pub fn assess<R: Read>(
    outcomes: &[String],
    files: &[Entry],
    open: impl Fn(&str) -> Result<R>,
) -> Assessment {
    let mut assessment = Assessment::default();
    let mut refuse = |path: &str, why: &str| assessment.problems.push((path.into(), why.into()));
    let mut has_spec: HashMap<&str, bool> = outcomes.iter().map(|it| (&**it, false)).collect();
    let mut buffer = vec![0; 64 << 10];

    for Entry { path, .. } in files.iter().filter(|file| !file.path.starts_with('.')) {
        if !path.contains('/') {
            refuse(path, LOOSE_FILE);
            continue;
        } else if path.starts_with("helpers/") {
            if is_spec(path) {
                refuse(path, SPEC_IN_HELPERS);
            }
        } else if let Some(found) = translates(path).and_then(|outcome| has_spec.get_mut(outcome)) {
            *found |= is_spec(path);
        } else {
            continue;
        }
        match open(path).and_then(|file| waits_on_the_clock(file, &mut buffer)) {
            Ok(false) => {}
            Ok(true) => refuse(path, WAITS),
            Err(error) => refuse(path, &format!("cannot be read: {error}")),
        }
    }

    let (translated, idle): (Vec<_>, Vec<_>) =
        outcomes.iter().cloned().partition(|outcome| has_spec[outcome.as_str()]);
    for outcome in idle {
        refuse(&outcome, NO_SPEC);
    }
    assessment.translated = translated;
    assessment
}

/// The `<epic>/<outcome>` of which `path` is a translation file.
fn translates(path: &str) -> Option<&str> {
    let (slash, _) = path.match_indices('/').nth(1)?;
    let (outcome, file) = path.split_at(slash);
    (!matches!(file, "/prompt.md" | "/quarantine.md")).then_some(outcome)
}

fn is_spec(path: &str) -> bool {
    let mut parts = path.rsplitn(3, '.');
    parts.next().is_some_and(|extension| SPEC_EXTENSIONS.contains(&extension))
        && matches!(parts.next(), Some("spec" | "test"))
        && parts.next().is_some()
}

/// Whether `file` is text and mentions the wait. It is read in pieces, as a fixture can be huge.
fn waits_on_the_clock(mut file: impl Read, buffer: &mut [u8]) -> Result<bool> {
    let (mut window, mut found) = (Vec::new(), false);
    loop {
        let count = file.read(buffer)?;
        window.extend_from_slice(&buffer[..count]);
        match str::from_utf8(&window) {
            Ok(_) if count == 0 => return Ok(found),
            Ok(text) => {
                found |= text.contains(CLOCK_WAIT);
                let searched =
                    text.floor_char_boundary(text.len().saturating_sub(CLOCK_WAIT.len()));
                window.drain(..searched);
            }
            // The piece ends within a character.
            Err(error) if error.error_len().is_none() && count > 0 => {}
            Err(_) => return Ok(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Assesses a group whose one outcome is `shop/cart`.
    fn assess_group(files: &[(&str, &'static str)]) -> Assessment {
        let entries: Vec<_> = files.iter().map(|(path, _)| Entry::new(*path, false)).collect();
        let texts: HashMap<_, _> = files.iter().copied().collect();
        assess(&["shop/cart".to_owned()], &entries, |path| Ok(texts[path].as_bytes()))
    }

    #[test]
    fn a_spec_at_any_depth_translates_an_outcome() {
        for extension in SPEC_EXTENSIONS {
            for name in ["a.spec", "deep/a.test"] {
                let found = assess_group(&[(&format!("shop/cart/{name}.{extension}"), "")]);
                assert_eq!((found.translated, found.problems), (vec!["shop/cart".into()], vec![]));
            }
        }
    }

    #[test]
    fn other_files_alone_cannot_run() {
        for name in ["spec.ts", "a.spec.py", "a.spec.ts.bak", "a.spec.d/ts", ".gitkeep"] {
            let found = assess_group(&[(&format!("shop/cart/{name}"), "")]);
            assert_eq!(found.problems, [("shop/cart".into(), NO_SPEC.into())], "{name}");
            assert!(found.translated.is_empty());
        }
    }

    #[test]
    fn every_misplaced_or_waiting_file_is_refused() {
        let found = assess_group(&[
            (".npmrc", CLOCK_WAIT),
            ("notes.txt", CLOCK_WAIT),
            ("helpers/deep/login.spec.ts", "// waitForTimeout"),
            ("helpers/fine.ts", "waitfortimeout"),
            ("shop/cart/a.spec.ts", "await page.waitForTimeout(5)"),
            ("shop/cart/prompt.md", CLOCK_WAIT),
            ("shop/cart/quarantine.md", CLOCK_WAIT),
            ("shop/cart/deep/prompt.md", CLOCK_WAIT),
            ("shop/no-prompt/a.spec.ts", CLOCK_WAIT),
        ]);
        let expected = [
            ("notes.txt", LOOSE_FILE),
            ("helpers/deep/login.spec.ts", SPEC_IN_HELPERS),
            ("helpers/deep/login.spec.ts", WAITS),
            ("shop/cart/a.spec.ts", WAITS),
            ("shop/cart/deep/prompt.md", WAITS),
        ];
        assert_eq!(found.problems, expected.map(|(path, why)| (path.into(), why.into())));
    }

    #[test]
    fn the_search_spans_pieces_and_skips_binary_files() {
        let text = "café → page.waitForTimeout(1) → é".as_bytes();
        for size in 1..=text.len() {
            let waits = |bytes: &[u8]| waits_on_the_clock(bytes, &mut vec![0; size]).unwrap();
            assert!(waits(text));
            assert!(!waits(&[text, b"\xff"].concat()));
            assert!(!waits(&text[..text.len() - 1]));
        }
    }
}
