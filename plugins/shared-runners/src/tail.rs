//! The end of a stream, in bounded memory.

use std::collections::VecDeque;

/// Keeps the last [`Tail::LIMIT`] bytes, since that is where a failure explains itself.
#[derive(Debug, Default)]
pub struct Tail {
    kept: VecDeque<u8>,
    dropped: u64,
}

impl Tail {
    /// How many bytes are kept.
    pub const LIMIT: usize = 32 << 10;

    /// Appends bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.kept.extend(bytes);
        let excess = self.kept.len().saturating_sub(Self::LIMIT);
        self.kept.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Appends a line and its line end.
    pub fn push_line(&mut self, line: &str) {
        self.push(line.as_bytes());
        self.push(b"\n");
    }

    /// What was kept. A line whose start was dropped goes too: it may hold the rest of a secret,
    /// which the host could no longer recognise.
    pub fn into_text(self) -> String {
        let kept = Vec::from(self.kept);
        if self.dropped == 0 {
            return String::from_utf8_lossy(&kept).into_owned();
        }
        let start = kept.iter().position(|&byte| byte == b'\n').map_or(kept.len(), |end| end + 1);
        let omitted = self.dropped + start as u64;
        format!("[{omitted} earlier bytes omitted]\n{}", String::from_utf8_lossy(&kept[start..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_output_is_kept_whole() {
        let mut tail = Tail::default();
        tail.push(b"caf\xc3");
        tail.push(b"\xa9 \xff");
        assert_eq!(tail.into_text(), "café \u{fffd}");
    }

    #[test]
    fn long_output_keeps_its_last_whole_lines() {
        let mut tail = Tail::default();
        tail.push_line(&"x".repeat(99_999));
        tail.push_line("the cause");
        assert_eq!(tail.into_text(), "[100000 earlier bytes omitted]\nthe cause\n");
    }
}
