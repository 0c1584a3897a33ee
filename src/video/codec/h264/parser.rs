//! What the headers of an H.264 picture say about its place in the stream.

use rusty_h264_decoder::{Pps, Sps};
use rusty_h265::bits::{BitReader, OutOfData};

use super::{IDR_SLICE, MESSAGES, PICTURE_SET, SEQUENCE_SET, SLICE, Sequence, explain, kind};
use crate::video::codec::sets::ParameterSets;
use crate::video::codec::signal::unwrapped;
use crate::video::codec::{self, Codec, CodedPicture, Start, units};
use crate::{Error, Result};

const BASELINE: u8 = 66;
const RECOVERY_POINT: usize = 6;

#[derive(Default)]
pub(in crate::video::codec) struct Parser {
    length_size: Option<usize>,
    sets: ParameterSets<Sequence, Pps>,
    /// The frame number and the order count of the last reference picture.
    reference: Option<(u32, i64)>,
}

/// The start of a slice's header.
struct Slice {
    is_first: bool,
    is_intra: bool,
    is_bidirectional: bool,
    picture_set: u8,
}

impl Slice {
    fn read(bits: &mut BitReader) -> Result<Self, OutOfData> {
        let (is_first, kind) = (bits.read_ue()? == 0, bits.read_ue_max(9)? % 5);
        let picture_set = bits.read_ue_max(255)? as u8;
        Ok(Self { is_first, is_intra: kind == 2, is_bidirectional: kind == 1, picture_set })
    }
}

fn unreadable(_: OutOfData) -> Error {
    Error::damaged("the header of a frame cannot be read")
}

impl Parser {
    fn note_parameters(&mut self, unit: &[u8]) {
        let noted = match unit.first().copied().map(kind) {
            Some(SEQUENCE_SET) => Sequence::read(unit)
                .map(|set| drop(self.sets.sequences.insert(set.fields.seq_parameter_set_id as u8, set))),
            Some(PICTURE_SET) => Pps::parse(&units::payload(unit, 1))
                .map(|set| {
                    drop(self.sets.pictures.insert(set.pic_parameter_set_id as u8, (units::kept(unit), set)))
                })
                .map_err(explain),
            _ => Ok(()),
        };
        self.sets.note(noted);
    }

    /// Adds a slice to its picture. It returns whether the slice is an intra one.
    fn add_slice(&mut self, unit: &[u8], picture: &mut CodedPicture) -> Result<bool> {
        let header = units::slice_header(unit, 1);
        let mut bits = BitReader::new(&header);
        let (slice, opens_picture) = (Slice::read(&mut bits).map_err(unreadable)?, picture.bytes.is_empty());
        units::append_slice(&mut picture.bytes, unit)?;
        let sets = self.sets.pictures.get(&slice.picture_set).and_then(|(unit, set)| {
            Some((unit, set, self.sets.sequences.get(&(set.seq_parameter_set_id as u8))?))
        });
        let Some((set_unit, set, sequence)) = sets.filter(|_| slice.is_first || !opens_picture) else {
            picture.follows_gap = true;
            return Ok(false);
        };
        if set.weighted_bipred_idc == 1 && sequence.fields.profile_idc != BASELINE {
            return Err(Codec::H264.lacks("explicit weights for B-frames"));
        }
        // The engine would panic.
        if slice.is_bidirectional && sequence.fields.profile_idc == BASELINE {
            return Err(Error::damaged("it has a B-frame, which its profile forbids"));
        }
        if units::after_start_codes(&picture.parameters).next().is_some_and(|first| first != sequence.unit) {
            return Err(Error::damaged("its parameters change inside a frame"));
        }
        units::append_once(&mut picture.parameters, &sequence.unit);
        units::append_once(&mut picture.parameters, set_unit);
        if opens_picture {
            picture.signal = sequence.signal;
            place(picture, unit[0], &mut bits, &sequence.fields, &mut self.reference)?;
        }
        Ok(slice.is_intra)
    }
}

/// Reads the frame number and the order count, which follow the start of a slice's header.
fn place(
    picture: &mut CodedPicture,
    header: u8,
    bits: &mut BitReader,
    sequence: &Sps,
    reference: &mut Option<(u32, i64)>,
) -> Result<()> {
    let number = bits.read_bits(sequence.log2_max_frame_num).map_err(unreadable)?;
    if !sequence.frame_mbs_only && bits.read_flag().map_err(unreadable)? {
        return Err(Codec::H264.lacks("interlaced fields"));
    }
    (picture.is_reference, picture.resets_order) = (header & 0x60 != 0, kind(header) == IDR_SLICE);
    if picture.resets_order {
        bits.read_ue().map_err(unreadable)?;
        *reference = None;
    }
    let (last_number, last_order) = reference.unwrap_or((number, 0));
    // The numbers may also begin again, from 1, with no IDR picture.
    let skipped = number.wrapping_sub(last_number) % (1 << sequence.log2_max_frame_num) > 1 && number > 1;
    picture.follows_gap = skipped && !sequence.gaps_in_frame_num_allowed;
    // Streams that count their order in another way are shown as they are stored.
    let width = sequence.log2_max_pic_order_cnt_lsb;
    let order = match sequence.pic_order_cnt_type {
        0 => unwrapped(bits.read_bits(width).map_err(unreadable)?.into(), width, last_order),
        _ => 0,
    };
    picture.order = Some(order);
    if picture.is_reference {
        *reference = Some((number, order));
    }
    Ok(())
}

/// After how many frames the pictures are whole, if these messages say that decoding can start here.
fn recovery_point(unit: &[u8]) -> Option<u32> {
    let payload = units::payload(unit, 1);
    let mut rest = &payload[..];
    loop {
        let mut number = || {
            let len = rest.iter().position(|&byte| byte != 0xFF)?;
            Some(rest.split_off(..=len)?.iter().map(|&byte| usize::from(byte)).sum::<usize>())
        };
        let (kind, len) = (number()?, number()?);
        let message = rest.split_off(..len)?;
        if kind == RECOVERY_POINT {
            return BitReader::new(message).read_ue().ok();
        }
    }
}

impl codec::Parser for Parser {
    fn configure(&mut self, setup: &[u8]) {
        let [1, _, _, _, lengths, ref rest @ ..] = *setup else {
            return units::after_start_codes(setup).for_each(|unit| self.note_parameters(unit));
        };
        self.length_size = Some(usize::from(lengths & 3) + 1);
        let mut rest = rest;
        for count_mask in [0x1F, 0xFF] {
            let count = rest.split_off_first().map_or(0, |count| count & count_mask);
            (0..count)
                .map_while(|_| units::after_length(&mut rest, 2))
                .for_each(|unit| self.note_parameters(unit));
        }
    }

    fn parse(&mut self, packet: Vec<u8>) -> Result<Option<CodedPicture>> {
        let (mut picture, mut recovery, mut is_intra) = (CodedPicture::default(), None, true);
        for unit in units::of_packet(&packet, self.length_size)? {
            match kind(unit[0]) {
                SLICE | IDR_SLICE => is_intra &= self.add_slice(unit, &mut picture)?,
                MESSAGES => recovery = recovery.or_else(|| recovery_point(unit)),
                _ => self.note_parameters(unit),
            }
        }
        picture.start = match recovery.or(is_intra.then_some(0)) {
            _ if picture.order.is_none() => Start::No,
            _ if picture.resets_order => Start::Clean,
            Some(frames) if picture.is_reference => Start::Recovering(frames),
            _ => Start::No,
        };
        self.sets.judge(picture)
    }
}
