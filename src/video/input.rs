//! The bytes of a file or a pipe, through a window that can be looked into before it is consumed.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};

use crate::{Error, Result};

/// What is asked of the system at a time.
const STEP: usize = 1 << 16;
/// No coded frame and no header is larger.
const MAX_PIECE: u64 = 1 << 28;

/// A file, or the same in memory.
pub(super) trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

enum Origin {
    File { bytes: Box<dyn Bytes>, len: u64 },
    Pipe(Box<dyn Read + Send>),
}

pub(super) struct Input {
    origin: Origin,
    buffer: Vec<u8>,
    /// The part of the buffer that has been read but not consumed.
    window: std::ops::Range<usize>,
    position: u64,
}

impl Input {
    pub(super) fn file(mut bytes: impl Bytes + 'static) -> Result<Self> {
        let len = bytes.seek(SeekFrom::End(0))?;
        bytes.rewind()?;
        Ok(Self::new(Origin::File { bytes: Box::new(bytes), len }))
    }

    pub(super) fn pipe(reader: impl Read + Send + 'static) -> Self {
        Self::new(Origin::Pipe(Box::new(reader)))
    }

    fn new(origin: Origin) -> Self {
        Self { origin, buffer: Vec::new(), window: 0..0, position: 0 }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// `None` for a pipe.
    pub(super) fn len(&self) -> Option<u64> {
        if let Origin::File { len, .. } = self.origin { Some(len) } else { None }
    }

    /// The next `count` bytes, or all that are left. It waits for no more of a pipe than that.
    pub(super) fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.window.len() < count {
            if self.window.start > 0 {
                self.buffer.copy_within(self.window.clone(), 0);
                self.window = 0..self.window.len();
            }
            // It grows only as bytes arrive, so a size that a damaged file claims costs nothing.
            let end = self.window.end + STEP.max(self.window.end.min(count - self.window.end));
            self.buffer.resize(end.max(self.buffer.len()), 0);
            let room = &mut self.buffer[self.window.end..end];
            let read = match &mut self.origin {
                Origin::File { bytes, .. } => bytes.read(room),
                Origin::Pipe(reader) => reader.read(room),
            };
            match read {
                Ok(0) => break,
                Ok(read) => self.window.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.window.start..][..count.min(self.window.len())])
    }

    /// Consumes exactly `count` bytes.
    pub(super) fn take(&mut self, count: usize) -> Result<&[u8]> {
        let is_past_end = self.len().is_some_and(|len| self.position.saturating_add(count as u64) > len);
        if is_past_end || self.peek(count)?.len() < count {
            return Err(cut_short());
        }
        self.window.start += count;
        self.position += count as u64;
        Ok(&self.buffer[self.window.start - count..self.window.start])
    }

    /// Consumes a frame or a header of the size that the file gives for it.
    pub(super) fn take_piece(&mut self, size: u64) -> Result<Vec<u8>> {
        if size > MAX_PIECE {
            return Err(Error::Damaged(format!("a part claims {size} bytes, over the limit of {MAX_PIECE}")));
        }
        Ok(self.take(size as usize)?.to_vec())
    }

    /// Consumes exactly `count` bytes, without reading those of a file.
    pub(super) fn skip(&mut self, count: u64) -> Result<()> {
        let target = self.position.saturating_add(count);
        if self.len().is_some_and(|len| target > len) {
            return Err(cut_short());
        }
        self.seek(target)
    }

    /// Goes to a byte, or to the end if that is past it. A pipe only goes forward.
    pub(super) fn seek(&mut self, target: u64) -> Result<()> {
        let is_in_window = (self.position..=self.position + self.window.len() as u64).contains(&target);
        if let (Origin::File { bytes, len }, false) = (&mut self.origin, is_in_window) {
            (self.position, self.window) = (bytes.seek(SeekFrom::Start(target.min(*len)))?, 0..0);
            return Ok(());
        }
        while self.position < target {
            self.take((target - self.position).min(STEP as u64) as usize)?;
        }
        Ok(())
    }

    /// Goes on to the first place whose next `span` bytes pass `test`, and says if there is one.
    pub(super) fn find(&mut self, span: usize, test: impl Fn(&[u8]) -> bool) -> Result<bool> {
        loop {
            let ahead = self.peek(STEP + span)?;
            let (found, len) = (ahead.windows(span).position(&test), ahead.len());
            let is_last = len < STEP + span;
            self.take(found.unwrap_or(if is_last { len } else { STEP }))?;
            if found.is_some() || is_last {
                return Ok(found.is_some());
            }
        }
    }
}

pub(super) fn cut_short() -> Error {
    Error::Truncated("it ends inside a frame or a header".into())
}

/// A number of up to eight bytes, the most significant first.
pub(super) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_and_a_pipe_give_the_same_bytes_across_the_edges_of_the_window() {
        let bytes: Vec<u8> = (0..5 * STEP as u32).flat_map(u32::to_be_bytes).collect();
        let cursor = || io::Cursor::new(bytes.clone());
        for mut input in [Input::file(cursor()).unwrap(), Input::pipe(cursor())] {
            input.skip(4 * STEP as u64 + 4).unwrap();
            assert_eq!(big_endian(input.take(4).unwrap()), STEP as u64 + 1);
            assert_eq!(input.take(3 * STEP).unwrap(), &bytes[4 * STEP + 8..][..3 * STEP]);
            assert!(input.find(8, |bytes| bytes == [0, 3, 255, 255, 0, 4, 0, 0]).unwrap());
            assert_eq!(input.position(), 16 * STEP as u64 - 4);
            assert!(matches!(input.take(5 * STEP), Err(Error::Truncated(_))));
            assert!(!input.find(3, |bytes| bytes == [9; 3]).unwrap());
        }
    }
}
