//! Exit codes. A failing test's own code is passed on, and a signal gives 128 and its number.

pub(crate) const SUCCESS: u8 = 0;
/// Any failure that has no code of its own.
pub(crate) const FAILURE: u8 = 1;
/// Bad usage or a bad config: nothing was started.
pub(crate) const USAGE: u8 = 2;
/// A guard of the test-run policy refused.
pub(crate) const REFUSED: u8 = 4;
/// The test phase reached its cap.
pub(crate) const CAPPED: u8 = 124;
