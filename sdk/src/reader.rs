//! Bytes that the host streams to a plugin.

use std::io;

use crate::Error;
use crate::bindings::host::types;

/// A response body, a log or a file.
#[derive(Debug)]
pub struct Reader(pub(crate) types::Reader);

impl io::Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        fill(buffer, |limit| self.0.read(limit))
    }
}

/// Adapts a host call that returns at most `limit` bytes to the shape of [`io::Read`].
pub(crate) fn fill(
    buffer: &mut [u8],
    read: impl FnOnce(u32) -> Result<Vec<u8>, types::Error>,
) -> io::Result<usize> {
    if buffer.is_empty() {
        return Ok(0);
    }
    let bytes = read(buffer.len().try_into().unwrap_or(u32::MAX)).map_err(Error::from)?;
    buffer[..bytes.len()].copy_from_slice(&bytes);
    Ok(bytes.len())
}
