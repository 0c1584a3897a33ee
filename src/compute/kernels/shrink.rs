//! Shrinking an RGB picture, each pixel the rounded mean of those that it covers.

use std::ops::Range;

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
        let (mut columns, height) = (vec![0i32; 3 * from + 4], output.len() / width);
        // A pixel is moved as four values, the last spare. Every cell is summed as if it were the widest, as a loop
        // over cells of uneven width would often be mispredicted.
        let (widest, mut means) = (from.div_ceil(width), vec![0.0; 3 * width + 1]);
        let shares: Vec<_> =
            cells.iter().map(|cell| ((cell.len() as f64).recip(), f64::from(cell.len() == widest))).collect();
        for (y, output) in output.chunks_mut(width).enumerate() {
            let rows = cell(y, pixels.len() / from, height);
            columns.fill(0);
            for row in pixels[rows.start * from..rows.end * from].chunks(from) {
                for (sum, &value) in columns.iter_mut().zip(row.as_flattened()) {
                    *sum += i32::from(value);
                }
            }
            let row_share = (rows.len() as f64).recip();
            for (x, (cell, &(share, has_last))) in cells.iter().zip(&shares).enumerate() {
                let own = &columns[3 * cell.start..][..3 * widest + 1];
                let column = |at: usize| own[3 * at..].first_chunk().unwrap_or(&[0; 4]).map(f64::from);
                let mut sum = column(widest - 1).map(|last| last * has_last);
                for next in (0..widest - 1).map(column) {
                    sum = std::array::from_fn(|lane| sum[lane] + next[lane]);
                }
                // The quarter settles a tie upwards.
                let mean = sum.map(|sum| (sum + 0.25) * (share * row_share));
                means[3 * x..][..4].copy_from_slice(&mean);
            }
            for (byte, mean) in output.as_flattened_mut().iter_mut().zip(&means) {
                *byte = (mean + ROUNDER).to_bits() as u8;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn each_pixel_is_the_rounded_mean_of_its_cell([from, rows, width, height] in [1..50usize, 1..50, 1..30, 1..30]) {
            let pixels: Vec<_> = (0..from * rows).map(|at| [1, 2, 3].map(|channel| (at * at * channel % 256) as u8)).collect();
            for (at, pixel) in shrink(&pixels, from, (width, height)).into_iter().enumerate() {
                let (across, down) = (cell(at % width, from, width), cell(at / width, rows, height));
                let members: Vec<_> = down.flat_map(|y| &pixels[y * from..][across.clone()]).collect();
                let sum = |channel: usize| members.iter().map(|member| usize::from(member[channel])).sum::<usize>();
                prop_assert_eq!(pixel, [0, 1, 2].map(|channel| ((2 * sum(channel) + members.len()) / (2 * members.len())) as u8));
            }
        }
    }
}
