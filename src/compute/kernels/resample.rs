//! From the bytes of an RGB picture to a network's input, each pixel a mix of four.

use std::ops::Range;

use candle_core::{Result, Tensor, bail};

use super::buffer::{Output, Scratch};
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};

/// The two pixels of a row or column that one of the output is mixed from. What the weights lack
/// of 1 is fill.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Taps {
    pub at: [usize; 2],
    pub weights: [f32; 2],
}

/// What becomes of a mixed pixel: `(value - fill) * gain + offset`, in the output's order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Levels {
    pub bgr: bool,
    pub fill: f32,
    pub gain: [f32; 3],
    pub offset: [f32; 3],
}

/// Mixes a picture `width` wide into `(1, rows, columns, 3)`.
pub(crate) fn resample(
    pixels: &[[u8; 3]],
    width: usize,
    taps: [&[Taps]; 2],
    levels: Levels,
) -> Result<Tensor> {
    on_instructions(InstructionSet::best(), pixels, width, taps, levels)
}

fn on_instructions(
    set: InstructionSet,
    pixels: &[[u8; 3]],
    width: usize,
    [rows, columns]: [&[Taps]; 2],
    levels: Levels,
) -> Result<Tensor> {
    let used = || {
        let taps = columns.iter().flat_map(|taps| taps.at.into_iter().zip(taps.weights));
        taps.filter(|&(_, weight)| weight > 0.0).map(|(at, _)| at)
    };
    let (first, last) = (used().min().unwrap_or(0), used().max().unwrap_or(0));
    if last >= width || rows.iter().flat_map(|taps| taps.at).any(|y| (y + 1) * width > pixels.len()) {
        bail!("a tap is outside a picture of {} pixels, {width} wide", pixels.len());
    }
    let place = |x: usize| 3 * if levels.bgr { last - x } else { x - first };
    let in_row = |taps: &Taps| Taps { at: taps.at.map(|x| place(x.clamp(first, last))), ..*taps };
    let columns: &Vec<_> = &columns.iter().map(in_row).collect();
    let fill =
        |output| run_all(set, &Rows { pixels, width, used: first..last + 1, rows, columns, levels, output });
    // SAFETY: the tasks cover every row, and write all of each.
    unsafe { Output::tensor((1, rows.len(), columns.len(), 3).into(), fill) }
}

struct Rows<'a> {
    pixels: &'a [[u8; 3]],
    width: usize,
    /// The columns of the picture that any tap reads.
    used: Range<usize>,
    rows: &'a [Taps],
    /// Counted in values of the used columns. For BGR those are read backwards, channels and all.
    columns: &'a [Taps],
    levels: Levels,
    output: Output,
}

impl Rows<'_> {
    const PER_TASK: usize = 16;
}

impl Tasks for Rows<'_> {
    fn count(&self) -> usize {
        self.rows.len().div_ceil(Self::PER_TASK)
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let Levels { bgr, fill, gain, offset } = self.levels;
        // A pixel is moved as four values, so each row has one to spare.
        let [gain, offset] = [gain, offset].map(|[first, second, third]| [first, second, third, 0.0]);
        let (used, len) = (3 * self.used.len(), 3 * self.columns.len());
        let (mut mixed, mut row) = (Scratch::new(used + 1), Scratch::new(len + 1));
        mixed[used] = 0.0;
        for (y, Taps { at, weights }) in
            self.rows.iter().enumerate().skip(task * Self::PER_TASK).take(Self::PER_TASK)
        {
            let [upper, lower] = at.map(|y| self.pixels[y * self.width..][self.used.clone()].as_flattened());
            // Rows are skipped, so the processor does not foresee which come next.
            for y in self.rows.get(y + 1).into_iter().flat_map(|next| next.at) {
                for line in self.pixels[y * self.width..][self.used.clone()].as_flattened().chunks(64) {
                    simd.prefetch(line.as_ptr().cast());
                }
            }
            // The compiler vectorises these loops, for the instruction set that they are inlined into.
            let [above, below] = *weights;
            let mix = |(&upper, &lower): (&u8, &u8)| {
                (f32::from(upper) - fill) * above + (f32::from(lower) - fill) * below
            };
            let values = upper.iter().zip(lower).map(mix);
            if bgr {
                for (mixed, value) in mixed[..used].iter_mut().rev().zip(values) {
                    *mixed = value;
                }
            } else {
                for (mixed, value) in mixed.iter_mut().zip(values) {
                    *mixed = value;
                }
            }
            let (from, to) = (mixed.as_ptr(), row.as_mut_ptr());
            for (x, &Taps { at, weights }) in self.columns.iter().enumerate() {
                // SAFETY: taps are inside the used columns, and both rows have their spare value.
                unsafe {
                    let [left, right] = at.map(|at| from.add(at).cast::<[f32; 4]>().read());
                    let pixel = |lane: usize| {
                        (left[lane] * weights[0] + right[lane] * weights[1]) * gain[lane] + offset[lane]
                    };
                    to.add(3 * x).cast::<[f32; 4]>().write(std::array::from_fn(pixel));
                }
            }
            // SAFETY: the output's row is this task's.
            unsafe { self.output.at(y * len).copy_from_nonoverlapping(row.as_ptr(), len) };
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::{assert_close, flat, noise, seeded};

    fn taps(len: usize) -> impl Strategy<Value = Vec<Taps>> {
        let taps = ([0..len, 0..len], [0..3u8, 0..3]);
        let taps = taps.prop_map(|(at, weights)| Taps { at, weights: weights.map(|it| f32::from(it) / 4.0) });
        prop::collection::vec(taps, 1..40)
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn the_kernel_equals_mixing_each_value_by_itself(rows in taps(9), columns in taps(23), bgr: bool) {
            let picture = noise((9, 23, 3), 1).affine(127.0, 128.0).unwrap().round().unwrap();
            let bytes: Vec<u8> = flat(&picture).into_iter().map(|value| value as u8).collect();
            let levels = Levels { bgr, fill: 114.0, gain: [0.1, 0.2, 0.3], offset: [1.0, 2.0, 3.0] };
            let value = |row: &Taps, column: &Taps, channel: usize| {
                let level = |y: usize, x: usize| f32::from(bytes[3 * (23 * row.at[y] + column.at[x]) + if bgr { 2 - channel } else { channel }]);
                let mixed: f32 = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(y, x)| (level(y, x) - levels.fill) * row.weights[y] * column.weights[x]).iter().sum();
                mixed * levels.gain[channel] + levels.offset[channel]
            };
            let values = rows.iter().flat_map(|row| columns.iter().flat_map(|column| [0, 1, 2].map(|channel| value(row, column, channel))));
            let expected = Tensor::from_vec(values.collect(), (1, rows.len(), columns.len(), 3), picture.device()).unwrap();
            for set in InstructionSet::available() {
                assert_close(&on_instructions(set, bytes.as_chunks().0, 23, [&rows, &columns], levels).unwrap(), &expected, 1e-6);
            }
        }
    }
}
