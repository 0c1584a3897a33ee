//! What a stream says about how its pictures are to be shown.

use rusty_h265::bits::{BitReader, OutOfData};

use crate::frame::{ColourMatrix, ColourRange, Colours};

/// The pixel aspects that H.264 and HEVC number from 1.
#[rustfmt::skip]
const ASPECTS: [(u32, u32); 16] = [
    (1, 1), (12, 11), (10, 11), (16, 11), (40, 33), (24, 11), (20, 11), (32, 11),
    (80, 33), (18, 11), (15, 11), (64, 33), (160, 99), (4, 3), (3, 2), (2, 1),
];

/// The default is how ffmpeg takes a stream that does not say.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::video) struct Signal {
    /// As it is coded, where the headers say.
    pub size: (usize, usize),
    pub colours: Colours,
    /// The width of a pixel over its height.
    pub pixel_aspect: Option<f64>,
    /// Frames a second.
    pub rate: Option<f64>,
    /// The columns and rows at the left and the top that are not part of the picture.
    pub margin: (usize, usize),
}

/// `None` if either is zero, which means that it is not stated.
pub(in crate::video) fn ratio(over: u64, under: u64) -> Option<f64> {
    (over > 0 && under > 0).then(|| over as f64 / under as f64)
}

impl Signal {
    /// Reads the start of the video usability information, which H.264 and HEVC share.
    pub(super) fn read(&mut self, bits: &mut BitReader) -> Result<(), OutOfData> {
        if bits.read_flag()? {
            let (width, height) = match bits.read_bits(8)? {
                255 => (bits.read_bits(16)?, bits.read_bits(16)?),
                number => ASPECTS.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default(),
            };
            self.pixel_aspect = ratio(width.into(), height.into());
        }
        let has_overscan = bits.read_flag()?;
        bits.skip_bits(has_overscan.into())?;
        if bits.read_flag()? {
            bits.skip_bits(3)?;
            self.colours.range = if bits.read_flag()? { ColourRange::Full } else { ColourRange::Limited };
            if bits.read_flag()? && matches!(bits.read_bits(24)? & 0xFF, 1 | 7 | 9) {
                self.colours.matrix = ColourMatrix::Bt709;
            }
        }
        let has_chroma_sites = bits.read_flag()?;
        skip_numbers(bits, 2 * u32::from(has_chroma_sites))
    }
}

/// Steps over numbers in the exponential Golomb code, signed or not.
pub(super) fn skip_numbers(bits: &mut BitReader, count: u32) -> Result<(), OutOfData> {
    (0..count).try_for_each(|_| bits.read_ue().map(drop))
}

/// A count of which only the lowest `bits` are stored, taken to be the nearest to the `last` one.
pub(in crate::video) fn unwrapped(low: u64, bits: u32, last: i64) -> i64 {
    let span = 1 << bits;
    last + (low as i64 - last + span / 2 - 1).rem_euclid(span) - (span / 2 - 1)
}
