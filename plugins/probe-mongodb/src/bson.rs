//! Just enough BSON to read the top level of a reply. The `bson` crate is ten times this plugin.

/// The fields of a document.
#[derive(Debug)]
pub(crate) struct Document<'a>(Vec<Field<'a>>);

#[derive(Debug)]
struct Field<'a> {
    kind: u8,
    name: &'a [u8],
    value: &'a [u8],
}

const STRING: u8 = 0x02;
const BOOLEAN: u8 = 0x08;

impl<'a> Document<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes.get(4..)?;
        let mut fields = Vec::new();
        while let kind @ 1.. = *rest.split_off_first()? {
            let name = rest.split_off(..=rest.iter().position(|byte| *byte == 0)?)?;
            let value = rest.split_off(..size(kind, rest)?)?;
            fields.push(Field { kind, name: name.strip_suffix(b"\0")?, value });
        }
        Some(Self(fields))
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.find(BOOLEAN, name) == Some(&[1])
    }

    pub(crate) fn text(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.find(STRING, name)?.get(4..)?.strip_suffix(b"\0")?).ok()
    }

    fn find(&self, kind: u8, name: &str) -> Option<&'a [u8]> {
        let field = self.0.iter().find(|it| it.kind == kind && it.name == name.as_bytes())?;
        Some(field.value)
    }
}

/// The size of the value of this kind at the start of `bytes`.
fn size(kind: u8, bytes: &[u8]) -> Option<usize> {
    let stated = || Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize);
    match kind {
        0x0a => Some(0), // null
        BOOLEAN => Some(1),
        0x10 => Some(4),                      // int32
        0x01 | 0x09 | 0x11 | 0x12 => Some(8), // double, date, timestamp, int64
        0x07 => Some(12),                     // object id
        0x13 => Some(16),                     // decimal
        0x03 | 0x04 => stated(),              // document, array
        STRING => stated()?.checked_add(4),
        0x05 => stated()?.checked_add(5), // binary
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] =
        b"\x26\0\0\0\x03in\0\x0b\0\0\0\x08no\0\x01\0\0\x08yes\0\x01\x02me\0\x02\0\0\0a\0\0";

    #[test]
    fn only_the_top_level_is_read() {
        let document = Document::parse(SAMPLE).unwrap();
        assert!(document.is_true("yes"));
        assert!(!document.is_true("no"));
        assert_eq!(document.text("me"), Some("a"));
    }

    #[test]
    fn a_document_cut_anywhere_is_refused() {
        for end in 0..SAMPLE.len() {
            assert!(Document::parse(&SAMPLE[..end]).is_none(), "cut at {end}");
        }
    }
}
