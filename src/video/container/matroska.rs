//! Matroska and WebM. It is read from front to back, so a file that was never closed plays, and so
//! does a pipe.

use std::collections::VecDeque;

use super::{Demuxer, Opened, Packet, Stamps, Track, avi, choose, nanoseconds, recover};
use crate::frame::Rotation;
use crate::video::codec::{Codec, ratio};
use crate::video::input::{Input, big_endian, cut_short};
use crate::{Error, Result};

pub(super) const MAGIC: [u8; 4] = [0x1A, 0x45, 0xDF, 0xA3];
const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_A966;
const TIMESTAMP_SCALE: u64 = 0x2A_D7B1;
const TRACKS: u64 = 0x1654_AE6B;
const TRACK_ENTRY: u64 = 0xAE;
const TRACK_NUMBER: u64 = 0xD7;
const CODEC_ID: u64 = 0x86;
const CODEC_PRIVATE: u64 = 0x63A2;
const VIDEO: u64 = 0xE0;
const PIXEL_SIZE: [u64; 2] = [0xB0, 0xBA];
const DISPLAY_SIZE: [u64; 2] = [0x54B0, 0x54BA];
const UNCOMPRESSED_CODE: u64 = 0x2E_B524;
/// The path to the roll of a track's projection.
const ROLL: [u64; 3] = [VIDEO, 0x7670, 0x7675];
/// The path to how a track's frames are compressed further.
const COMPRESSION: [u64; 3] = [0x6D80, 0x6240, 0x5034];
const COMPRESSION_METHOD: u64 = 0x4254;
const STRIPPED_HEADER: u64 = 0x4255;
const CLUSTER: u64 = 0x1F43_B675;
const CLUSTER_TIMESTAMP: u64 = 0xE7;
const BLOCK_GROUP: u64 = 0xA0;
const BLOCKS: [u64; 2] = [0xA1, 0xA3];
/// What else may lie between blocks: padding, checksums, and the notes of clusters and block groups.
const BETWEEN_BLOCKS: [u64; 14] =
    [0xEC, 0xBF, 0xA7, 0xAB, 0x5854, 0xAF, 0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4, 0x75A2];
/// And between clusters: headers, seek tables, cues, attachments, chapters and tags.
const BETWEEN_CLUSTERS: [u64; 8] =
    [0x1A45_DFA3, INFO, TRACKS, 0x114D_9B74, 0x1C53_BB6B, 0x1941_A469, 0x1043_A770, 0x1254_C367];

/// Takes a number whose first byte says how long it is. Its bytes keep that marker.
fn marked<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = bytes.first().filter(|&&first| first != 0)?.leading_zeros() as usize + 1;
    bytes.split_off(..len)
}

fn number(bytes: &mut &[u8]) -> Option<u64> {
    marked(bytes).map(|own| big_endian(own) & ((1 << (7 * own.len())) - 1))
}

/// Takes an element's id and size.
fn header(bytes: &mut &[u8]) -> Option<(u64, u64)> {
    Some((big_endian(marked(bytes)?), number(bytes)?))
}

fn children(mut parent: &[u8], id: u64) -> impl Iterator<Item = &[u8]> {
    let next =
        move || header(&mut parent).and_then(|(id, size)| Some((id, parent.split_off(..size as usize)?)));
    std::iter::from_fn(next).filter(move |&(found, _)| found == id).map(|(_, contents)| contents)
}

fn at<'a>(parent: &'a [u8], path: &[u64]) -> Option<&'a [u8]> {
    path.iter().try_fold(parent, |parent, &id| children(parent, id).next())
}

/// Consumes the next element's id and size, if they are such.
fn read_header(input: &mut Input) -> Result<Option<(u64, u64)>> {
    let mut ahead = input.peek(12)?;
    let (before, found) = (ahead.len(), header(&mut ahead));
    let len = before - ahead.len();
    input.take(if found.is_some() { len } else { 0 })?;
    Ok(found)
}

/// A video track, with its number and the bytes that were stripped from the start of each frame.
fn track_of(entry: &[u8]) -> Option<(Track, (u64, Vec<u8>))> {
    let (name, setup) =
        (at(entry, &[CODEC_ID])?.strip_prefix(b"V_")?, at(entry, &[CODEC_PRIVATE]).unwrap_or_default());
    let [width, height] =
        PIXEL_SIZE.map(|id| at(entry, &[VIDEO, id]).map_or(0, |own| big_endian(own) & 0xFFFF));
    let [shown_width, shown_height] =
        DISPLAY_SIZE.map(|id| at(entry, &[VIDEO, id]).map(|own| big_endian(own) & 0xFFFF_FFFF));
    let size = (width as usize, height as usize);
    let compression = at(entry, &COMPRESSION);
    let codec = match String::from_utf8_lossy(name).trim_end_matches('\0') {
        _ if compression.is_some_and(|own| at(own, &[COMPRESSION_METHOD]).map(big_endian) != Some(3)) => {
            Codec::Other("one that is compressed twice".into())
        }
        "MPEG4/ISO/AVC" => Codec::H264,
        "MPEGH/ISO/HEVC" => Codec::Hevc,
        "MJPEG" => Codec::Jpeg,
        "MS/VFW/FOURCC" => {
            return Some((avi::track_of(setup), (big_endian(at(entry, &[TRACK_NUMBER])?), Vec::new())));
        }
        "UNCOMPRESSED" => Codec::named(*at(entry, &[VIDEO, UNCOMPRESSED_CODE])?.first_chunk()?, size),
        "MPEG4/ISO/SP" | "MPEG4/ISO/ASP" | "MPEG4/ISO/AP" => Codec::named(*b"mp4v", size),
        other => Codec::Other(other.chars().take(40).flat_map(char::escape_default).collect()),
    };
    // The roll is anticlockwise.
    let roll = match at(entry, &ROLL) {
        Some(own @ [_, _, _, _]) => f64::from(f32::from_bits(big_endian(own) as u32)),
        own => f64::from_bits(big_endian(own.unwrap_or_default())),
    };
    let track = Track {
        setup: setup.to_vec(),
        size: Some(size),
        pixel_aspect: shown_width.or(shown_height).and_then(|_| {
            ratio(shown_width.unwrap_or(width) * height, shown_height.unwrap_or(height) * width)
        }),
        rotation: Rotation::try_from(-roll.round() as i32).unwrap_or_default(),
        ..Track::new(codec, Some(Stamps::default()))
    };
    let stripped = compression.and_then(|own| at(own, &[STRIPPED_HEADER])).unwrap_or_default();
    Some((track, (big_endian(at(entry, &[TRACK_NUMBER])?), stripped.iter().take(256).copied().collect())))
}

struct Matroska {
    input: Input,
    number: u64,
    stripped: Vec<u8>,
    /// Nanoseconds in a tick.
    scale: u32,
    cluster_time: u64,
    /// The frames of a block that holds several.
    laced: VecDeque<Packet>,
}

pub(super) fn open(mut input: Input, choice: Option<usize>) -> Result<Opened> {
    let (mut tracks, mut scale, mut first_cluster) = (None, 1_000_000, None);
    while tracks.is_none() || first_cluster.is_none() {
        let unreadable = if input.peek(12)?.len() < 12 {
            cut_short()
        } else {
            Error::damaged("its Matroska header cannot be read")
        };
        match read_header(&mut input)?.ok_or(unreadable)? {
            (SEGMENT, _) => {}
            (CLUSTER, _) if tracks.is_some() => break,
            // An editor may have moved the tracks to the end.
            (CLUSTER, size) => {
                first_cluster.get_or_insert(input.position());
                input.skip(size)?;
            }
            (INFO, size) => {
                scale = at(&input.take_piece(size)?, &[TIMESTAMP_SCALE])
                    .map_or(scale, |own| big_endian(own) as u32)
            }
            (TRACKS, size) => {
                tracks = Some(children(&input.take_piece(size)?, TRACK_ENTRY).filter_map(track_of).collect());
            }
            (_, size) => input.skip(size)?,
        }
    }
    input.seek(first_cluster.unwrap_or(input.position()))?;
    let (track, (number, stripped)) = choose(tracks.unwrap_or_default(), choice)?;
    Ok((
        track,
        Box::new(Matroska { input, number, stripped, scale, cluster_time: 0, laced: VecDeque::new() }),
    ))
}

/// The frames of a block, by the way of lacing that its `flags` name.
fn unlaced(mut rest: &[u8], flags: u8) -> Option<Vec<&[u8]>> {
    let lacing = flags >> 1 & 3;
    let others = if lacing == 0 { 0 } else { usize::from(*rest.split_off_first()?) };
    let mut sizes: Vec<usize> = Vec::new();
    for _ in 0..others {
        let size = match (lacing, sizes.last()) {
            (1, _) => {
                let len = rest.iter().position(|&byte| byte != 0xFF)?;
                rest.split_off(..=len)?.iter().map(|&byte| usize::from(byte)).sum()
            }
            (2, _) => rest.len() / (others + 1),
            (_, None) => number(&mut rest)? as usize,
            (_, Some(last)) => {
                let bias = (1 << (7 * marked(&mut { rest })?.len() - 1)) - 1;
                last.checked_add(number(&mut rest)? as usize)?.checked_sub(bias)?
            }
        };
        sizes.push(size);
    }
    let frames: Vec<_> = sizes.into_iter().map(|size| rest.split_off(..size)).collect::<Option<_>>()?;
    Some([frames, vec![rest]].concat())
}

impl Matroska {
    /// Reads one element, and says whether it made sense.
    fn read(&mut self) -> Result<bool> {
        match read_header(&mut self.input)? {
            Some((SEGMENT | CLUSTER | BLOCK_GROUP, _)) => {}
            Some((CLUSTER_TIMESTAMP, size @ ..=8)) => {
                self.cluster_time = big_endian(self.input.take(size as usize)?)
            }
            Some((id, size))
                if BLOCKS.contains(&id) && number(&mut self.input.peek(8)?) == Some(self.number) =>
            {
                let block = self.input.take_piece(size)?;
                return Ok(self.add_block(&block).is_some());
            }
            Some((id, size)) if BLOCKS.iter().chain(&BETWEEN_BLOCKS).any(|&known| known == id) => {
                self.input.skip(size)?
            }
            // A file that ends in its cues has lost no frame.
            Some((id, size)) if BETWEEN_CLUSTERS.contains(&id) => {
                self.input.seek(self.input.position() + size)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn add_block(&mut self, mut block: &[u8]) -> Option<()> {
        number(&mut block)?;
        let (&[high, low, flags], frames) = block.split_first_chunk()?;
        let ticks = i128::from(self.cluster_time) + i128::from(i16::from_be_bytes([high, low]));
        let mut stamp = Some(nanoseconds(ticks, self.scale, 1_000_000_000));
        for frame in unlaced(frames, flags)? {
            let packet = Packet::new([&self.stripped, frame].concat(), stamp.take());
            self.laced.push_back(Packet { is_hidden: flags & 8 != 0, ..packet });
        }
        Some(())
    }
}

impl Demuxer for Matroska {
    fn next_packet(&mut self) -> Result<Option<Packet>> {
        while self.laced.is_empty() && !self.input.peek(1)?.is_empty() {
            let start = self.input.position();
            let outcome = match self.read() {
                Ok(true) => continue,
                Err(Error::Io(error)) => return Err(error.into()),
                other => other,
            };
            // What made no sense may be the header of a cluster, which must not be found again.
            self.input.seek(self.input.position().max(start + 1))?;
            let recovered = recover(&mut self.input, 4, |id| big_endian(id) == CLUSTER);
            // A size that reaches past the end is damage if a cluster follows, and else a cut.
            if self.input.peek(1)?.is_empty() {
                outcome?;
            }
            recovered?;
        }
        Ok(self.laced.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_lacing_gives_the_frames() {
        let frames: &[&[u8]] = &[b"abc", b"d", b"ef"];
        assert_eq!(unlaced(b"\x02\x03\x01abcdef", 2).unwrap(), frames);
        assert_eq!(unlaced(b"\x02\x83\xBDabcdef", 6).unwrap(), frames);
        assert_eq!(unlaced(b"\x01abcd", 4).unwrap(), [b"ab", b"cd"]);
        assert_eq!(unlaced(b"\x01\x09abcd", 2), None);
    }
}
