//! The sequence parameter set.

use rusty_h265::bits::BitReader;
use rusty_h265::ps::{Sps, parse_sps, parse_st_ref_pic_set};

use super::explain;
use crate::Result;
use crate::frame::check_size;
use crate::video::codec::signal::skip_numbers;
use crate::video::codec::{Signal, ratio, units};

pub(super) struct Sequence {
    pub unit: Vec<u8>,
    pub fields: Sps,
    pub signal: Signal,
}

impl Sequence {
    pub(super) fn read(unit: &[u8]) -> Result<Self> {
        let unit = units::kept(unit);
        let payload = units::payload(&unit, 2);
        let fields = parse_sps(&payload).map_err(explain)?;
        let size = (fields.width as usize, fields.height as usize);
        check_size(size.0, size.1)?;
        let rate =
            fields.vui.as_ref().and_then(|vui| ratio(vui.time_scale.into(), vui.num_units_in_tick.into()));
        let mut signal = Signal { size, rate, ..Signal::default() };
        read_signal(&mut BitReader::new(&payload), &fields, &mut signal).ok();
        Ok(Self { unit, fields, signal })
    }
}

/// The engine does not keep a pixel aspect that is given by its number, so the set is walked again.
fn read_signal(bits: &mut BitReader, fields: &Sps, signal: &mut Signal) -> rusty_h265::Result<()> {
    // Its id, and the profile and level of the stream and of each sub-layer.
    bits.skip_bits(8 + 96)?;
    let sub_layers = u32::from(fields.max_sub_layers_minus1);
    if sub_layers > 0 {
        let present = bits.read_bits(16)? >> (16 - 2 * sub_layers);
        bits.skip_bits(88 * (present & 0xAAAA).count_ones() + 8 * (present & 0x5555).count_ones())?;
    }
    // The sampling, size, window, depths, buffering and sizes of blocks.
    skip_numbers(bits, 2)?;
    bits.skip_bits((fields.chroma_format_idc == 3).into())?;
    skip_numbers(bits, 2)?;
    let has_window = bits.read_flag()?;
    skip_numbers(bits, 4 * u32::from(has_window) + 3)?;
    let orderings = if bits.read_flag()? { sub_layers + 1 } else { 1 };
    skip_numbers(bits, 3 * orderings + 6)?;
    if bits.read_flag()? && bits.read_flag()? {
        for (lists, numbers) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
            (0..lists).try_for_each(|_| {
                bits.read_flag().and_then(|own| skip_numbers(bits, if own { numbers } else { 1 }))
            })?;
        }
    }
    bits.skip_bits(3)?;
    if fields.pcm_enabled {
        bits.skip_bits(8)?;
        skip_numbers(bits, 2)?;
        bits.skip_bits(1)?;
    }
    // The sets of reference pictures.
    skip_numbers(bits, 1)?;
    for index in 0..fields.st_rps.len() {
        parse_st_ref_pic_set(bits, index, &fields.st_rps[..index], false)?;
    }
    if bits.read_flag()? {
        skip_numbers(bits, 1)?;
        bits.skip_bits(fields.lt_ref_pics.len() as u32 * (u32::from(fields.log2_max_poc_lsb) + 1))?;
    }
    bits.skip_bits(2)?;
    if bits.read_flag()? {
        signal.read(bits)?;
    }
    Ok(())
}
