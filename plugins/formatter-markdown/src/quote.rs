//! Users' text goes into code, where neither markup nor a mention has any effect.

use reporting::text;

/// One line, as a code span.
pub fn code(line: &str) -> String {
    let line = text::line(line);
    let fence = fence(&line, 1);
    let padding = if line.is_empty() || line.contains('`') { " " } else { "" };
    format!("{fence}{padding}{line}{padding}{fence}")
}

/// Printable lines, as a code block.
pub fn block(lines: &str) -> String {
    let fence = fence(lines, 3);
    format!("{fence}text\n{lines}\n{fence}")
}

/// More backticks than `text` has in a row, so that it cannot close its own quotation.
fn fence(text: &str, shortest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(shortest.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_own_quotation() {
        assert_eq!(code("@all <b>\n# x"), "`@all <b> # x`");
        assert_eq!(code("`a`` b"), "``` `a`` b ```");
        assert_eq!(block("```\n</details>"), "````text\n```\n</details>\n````");
    }
}
