//! AVI, OpenDML's included. It is read from front to back, so a file with no index plays.

use super::{Demuxer, Opened, Packet, Stamps, Track, choose, nanoseconds, recover};
use crate::video::codec::{Codec, ratio};
use crate::video::input::{Input, cut_short};
use crate::{Error, Result};

/// A frame's header, `BITMAPINFOHEADER`, before the codec's own data.
const FORMAT_BYTES: usize = 40;
const SNIFFED_BYTES: usize = 1 << 20;

fn little_endian(bytes: &[u8], at: usize) -> u32 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&word| u32::from_le_bytes(word))
}

/// The name and the size of the chunk that these bytes start with.
fn header(bytes: &[u8]) -> Option<([u8; 4], u64)> {
    let name = *bytes.get(..8)?.first_chunk::<4>()?;
    name.iter()
        .all(|letter| letter.is_ascii_alphanumeric() || *letter == b' ')
        .then(|| (name, little_endian(bytes, 4).into()))
}

/// Which stream a chunk belongs to, if it is a frame.
fn stream_of(name: &[u8]) -> Option<usize> {
    let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'd', b'b' | b'c', ..] = *name else { return None };
    Some(usize::from(10 * (tens - b'0') + (ones - b'0')))
}

/// A track, from the `BITMAPINFOHEADER` that Matroska has too.
pub(super) fn track_of(format: &[u8]) -> Track {
    let stamps = Some(Stamps { is_in_turn: true, is_from_start: false });
    let size = [4, 8].map(|at| (little_endian(format, at) as i32).unsigned_abs() as usize).into();
    let setup = format.get(FORMAT_BYTES..).unwrap_or_default().to_vec();
    Track {
        setup,
        size: Some(size),
        ..Track::new(Codec::named(little_endian(format, 16).to_le_bytes(), size), stamps)
    }
}

#[derive(Clone, Copy)]
struct Stream {
    number: usize,
    /// A frame lasts `tick / rate` seconds.
    tick: u32,
    rate: u32,
}

struct Avi {
    input: Input,
    stream: Stream,
    /// The next frame's number.
    frame: u64,
    /// Where the list of frames starts and, if it was written, where the index does.
    list: u64,
    index: u64,
    /// How many of the index's entries have been read, and the frames among them.
    counted: (u64, u64),
}

pub(super) fn open(mut input: Input, choice: Option<usize>) -> Result<Opened> {
    let (mut tracks, mut streams, mut video) = (Vec::<(Track, Stream)>::new(), 0, None);
    let list_size = loop {
        let (name, size) =
            header(input.take(8)?).ok_or_else(|| Error::damaged("its AVI header cannot be read"))?;
        match &name {
            b"LIST" | b"RIFF" => match input.take(4)? {
                b"movi" => break size,
                _ => continue,
            },
            b"strh" => {
                let own = input.take_piece(size)?;
                let (tick, rate) = (little_endian(&own, 20), little_endian(&own, 24));
                video = own.starts_with(b"vids").then_some(Stream { number: streams, tick, rate });
                streams += 1;
            }
            b"strf" => {
                let own = input.take_piece(size)?;
                tracks.extend(video.take().map(|stream| {
                    let track = track_of(&own);
                    (
                        Track {
                            stamps: track.stamps.filter(|_| stream.tick > 0 && stream.rate > 0),
                            ..track
                        },
                        stream,
                    )
                }));
            }
            b"vprp" => {
                let shape = little_endian(&input.take_piece(size)?, 20);
                if let Some((Track { size: Some((width, height)), pixel_aspect, .. }, _)) = tracks.last_mut()
                {
                    *pixel_aspect = ratio(
                        u64::from(shape >> 16) * *height as u64,
                        u64::from(shape & 0xFFFF) * *width as u64,
                    );
                }
            }
            _ => input.skip(size)?,
        }
        input.skip(size % 2)?;
    };
    let ((mut track, stream), list) = (choose(tracks, choice)?, input.position() - 4);
    if matches!(track.codec, Codec::Other(_)) && starts_as_hevc(input.peek(SNIFFED_BYTES)?, stream.number) {
        track.codec = Codec::Hevc;
    }
    Ok((track, Box::new(Avi { input, stream, frame: 0, list, index: list + list_size, counted: (0, 0) })))
}

/// AVI has no name for HEVC, so ffmpeg gives it none.
fn starts_as_hevc(frames: &[u8], stream: usize) -> bool {
    let first = (0..frames.len()).map(|at| &frames[at..]).find(|rest| stream_of(rest) == Some(stream));
    let own = first.and_then(|chunk| chunk.get(8..chunk.len().min(8 + little_endian(chunk, 4) as usize)));
    own.is_some_and(|own| own.starts_with(&[0, 0, 0, 1]) && Codec::of_stream(own) == Some(Codec::Hevc))
}

impl Avi {
    /// Frames have no times but their numbers, so those that damage took must be counted: from the
    /// index, or else from the mean size of a frame.
    fn find_next_frame(&mut self, since: u64) -> Result<Option<Packet>> {
        let (number, len) = (self.stream.number, self.input.len().unwrap_or(u64::MAX));
        // In the index, a frame's name is followed by its flags, which are small.
        let is_frame = |bytes: &[u8]| {
            stream_of(bytes) == Some(number) && (0x11..len).contains(&little_endian(bytes, 4).into())
        };
        let recovered = recover(&mut self.input, 8, is_frame);
        let here = self.input.position();
        let estimate = self.frame + (here - since) / ((since - self.list) / self.frame.max(1)).max(1);
        let counted = self.frames_before(here);
        self.frame = counted.unwrap_or(if self.frame > 0 { estimate } else { 0 }).max(self.frame);
        self.input.seek(here).and(recovered).map(|()| None)
    }

    /// The index is read on from where it was left, so that much damage costs no more than a little.
    fn frames_before(&mut self, place: u64) -> Option<u64> {
        self.input.seek(self.index).ok()?;
        header(self.input.take(8).ok()?).filter(|(name, _)| name == b"idx1")?;
        // Offsets count from the list of frames or from the start of the file.
        let first = u64::from(little_endian(self.input.peek(16).ok()?, 8));
        let base = if first < self.list { self.list } else { 0 };
        let (entries, mut frames) = self.counted;
        self.input.skip(16 * entries).ok()?;
        for entries in entries.. {
            self.counted = (entries, frames);
            let entry = self.input.take(16).ok()?;
            if base + u64::from(little_endian(entry, 8)) >= place {
                break;
            }
            frames += u64::from(stream_of(entry) == Some(self.stream.number));
        }
        Some(frames)
    }
}

impl Demuxer for Avi {
    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            let (start, len) = (self.input.position(), self.input.len().unwrap_or(u64::MAX));
            let Some((name, size)) = header(self.input.peek(8)?) else {
                let is_cut = start + 8 > len && self.input.peek(8)?.iter().any(|&byte| byte != 0);
                return if is_cut { Err(cut_short()) } else { self.find_next_frame(start) };
            };
            if matches!(&name, b"LIST" | b"RIFF") {
                self.input.skip(12)?;
                continue;
            }
            if start + 8 + size > len {
                // Either the size is wrong, or the file ends here. Only the end of an index is no loss.
                self.input.skip(1)?;
                return match self.find_next_frame(start) {
                    Err(error) if self.input.position() < len => Err(error),
                    _ if &name == b"idx1" => Ok(None),
                    _ => Err(cut_short()),
                };
            }
            self.input.skip(8)?;
            let is_frame = stream_of(&name) == Some(self.stream.number);
            // An empty frame is one that the recorder dropped.
            let bytes = if is_frame {
                self.input.take_piece(size)?
            } else {
                self.input.skip(size).map(|()| Vec::new())?
            };
            self.input.seek(start + 8 + size + size % 2)?;
            let stamp = nanoseconds(self.frame, self.stream.tick, self.stream.rate);
            self.frame += u64::from(is_frame);
            if !bytes.is_empty() {
                return Ok(Some(Packet::new(bytes, Some(stamp))));
            }
        }
    }
}
