//! MPEG transport streams, and M2TS. Video is told from the streams themselves, since the tables that
//! list them may be cut off, or list a camera that was not plugged in.

use std::collections::BTreeMap;

use mpeg2ts_reader::packet::Packet as TsPacket;
use mpeg2ts_reader::pes::{PesContents, PesHeader, PtsDts};

use super::{Demuxer, Opened, Packet, Stamps, Track, choose, nanoseconds, recover};
use crate::video::codec::{Codec, JPEG_START, Splitter, unwrapped};
use crate::video::input::{Input, cut_short};
use crate::{Error, Result};

pub(super) const SNIFFED_BYTES: usize = 1 << 16;
/// Every camera of a recorder has shown itself within this.
const SURVEYED_BYTES: usize = 1 << 23;
/// Plain, with M2TS's arrival time, and with error correction.
const PACKET_SIZES: [usize; 3] = [188, 192, 204];
/// This many sync bytes in step are no accident.
const IN_STEP: usize = 4;
const CLOCK_RATE: u32 = 90_000;
const CLOCK_BITS: u32 = 33;

fn is_in_step(bytes: &[u8], size: usize) -> bool {
    bytes.iter().step_by(size).all(|&byte| byte == TsPacket::SYNC_BYTE)
}

fn span(size: usize) -> usize {
    (IN_STEP - 1) * size + 1
}

/// The size of the packets, if these bytes have a run of them.
pub(super) fn packet_size(start: &[u8]) -> Option<usize> {
    // A picture can be all one value, but a packet's header cannot.
    let has_run = |&size: &usize| {
        let run = (2 * span(size)).min(start.len().saturating_sub(size)).max(span(size));
        start.windows(run).any(|bytes| is_in_step(bytes, size) && bytes[..4] != [TsPacket::SYNC_BYTE; 4])
    };
    PACKET_SIZES.into_iter().find(has_run)
}

/// The stream's own bytes in a packet, and their time. `None` if they are not video.
fn contents<'a>(packet: &TsPacket<'a>) -> Option<(&'a [u8], Option<u64>)> {
    let payload = packet.payload()?;
    if !packet.payload_unit_start_indicator() {
        return Some((payload, None));
    }
    // Motion JPEG has no stream id of its own, so it goes as private data.
    let header = PesHeader::from_bytes(payload).filter(|_| matches!(payload[3], 0xBD | 0xE0..=0xEF))?;
    let PesContents::Parsed(Some(contents)) = header.contents() else { return None };
    let stamp = match contents.pts_dts() {
        Ok(PtsDts::PtsOnly(Ok(pts)) | PtsDts::Both { pts: Ok(pts), .. }) => Some(pts.value()),
        _ => None,
    };
    Some((contents.payload(), stamp))
}

/// The video streams near the start, each with its id.
fn survey(mut bytes: &[u8], size: usize) -> Vec<(Track, u16)> {
    let mut samples = BTreeMap::<u16, (bool, Vec<u8>)>::new();
    while let Some(packet) = bytes.get(..TsPacket::SIZE) {
        let packet =
            TsPacket::try_new(packet).filter(|_| is_in_step(&bytes[..bytes.len().min(size + 1)], size));
        bytes = bytes.get(if packet.is_some() { size } else { 1 }..).unwrap_or_default();
        let Some((packet, (own, _))) =
            packet.and_then(|packet| contents(&packet).map(|found| (packet, found)))
        else {
            continue;
        };
        if packet.payload_unit_start_indicator() {
            let is_private = packet.payload().is_some_and(|payload| payload[3] == 0xBD);
            samples.entry(packet.pid().into()).or_insert((is_private, Vec::new()));
        }
        samples.entry(packet.pid().into()).and_modify(|(_, sample)| sample.extend_from_slice(own));
    }
    let codec = |(id, (is_private, sample)): (u16, (bool, Vec<u8>))| match is_private {
        true => sample.starts_with(&JPEG_START).then_some((Some(Codec::Jpeg), id)),
        false => Some((Codec::of_stream(&sample), id)),
    };
    let mut streams: Vec<_> = samples.into_iter().filter_map(codec).collect();
    // Beside other video, JPEGs are a dashcam's thumbnails, and what is not known is its sensors' data.
    let is_video = |(codec, _): &(Option<Codec>, u16)| !matches!(codec, None | Some(Codec::Jpeg));
    if streams.iter().any(is_video) {
        streams.retain(is_video);
    }
    let track = |codec: Option<Codec>| {
        Track::new(codec.unwrap_or(Codec::Other("one that is not known".into())), Some(Stamps::default()))
    };
    streams.into_iter().map(|(codec, id)| (track(codec), id)).collect()
}

struct Transport {
    input: Input,
    size: usize,
    id: u16,
    splitter: Splitter,
    /// The last packet of the stream, unless it is waiting for the start of a frame.
    last: Option<[u8; TsPacket::SIZE]>,
    last_stamp: Option<i64>,
}

pub(super) fn open(mut input: Input, choice: Option<usize>) -> Result<Opened> {
    let size = packet_size(input.peek(SNIFFED_BYTES)?).unwrap_or(TsPacket::SIZE);
    input.find(span(size), |bytes| is_in_step(bytes, size))?;
    let (track, id) = choose(survey(input.peek(SURVEYED_BYTES)?, size), choice)?;
    let splitter = Splitter::new(track.codec.clone());
    Ok((track, Box::new(Transport { input, size, id, splitter, last: None, last_stamp: None })))
}

impl Transport {
    /// Reads one packet, and says whether there was one.
    fn read(&mut self) -> Result<bool> {
        let (size, ahead) = (self.size, self.input.peek(self.size)?);
        let len = ahead.len();
        let bytes: [u8; TsPacket::SIZE] = match ahead.first_chunk() {
            Some(bytes) if bytes[0] == TsPacket::SYNC_BYTE => *bytes,
            None if ahead.first() == Some(&TsPacket::SYNC_BYTE) => return Err(cut_short()),
            _ => {
                return recover(&mut self.input, span(size), |bytes| is_in_step(bytes, size)).map(|()| false);
            }
        };
        self.input.take(len)?;
        let packet = TsPacket::new(&bytes);
        if u16::from(packet.pid()) != self.id || packet.payload().is_none() || self.last == Some(bytes) {
            return Ok(true);
        }
        let starts_frame = packet.payload_unit_start_indicator();
        // Files that were joined count anew between frames, and some recorders never count.
        let step = self.last.map(|last| bytes[3].wrapping_sub(last[3]) & 0xF);
        if packet.transport_error_indicator() || (!starts_frame && step.is_some_and(|step| step > 1)) {
            return Err(Error::Damaged(format!("packets are missing before byte {}", self.input.position())));
        }
        let Some((own, stamp)) = contents(&packet).filter(|_| starts_frame || step.is_some()) else {
            self.last = None;
            return Ok(true);
        };
        let stamp = stamp
            .map(|stamp| self.last_stamp.map_or(stamp as i64, |last| unwrapped(stamp, CLOCK_BITS, last)));
        (self.last, self.last_stamp) = (Some(bytes), stamp.or(self.last_stamp));
        self.splitter.push(own, stamp.map(|ticks| nanoseconds(ticks, 1, CLOCK_RATE))).map(|()| true)
    }
}

impl Demuxer for Transport {
    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            if let Some(packet) = self.splitter.pop() {
                return Ok(Some(packet));
            }
            match self.read() {
                Ok(true) => {}
                Ok(false) => return Ok(self.splitter.finish()),
                Err(error) => {
                    self.last = None;
                    self.splitter.finish();
                    return Err(error);
                }
            }
        }
    }
}
