//! Splits a byte stream into lines, looking at each byte once.

use std::{
    io,
    pin::pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncReadExt};

/// The room that a read is offered at the least.
const READ_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Lines {
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// How far the search for its end has come.
    scanned: usize,
}

impl Lines {
    /// Reads once. Returns how many bytes came, which is 0 at the end of the stream.
    pub(crate) fn poll_fill(
        &mut self,
        reader: &mut (impl AsyncRead + Unpin),
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        if self.start > 0 {
            self.buffer.drain(..self.start);
            self.scanned -= self.start;
            self.start = 0;
            // One huge frame must not cost its memory for the life of the connection.
            if self.buffer.capacity() > 16 * READ_BYTES {
                self.buffer.shrink_to(self.buffer.len() + READ_BYTES);
            }
        }
        self.buffer.reserve(READ_BYTES);
        pin!(reader.read_buf(&mut self.buffer)).poll(cx)
    }

    /// The next whole line, without its line feed.
    pub(crate) fn next(&mut self) -> Option<&[u8]> {
        let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.scanned..]) else {
            self.scanned = self.buffer.len();
            return None;
        };
        let line = self.start..self.scanned + offset;
        self.start = line.end + 1;
        self.scanned = self.start;
        Some(&self.buffer[line])
    }

    /// What has been read of the line that is not yet whole.
    pub(crate) fn rest(&self) -> &[u8] {
        &self.buffer[self.start..]
    }
}
