//! Matroska and WebM. It is read from front to back, so a file that was never closed plays, and so
//! does a pipe.

mod ebml;
mod track;

use std::collections::VecDeque;

use self::ebml::{at, children, number, read_header, unlaced};
use self::track::track_of;
use super::{Demuxer, Opened, Packet, choose, date, nanoseconds, recover};
use crate::video::input::{Input, big_endian, cut_short};
use crate::{Error, Result};

pub(super) const MAGIC: [u8; 4] = [0x1A, 0x45, 0xDF, 0xA3];
const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_A966;
const TIMESTAMP_SCALE: u64 = 0x2A_D7B1;
const DATE: u64 = 0x4461;
/// Dates count from 2001, which is this many seconds after 1970.
const EPOCH_S: i128 = 978_307_200;
const TRACKS: u64 = 0x1654_AE6B;
const TRACK_ENTRY: u64 = 0xAE;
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
    let (mut tracks, mut scale, mut first_cluster, mut recorded) = (None, 1_000_000, None, None);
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
                let info = input.take_piece(size)?;
                scale = at(&info, &[TIMESTAMP_SCALE]).map_or(scale, |own| big_endian(own) as u32);
                recorded = at(&info, &[DATE])
                    .and_then(|own| date(i128::from(big_endian(own) / 1_000_000_000) + EPOCH_S));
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
        super::Track { recorded, ..track },
        Box::new(Matroska { input, number, stripped, scale, cluster_time: 0, laced: VecDeque::new() }),
    ))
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
