//! Cutting a stream that arrives in pieces of any size into its pictures.

use std::collections::VecDeque;

use super::units::START_CODE;
use super::{Codec, ScanEnd, h264, hevc};
use crate::video::container::Packet;
use crate::{Error, Result};

const MAX_PICTURE_BYTES: usize = 1 << 26;

/// What a unit means for where one picture ends and the next begins.
pub(super) enum Role {
    /// It comes before the slices of its picture.
    Preamble,
    FirstSlice,
    LaterSlice,
    Other,
}

pub(in crate::video) struct Splitter {
    codec: Codec,
    buffer: Vec<u8>,
    /// How much of the buffer has been searched for the end of its first picture.
    searched: usize,
    has_slice: bool,
    jpeg: ScanEnd,
    /// Times, each for the first picture that begins at or after its place in the buffer.
    stamps: VecDeque<(usize, i64)>,
}

impl Splitter {
    pub(in crate::video) fn new(codec: Codec) -> Self {
        let (buffer, jpeg, stamps) = Default::default();
        Self { codec, buffer, searched: 0, has_slice: false, jpeg, stamps }
    }

    pub(in crate::video) fn push(&mut self, bytes: &[u8], stamp: Option<i64>) -> Result<()> {
        if self.buffer.len() > MAX_PICTURE_BYTES {
            self.cut(self.buffer.len());
            return Err(Error::Damaged(format!("no frame ends within {MAX_PICTURE_BYTES} bytes")));
        }
        self.stamps.extend(stamp.filter(|_| !bytes.is_empty()).map(|stamp| (self.buffer.len(), stamp)));
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// The next picture that is known to be complete.
    pub(in crate::video) fn pop(&mut self) -> Option<Packet> {
        let end = match self.codec {
            Codec::H264 => self.end_of_units(h264::role),
            Codec::Hevc => self.end_of_units(hevc::role),
            _ => self.jpeg.find(&self.buffer),
        }?;
        Some(self.cut(end))
    }

    /// The picture that is left when no more will come.
    pub(in crate::video) fn finish(&mut self) -> Option<Packet> {
        let is_picture = self.has_slice || self.jpeg.has_begun();
        Some(self.cut(self.buffer.len())).filter(|_| is_picture)
    }

    fn end_of_units(&mut self, role: fn([u8; 3]) -> Role) -> Option<usize> {
        while let Some(found) = memchr::memmem::find(&self.buffer[self.searched..], START_CODE) {
            self.searched += found;
            match role(*self.buffer[self.searched + START_CODE.len()..].first_chunk()?) {
                Role::Preamble | Role::FirstSlice if self.has_slice => return Some(self.searched),
                Role::FirstSlice | Role::LaterSlice => self.has_slice = true,
                _ => {}
            }
            self.searched += START_CODE.len();
        }
        self.searched = self.searched.max(self.buffer.len().saturating_sub(START_CODE.len()));
        None
    }

    fn cut(&mut self, end: usize) -> Packet {
        let mut stamp = None;
        while let Some((_, own)) = self.stamps.pop_front_if(|(place, _)| *place == 0) {
            stamp = Some(own);
        }
        self.stamps.iter_mut().for_each(|(place, _)| *place = place.saturating_sub(end));
        (self.searched, self.has_slice, self.jpeg) = (0, false, ScanEnd::default());
        Packet::new(self.buffer.drain(..end).as_slice().to_vec(), stamp)
    }
}
