//! H.264, HEVC or JPEGs one after another, with no container and so no times.

use memchr::memmem;

use super::{Demuxer, Opened, Packet, Track, choose};
use crate::Result;
use crate::video::codec::{Codec, JPEG_START, Splitter};
use crate::video::input::Input;

const SNIFFED_BYTES: usize = 1 << 23;
const PIECE_BYTES: usize = 1 << 16;

struct Bare {
    input: Input,
    splitter: Splitter,
}

pub(super) fn open(mut input: Input, choice: Option<usize>) -> Result<Option<Opened>> {
    let start = input.peek(SNIFFED_BYTES)?;
    // Archives and documents hold pictures too, and any file may hold one.
    let is_other = infer::get(start).is_some_and(|kind| !matches!(kind.extension(), "jpg" | "mpg"));
    let is_video =
        |codec: &Codec| *codec != Codec::Jpeg || memmem::find_iter(start, &JPEG_START).nth(1).is_some();
    let Some(codec) = Codec::of_stream(start).filter(|codec| is_video(codec) && !is_other) else {
        return Ok(None);
    };
    let (track, ()) = choose(vec![(Track::new(codec.clone(), None), ())], choice)?;
    Ok(Some((track, Box::new(Bare { input, splitter: Splitter::new(codec) }))))
}

impl Demuxer for Bare {
    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            if let Some(packet) = self.splitter.pop() {
                return Ok(Some(packet));
            }
            match self.input.peek(PIECE_BYTES)?.len() {
                0 => return Ok(self.splitter.finish()),
                len => self.splitter.push(self.input.take(len)?, None)?,
            }
        }
    }
}
