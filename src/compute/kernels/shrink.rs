//! Shrinking an RGB picture, each pixel the rounded mean of those that it covers.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

use super::constants::constant;
use super::simd::{InstructionSet, Simd, Vectorized};

/// Adding this rounds to a whole number, and leaves that in the lowest bits. A cast does not vectorise.
const ROUNDER: f64 = (1u64 << 52) as f64;

/// The pixels that the `index`th covers, when `from` of them become `to`.
fn cell(index: usize, from: usize, to: usize) -> Range<usize> {
    let start = index * from / to;
    start..((index + 1) * from / to).max(start + 1)
}

/// A picture `from` pixels wide at another width and height.
pub(crate) fn shrink(pixels: &[[u8; 3]], from: usize, (width, height): (usize, usize)) -> Vec<[u8; 3]> {
    let mut output = vec![[0; 3]; width * height];
    InstructionSet::best().vectorize(Shrink { pixels, from, width, output: &mut output });
    output
}

/// Plain loops, which the compiler vectorises for each instruction set.
struct Shrink<'a> {
    pixels: &'a [[u8; 3]],
    from: usize,
    width: usize,
    output: &'a mut [[u8; 3]],
}

impl Vectorized for Shrink<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self { pixels, from, width, output } = self;
        let cells: Vec<_> = (0..width).map(|x| cell(x, from, width)).collect();
        let (mut columns, height) = (vec![0i32; 3 * from + 1], output.len() / width);
        // A pixel is moved as four values, the last spare. A cell is the difference of two running
        // totals, as a loop over cells of uneven width would often be mispredicted.
        let (mut totals, mut means) = (vec![[0.0; 4]; from + 1], vec![0.0; 3 * width + 1]);
        let shares: Vec<_> = cells.iter().map(|cell| (cell.len() as f64).recip()).collect();
        for (y, output) in output.chunks_mut(width).enumerate() {
            let rows = cell(y, pixels.len() / from, height);
            columns.fill(0);
            for row in pixels[rows.start * from..rows.end * from].chunks(from) {
                for (sum, &value) in columns.iter_mut().zip(row.as_flattened()) {
                    *sum += i32::from(value);
                }
            }
            let mut total = [0.0; 4];
            for (stored, column) in totals[1..].iter_mut().zip(columns.windows(4).step_by(3)) {
                total = std::array::from_fn(|lane| total[lane] + f64::from(column[lane]));
                *stored = total;
            }
            let row_share = (rows.len() as f64).recip();
            for (x, (cell, share)) in cells.iter().zip(&shares).enumerate() {
                let (before, after) = (totals[cell.start], totals[cell.end]);
                // The quarter settles a tie upwards.
                let mean: [f64; 4] =
                    std::array::from_fn(|lane| (after[lane] - before[lane] + 0.25) * (share * row_share));
                means[3 * x..][..4].copy_from_slice(&mean);
            }
            for (byte, mean) in output.as_flattened_mut().iter_mut().zip(&means) {
                *byte = (mean + ROUNDER).to_bits() as u8;
            }
        }
    }
}

/// The same on any device, from `(H, W, 3)` to `(side, side, 3)`.
pub(crate) fn shrink_composed(picture: &Tensor, side: usize) -> Result<Tensor> {
    let (height, width, _) = picture.dims3()?;
    let members = |len: usize| {
        constant(&[len, side], picture.device(), || {
            let row = |index| (0..len).map(move |at| f32::from(cell(index, len, side).contains(&at)));
            Tensor::from_vec((0..side).flat_map(row).collect(), (side, len), &Device::Cpu)
        })
    };
    let (rows, columns) = (members(height)?, members(width)?);
    let bands = rows.matmul(&picture.flatten_from(1)?)?.reshape((side, width, 3))?;
    let sums = columns.matmul(&bands.transpose(0, 1)?.contiguous()?.flatten_from(1)?)?;
    let counts = rows.sum_keepdim(1)?.broadcast_mul(&columns.sum(1)?)?.unsqueeze(2)?;
    // Whole numbers sum exactly, and the quarter settles a tie upwards however division rounds.
    let sums = (sums.reshape((side, side, 3))?.transpose(0, 1)?.contiguous()? + 0.25)?;
    sums.broadcast_div(&counts)?.round()
}
