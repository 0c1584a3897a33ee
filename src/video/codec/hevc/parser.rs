//! What the headers of an HEVC picture say about its place in the stream.

use rusty_h265::bits::BitReader;
use rusty_h265::ps::{Pps, parse_pps};

use super::sequence::Sequence;
use super::{
    CLEAN_RANDOM_ACCESS, END_OF_SEQUENCE, FIRST_KEY_SLICE, PICTURE_SET, SEQUENCE_SET, explain, is_slice, kind,
};
use crate::Result;
use crate::video::codec::sets::ParameterSets;
use crate::video::codec::signal::unwrapped;
use crate::video::codec::{self, CodedPicture, Start, units};
use crate::video::input::big_endian;

/// Where the size of lengths is in an `hvcC` box. The parameter sets follow it.
const LENGTHS_AT: usize = 21;

#[derive(Default)]
pub(in crate::video::codec) struct Parser {
    length_size: Option<usize>,
    sets: ParameterSets<Sequence, Pps>,
    /// The order count that the next is counted from; `None` after the end of a sequence.
    last_order: Option<i64>,
}

fn kind_of(unit: &[u8]) -> Option<u8> {
    kind(*unit.first_chunk()?)
}

impl Parser {
    fn note_parameters(&mut self, unit: &[u8]) {
        let noted = match kind_of(unit) {
            Some(SEQUENCE_SET) => {
                Sequence::read(unit).map(|set| drop(self.sets.sequences.insert(set.fields.id, set)))
            }
            Some(PICTURE_SET) => parse_pps(&units::payload(unit, 2))
                .map(|set| drop(self.sets.pictures.insert(set.id, (units::kept(unit), set))))
                .map_err(explain),
            _ => Ok(()),
        };
        self.sets.note(noted);
    }

    /// Reads the header of a picture's first slice, as far as its order count.
    fn place(&mut self, unit: &[u8], kind: u8, picture: &mut CodedPicture) -> rusty_h265::Result<()> {
        let header = units::slice_header(unit, 2);
        let mut bits = BitReader::new(&header);
        let (is_first, is_key) = (bits.read_flag()?, kind >= FIRST_KEY_SLICE);
        bits.skip_bits(is_key.into())?;
        let sets = self.sets.pictures.get(&(bits.read_ue_max(63)? as u8)).filter(|_| is_first);
        let Some(((set_unit, set), sequence)) =
            sets.and_then(|sets| Some((sets, self.sets.sequences.get(&sets.1.sps_id)?)))
        else {
            picture.follows_gap = true;
            return Ok(());
        };
        bits.skip_bits(set.num_extra_slice_header_bits.into())?;
        bits.read_ue()?;
        bits.skip_bits(
            u32::from(set.output_flag_present) + 2 * u32::from(sequence.fields.separate_colour_plane_flag),
        )?;
        let (width, is_idr) = (sequence.fields.log2_max_poc_lsb.into(), matches!(kind, 19 | 20));
        let low = if is_idr { 0 } else { bits.read_bits(width)? };

        picture.resets_order = is_key && (kind != CLEAN_RANDOM_ACCESS || self.last_order.is_none());
        let order = self
            .last_order
            .filter(|_| !picture.resets_order)
            .map_or(low.into(), |last| unwrapped(low.into(), width, last));
        // Only pictures of the lowest temporal layer that others follow from are counted from.
        if unit[1] & 7 == 1 && matches!(kind, 1 | 3 | 5 | FIRST_KEY_SLICE..) {
            self.last_order = Some(order);
        }
        (picture.order, picture.signal) = (Some(order), sequence.signal);
        picture.start = if is_key { Start::Clean } else { Start::No };
        [&sequence.unit, set_unit].into_iter().for_each(|unit| units::append(&mut picture.parameters, unit));
        Ok(())
    }
}

impl codec::Parser for Parser {
    fn configure(&mut self, setup: &[u8]) {
        let Some(&[lengths, arrays, ref rest @ ..]) =
            setup.get(LENGTHS_AT..).filter(|_| setup[..2] != [0, 0])
        else {
            return units::after_start_codes(setup).for_each(|unit| self.note_parameters(unit));
        };
        self.length_size = Some(usize::from(lengths & 3) + 1);
        let mut rest = rest;
        for _ in 0..arrays {
            let count = rest.split_off(..3).map_or(0, |header| big_endian(&header[1..]));
            (0..count)
                .map_while(|_| units::after_length(&mut rest, 2))
                .for_each(|unit| self.note_parameters(unit));
        }
    }

    fn parse(&mut self, packet: Vec<u8>) -> Result<Option<CodedPicture>> {
        // Whether a picture is referred to depends on the temporal layers too, so it is assumed.
        let mut picture = CodedPicture { is_reference: true, ..CodedPicture::default() };
        for unit in units::of_packet(&packet, self.length_size)? {
            match kind_of(unit) {
                Some(kind) if is_slice(kind) => {
                    if picture.bytes.is_empty() {
                        self.place(unit, kind, &mut picture).map_err(explain)?;
                    }
                    units::append_slice(&mut picture.bytes, unit)?;
                }
                Some(END_OF_SEQUENCE) => {
                    self.last_order = None;
                    if !picture.bytes.is_empty() {
                        units::append(&mut picture.bytes, unit);
                    }
                }
                _ => self.note_parameters(unit),
            }
        }
        self.sets.judge(picture)
    }
}
