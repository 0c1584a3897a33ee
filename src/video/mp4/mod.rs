//! MP4 and MOV files: finding the video track, and playing the frames that are wanted.

mod player;
mod samples;

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::time::Duration;

use mp4_atom::{Atom, Decode, Edts, FourCC, Header, Mdia, Moof, Mvex, Mvhd, ReadFrom, Tkhd};

use self::player::Player;
use self::samples::{Sample, Timeline};
use super::Select;
use super::codec::Codec;
use crate::error::check_limit;
use crate::frame::Rotation;
use crate::{Error, Result};

const MAX_INDEX_BYTES: usize = 1 << 30;

pub(super) fn is_movie(start: &[u8]) -> bool {
    matches!(start.get(4..8), Some(b"ftyp" | b"moov" | b"mdat" | b"wide" | b"free"))
}

pub(super) struct Movie {
    file: BufReader<Box<dyn Bytes>>,
    format: Format,
    rotation: Rotation,
    /// In the order that they are decoded.
    samples: Vec<Sample>,
    /// What to report after the last sample, if the index itself breaks off.
    broken: Option<Error>,
}

/// How the samples are coded.
struct Format {
    codec: Codec,
    /// The bytes in the length before each unit of a sample.
    length_size: usize,
    parameters: Vec<Vec<u8>>,
}

struct Track {
    header: Tkhd,
    edits: Option<Edts>,
    media: Mdia,
}

impl Movie {
    pub(super) fn open(mut file: impl Bytes + 'static) -> Result<Self> {
        let len = file.seek(SeekFrom::End(0))?;
        let mut boxes = Boxes { file: BufReader::new(Box::new(file)), position: 0, len };
        let (_, index) =
            boxes.next_of(b"moov")?.ok_or_else(|| Error::Truncated("it ends before its index".into()))?;
        let track = video_track(&index)?;
        let movie: Mvhd = child(&index)?.ok_or_else(|| Error::damaged("its index has no header"))?;
        let format = Format::of(&track)?;

        let mut timeline = Timeline::from_tables(&track.media.minf.stbl, len)?;
        let mut broken = None;
        if let Some(defaults) = child::<Mvex>(&index)?
            .and_then(|mvex| mvex.trex.into_iter().find(|trex| trex.track_id == track.header.track_id))
        {
            let mut read_fragments = || {
                while let Some((start, body)) = boxes.next_of(b"moof")? {
                    timeline.add_fragment(
                        &Moof::decode_body(&mut &body[..]).map_err(Error::damaged)?,
                        start,
                        &defaults,
                    )?;
                }
                Ok(())
            };
            broken = read_fragments().err();
        }
        let edits = track.edits.and_then(|edits| edits.elst).map(|list| list.entries).unwrap_or_default();
        let samples = timeline.place(&edits, movie.timescale, track.media.mdhd.timescale)?;
        if samples.iter().all(|sample| sample.time.is_none()) {
            return Err(broken.unwrap_or_else(|| Error::damaged("its video has no frames")));
        }
        Ok(Self { file: boxes.file, format, rotation: rotation(&track.header)?, samples, broken })
    }

    pub(super) fn frames(&self) -> usize {
        self.samples.iter().filter(|sample| sample.time.is_some()).count()
    }

    pub(super) fn last_time(&self) -> Duration {
        self.samples.iter().filter_map(|sample| sample.time).max().unwrap_or_default()
    }

    pub(super) fn shots(self, select: Select) -> Player {
        Player::new(self, select)
    }
}

/// A file, or the same in memory.
pub(super) trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

/// The boxes at the top of a file.
struct Boxes {
    file: BufReader<Box<dyn Bytes>>,
    position: u64,
    len: u64,
}

impl Boxes {
    /// Where the next box of a kind starts, and its contents.
    fn next_of(&mut self, kind: &[u8; 4]) -> Result<Option<(u64, Vec<u8>)>> {
        while self.position < self.len {
            let start = self.file.seek(SeekFrom::Start(self.position))?;
            let truncated =
                || Error::Truncated(format!("it ends inside the part that starts at byte {start}"));
            let header = Header::read_from(&mut self.file).map_err(|_| truncated())?;
            let body = self.file.stream_position()?;
            self.position = header.size.map_or(self.len, |size| body.saturating_add(size as u64));
            if header.kind == FourCC::new(kind) {
                let size = self
                    .position
                    .checked_sub(body)
                    .filter(|_| self.position <= self.len)
                    .ok_or_else(truncated)?;
                check_limit("the size of its index in bytes", size, MAX_INDEX_BYTES)?;
                let mut contents = vec![0; size as usize];
                self.file.read_exact(&mut contents)?;
                return Ok(Some((start, contents)));
            }
        }
        Ok(None)
    }
}

/// The contents of each box of a kind in `parent`. The others stay unread, so that odd audio or
/// metadata cannot get in the way.
fn children(mut parent: &[u8], kind: FourCC) -> impl Iterator<Item = &[u8]> {
    let next = move || {
        let header = Header::decode(&mut parent).ok()?;
        Some((header.kind, parent.split_off(..header.size.unwrap_or(parent.len()))?))
    };
    std::iter::from_fn(next).filter(move |&(found, _)| found == kind).map(|(_, contents)| contents)
}

fn child<T: Atom>(parent: &[u8]) -> Result<Option<T>> {
    children(parent, T::KIND)
        .next()
        .map(|mut contents| T::decode_body(&mut contents).map_err(Error::damaged))
        .transpose()
}

fn video_track(index: &[u8]) -> Result<Track> {
    let is_video = |track: &&[u8]| {
        let mut handlers =
            children(track, Mdia::KIND).flat_map(|media| children(media, FourCC::new(b"hdlr")));
        handlers.any(|handler| handler.get(8..12) == Some(b"vide"))
    };
    let track = children(index, FourCC::new(b"trak")).find(is_video);
    let track = track.ok_or_else(|| Error::WrongKind {
        expected: "a video",
        found: "an MP4 with no video track".into(),
    })?;
    let (header, media) =
        child(track)?.zip(child(track)?).ok_or_else(|| Error::damaged("its video track has no header"))?;
    Ok(Track { header, edits: child(track)?, media })
}

impl Format {
    fn of(track: &Track) -> Result<Self> {
        use mp4_atom::Codec::{Av01, Avc1, Avc3, Hev1, Hvc1, Jpeg, Unknown, Vp08, Vp09};
        let h264 = |config: &mp4_atom::Avcc| Self {
            codec: Codec::H264,
            length_size: config.length_size.into(),
            parameters: [&config.sequence_parameter_sets[..], &config.picture_parameter_sets].concat(),
        };
        let hevc = |config: &mp4_atom::Hvcc| Self {
            codec: Codec::Hevc,
            length_size: usize::from(config.length_size_minus_one) + 1,
            parameters: config.arrays.iter().flat_map(|array| array.nalus.clone()).collect(),
        };
        let name = match track.media.minf.stbl.stsd.codecs.as_slice() {
            [Avc1(entry)] => return Ok(h264(&entry.avcc)),
            [Avc3(entry)] => return Ok(h264(&entry.avcc)),
            [Hvc1(entry)] => return Ok(hevc(&entry.hvcc)),
            [Hev1(entry)] => return Ok(hevc(&entry.hvcc)),
            [Av01(_)] => "AV1".into(),
            [Vp08(_)] => "VP8".into(),
            [Vp09(_)] => "VP9".into(),
            [Jpeg(_)] => "Motion JPEG".into(),
            [Unknown(code, _)] => format!("{:?}", code.to_string()),
            _ => "changing or unknown".into(),
        };
        Err(Error::Unsupported(format!("its video codec, {name}, is not supported")))
    }
}

fn rotation(header: &Tkhd) -> Result<Rotation> {
    let matrix = &header.matrix;
    match [matrix.a, matrix.b, matrix.c, matrix.d].map(i32::signum) {
        [1, 0, 0, 1] | [0, 0, 0, 0] => Ok(Rotation::None),
        [0, 1, -1, 0] => Ok(Rotation::Quarter),
        [-1, 0, 0, -1] => Ok(Rotation::Half),
        [0, -1, 1, 0] => Ok(Rotation::ThreeQuarters),
        _ => Err(Error::Unsupported("video that is tagged as flipped or slanted is not supported".into())),
    }
}
