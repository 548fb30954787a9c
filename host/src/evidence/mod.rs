//! What a run leaves on purpose: logs, state, `result.json` and reports, with secrets masked.

pub(crate) mod redact;
pub(crate) mod result;
