//! MP4 and MOV.

mod boxes;
mod description;
mod edits;
mod samples;

use std::collections::VecDeque;
use std::time::Duration;

use mp4_atom::{Elst, Mdhd, Mvhd, Tkhd, Trex};

use self::boxes::{at, children, each, next_of, optional, required};
use self::description::{descriptions, rotation};
use self::samples::{Sample, Samples};
use super::{Demuxer, Opened, Packet, Stamps, Track, choose, date};
use crate::video::input::{Input, big_endian};
use crate::video::play::MAX_GAP;
use crate::{Error, Result};

const TABLES: [&[u8; 4]; 3] = [b"mdia", b"minf", b"stbl"];
/// MP4 counts its dates from 1904, which is this many seconds before 1970.
const EPOCH_S: i128 = 2_082_844_800;
const NO_INDEX: &str = "it has no index, as when a recorder loses power before it closes the file; \
    a tool such as untrunc can make one, given a whole file from the same recorder";

pub(super) fn is_first_box(from_kind: &[u8]) -> bool {
    matches!(from_kind.get(..4), Some(b"ftyp" | b"moov" | b"mdat" | b"wide" | b"free" | b"skip"))
}

struct Movie {
    input: Input,
    samples: Vec<Sample>,
    next: usize,
    /// The last sample that lies inside the file.
    last_whole: usize,
    setups: Vec<Vec<u8>>,
    description: u8,
    /// Faults among the fragments, each with the sample that it comes before.
    faults: VecDeque<(usize, Error)>,
    /// Whether the times of the samples can be taken as they are.
    is_steady: bool,
}

/// The video tracks, each with its box. Covers, thumbnails and empty tracks do not count.
fn video_tracks(index: &[u8]) -> Vec<(Track, &[u8])> {
    let videos =
        || children(index, b"trak").filter(|own| at(own, &[b"mdia", b"hdlr"]).get(8..12) == Some(b"vide"));
    let count = |own: &[u8]| at(at(own, &TABLES), &[b"stsz"]).get(8..12).map_or(0, big_endian);
    let is_moving =
        |own: &&[u8]| count(own) > 1 || (count(own) == 0 && children(index, b"mvex").next().is_some());
    let has_moving = videos().any(|own| is_moving(&own));
    let listed = videos().filter(|own| !has_moving || is_moving(own));
    listed.filter_map(|own| Some((descriptions(at(at(own, &TABLES), &[b"stsd"])).next()?, own))).collect()
}

fn find_index(input: &mut Input) -> Result<Vec<u8>> {
    loop {
        match next_of(input, b"moov") {
            Ok(Some((_, index))) => return Ok(index),
            Ok(None) | Err(Error::Truncated(_)) => return Err(Error::Truncated(NO_INDEX.into())),
            Err(Error::Damaged(_)) => {}
            Err(error) => return Err(error),
        }
    }
}

/// Adds a track's fragments to its samples, and gives the faults among them.
fn read_fragments(
    input: &mut Input,
    index: &[u8],
    id: u32,
    samples: &mut Samples,
) -> Result<VecDeque<(usize, Error)>> {
    let defaults: Vec<Trex> = each(at(index, &[b"mvex"])).take(256).collect::<Result<_>>()?;
    let mut faults = VecDeque::new();
    while let Some(fragment) = next_of(input, b"moof").transpose() {
        match fragment.and_then(|(start, moof)| samples.add_fragment(&moof, start, id, &defaults)) {
            Ok(()) => {}
            Err(Error::Io(error)) => return Err(error.into()),
            Err(_) if faults.back().is_some_and(|(before, _)| *before == samples.list.len()) => {}
            Err(error @ Error::Truncated(_)) => faults.push_back((samples.list.len(), error)),
            Err(_) => faults
                .push_back((samples.list.len(), Error::damaged("the index of a fragment cannot be read"))),
        }
    }
    Ok(faults)
}

pub(super) fn open(mut input: Input, choice: Option<usize>) -> Result<Opened> {
    let index = find_index(&mut input)?;
    let (mut track, own) = choose(video_tracks(&index), choice)?;
    let (movie, header, media): (Mvhd, Tkhd, Mdhd) =
        (required(&index)?, required(own)?, required(at(own, &[b"mdia"]))?);
    let (tables, is_fragmented) = (at(own, &TABLES), children(&index, b"mvex").next().is_some());
    let mut samples = Samples::from_tables(tables, input.len().unwrap_or(u64::MAX))?;
    let mut faults = VecDeque::new();
    if is_fragmented {
        faults = read_fragments(&mut input, &index, header.track_id, &mut samples)?;
    }
    // Without the delays of B-frames, the times are those of decoding.
    let is_in_turn = samples.list.is_sorted_by_key(|sample| sample.time);
    let edits = optional::<Elst>(at(own, &[b"edts"]))?.map(|list| list.entries).unwrap_or_default();
    edits::apply(&edits, &mut samples, (movie.timescale, media.timescale), is_fragmented)?;

    let times = || samples.list.iter().filter(|sample| !sample.is_hidden).map(|sample| sample.time);
    let Some(last) = times().max() else {
        return Err(faults
            .pop_front()
            .map_or_else(|| Error::damaged("its video has no frames"), |(_, fault)| fault));
    };
    let is_steady =
        samples.first_step_back.is_none() && times().zip(times().skip(1)).all(|(a, b)| b - a <= MAX_GAP);
    track.extent = is_steady.then(|| (times().count(), Duration::from_nanos(last as u64)));
    track.rotation = rotation([&header.matrix, &movie.matrix])?;
    track.recorded = date(i128::from(movie.creation_time) - EPOCH_S);
    track.stamps = Some(Stamps { is_in_turn, is_from_start: true });
    let setups =
        descriptions(at(tables, &[b"stsd"])).take(255).map(|description| description.setup).collect();
    let is_whole = |sample: &Sample| {
        sample.size > 0 && Some(sample.offset.saturating_add(sample.size.into())) <= input.len()
    };
    let last_whole = samples.list.iter().rposition(is_whole).unwrap_or_default();
    Ok((
        track,
        Box::new(Movie {
            input,
            samples: samples.list,
            next: 0,
            last_whole,
            setups,
            description: 1,
            faults,
            is_steady,
        }),
    ))
}

impl Demuxer for Movie {
    fn next_packet(&mut self) -> Result<Option<Packet>> {
        // An empty sample is a frame that the recorder dropped.
        self.next += self.samples[self.next..].iter().take_while(|sample| sample.size == 0).count();
        if let Some((_, fault)) = self.faults.pop_front_if(|(before, _)| *before <= self.next) {
            return Err(fault);
        }
        let Some(&sample) = self.samples.get(self.next) else { return Ok(None) };
        self.next += 1;
        self.input.seek(sample.offset)?;
        // Only the last frames can have been cut off.
        let bytes = self.input.take_piece(sample.size.into()).map_err(|error| match error {
            Error::Truncated(_) if self.next <= self.last_whole => {
                Error::damaged("its index points past its end")
            }
            other => other,
        })?;
        let is_new = std::mem::replace(&mut self.description, sample.description) != sample.description;
        let setup =
            self.setups.get(usize::from(sample.description).wrapping_sub(1)).filter(|_| is_new).cloned();
        Ok(Some(Packet { bytes, stamp: Some(sample.time), is_hidden: sample.is_hidden, setup }))
    }

    fn skip_towards(&mut self, time: Duration) -> bool {
        // From the last key frame but one, since pictures may not be whole straight after the last.
        let is_earlier =
            |sample: &Sample| sample.is_sync && i128::from(sample.time) <= time.as_nanos() as i128;
        let mut keys =
            (self.next..self.samples.len()).rev().filter(|&index| is_earlier(&self.samples[index]));
        let Some(key) = keys.nth(1).filter(|_| self.is_steady) else { return false };
        self.next = key;
        self.faults.retain(|(before, _)| *before > key);
        true
    }
}
