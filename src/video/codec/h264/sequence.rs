//! The sequence parameter set. Nothing is checked that does not change the pictures: recorders
//! state levels that are too low, and cut the optional end short.

use rusty_h264_decoder::{DecodeError, Sps};
use rusty_h265::bits::{BitReader, OutOfData};

use super::explain;
use crate::Result;
use crate::frame::check_size;
use crate::video::codec::signal::skip_numbers;
use crate::video::codec::{Codec, Signal, ratio, units};

/// The profiles whose sets state their sampling, depth and scaling lists.
const HIGH_PROFILES: [u32; 13] = [100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135];
/// The most that any level allows.
const MAX_REFERENCES: u32 = 16;

pub(super) struct Sequence {
    pub unit: Vec<u8>,
    pub fields: Sps,
    pub signal: Signal,
    /// Where `gaps_in_frame_num_value_allowed_flag` is.
    gaps_bit: usize,
}

impl Sequence {
    pub(super) fn read(unit: &[u8]) -> Result<Self> {
        let unit = units::kept(unit);
        let payload = units::payload(&unit, 1);
        let fields = Sps::parse(&payload).map_err(explain)?;
        if fields.transform_bypass {
            return Err(Codec::H264.lacks("lossless coding"));
        }
        if fields.max_num_ref_frames > MAX_REFERENCES {
            return Err(explain(DecodeError::Truncated));
        }
        let size = (fields.coded_width(), fields.coded_height());
        check_size(size.0, size.1)?;

        let mut bits = BitReader::new(&payload);
        skip_to_gaps_flag(&mut bits).map_err(|_| explain(DecodeError::Truncated))?;
        let margin =
            (2 * fields.frame_crop_left as usize, fields.crop_unit_y() * fields.frame_crop_top as usize);
        let (gaps_bit, mut signal) = (bits.bit_pos(), Signal { size, margin, ..Signal::default() });
        read_signal(&mut bits, &mut signal).ok();
        Ok(Self { unit, fields, signal, gaps_bit })
    }

    /// The same unit, saying that reference pictures may be missing.
    pub(super) fn allowing_gaps(&self) -> Vec<u8> {
        let (mut payload, mut unit) = (units::payload(&self.unit, 1), self.unit[..1].to_vec());
        payload
            .iter_mut()
            .skip(self.gaps_bit / 8)
            .take(1)
            .for_each(|byte| *byte |= 0x80 >> (self.gaps_bit % 8));
        rusty_h265::nal::escape_into(&payload, &mut unit);
        unit
    }
}

fn skip_to_gaps_flag(bits: &mut BitReader) -> Result<(), OutOfData> {
    let profile = bits.read_bits(24)? >> 16;
    skip_numbers(bits, 1)?;
    if HIGH_PROFILES.contains(&profile) {
        skip_numbers(bits, 3)?;
        bits.skip_bits(1)?;
        if bits.read_flag()? {
            [16, 16, 16, 16, 16, 16, 64, 64].into_iter().try_for_each(|len| skip_scaling_list(bits, len))?;
        }
    }
    skip_numbers(bits, 1)?;
    match bits.read_ue()? {
        0 => skip_numbers(bits, 1)?,
        1 => {
            bits.skip_bits(1)?;
            skip_numbers(bits, 2)?;
            let cycle = bits.read_ue()?;
            skip_numbers(bits, cycle)?;
        }
        _ => {}
    }
    skip_numbers(bits, 1)
}

fn skip_scaling_list(bits: &mut BitReader, len: usize) -> Result<(), OutOfData> {
    let mut scale: u8 = if bits.read_flag()? { 8 } else { 0 };
    for _ in 0..len {
        if scale != 0 {
            scale = scale.wrapping_add(bits.read_se()? as u8);
        }
    }
    Ok(())
}

/// From the gaps flag on.
fn read_signal(bits: &mut BitReader, signal: &mut Signal) -> Result<(), OutOfData> {
    bits.skip_bits(1)?;
    skip_numbers(bits, 2)?;
    let has_only_frames = bits.read_flag()?;
    bits.skip_bits(if has_only_frames { 1 } else { 2 })?;
    let is_cropped = bits.read_flag()?;
    skip_numbers(bits, 4 * u32::from(is_cropped))?;
    if bits.read_flag()? {
        signal.read(bits)?;
        if bits.read_flag()? {
            // A frame lasts two ticks, one for each field.
            let (tick, scale) = (bits.read_bits(32)?, bits.read_bits(32)?);
            signal.rate = ratio(scale.into(), 2 * u64::from(tick));
        }
    }
    Ok(())
}
