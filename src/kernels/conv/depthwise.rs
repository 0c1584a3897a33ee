//! Depthwise convolution: each vector of channels is its own small sum over the window.

use std::ops::Range;

use super::Filter;
use super::epilogue::{Epilogue, specialised};
use crate::kernels::buffer::Aligned;
use crate::kernels::geometry::{Geometry, Sweep, for_each_tap};
use crate::kernels::simd::{InstructionSet, Simd};
use crate::kernels::tasks::{Tasks, run_all, run_here};

/// Weights as `(taps, C)`, each row padded to whole vectors.
pub(super) struct Weights {
    set: InstructionSet,
    width: usize,
    values: Aligned,
}

impl Weights {
    pub(super) fn new(set: InstructionSet, filter: &Filter, weight: &[f32]) -> Self {
        let (taps, width) = (filter.geometry.taps(), filter.outputs.next_multiple_of(set.lanes()));
        let mut values = Aligned::zeros(taps * width);
        for (index, &value) in weight.iter().enumerate() {
            values[index % taps * width + index / taps] = value;
        }
        Self { set, width, values }
    }
}

/// # Safety
/// `weights`, `input` and the epilogue must all have the sizes that `sweep` implies.
pub(super) unsafe fn convolve(weights: &Weights, sweep: &Sweep, input: &[f32], epilogue: Epilogue) {
    run_all(weights.set, &Depthwise { weights, sweep, input, epilogue });
}

/// The same for some rows of the output, on this thread.
///
/// # Safety
/// As for [`convolve`], and only this thread may write those rows.
pub(super) unsafe fn convolve_rows(
    weights: &Weights,
    sweep: &Sweep,
    input: &[f32],
    epilogue: Epilogue,
    rows: Range<usize>,
) {
    // SAFETY: the caller vouches for the rows.
    unsafe { run_here(weights.set, &Depthwise { weights, sweep, input, epilogue }, rows) };
}

/// A task is one row of the output.
struct Depthwise<'a> {
    weights: &'a Weights,
    sweep: &'a Sweep,
    input: &'a [f32],
    epilogue: Epilogue<'a>,
}

impl Depthwise<'_> {
    /// Any window, one pixel at a time.
    ///
    /// # Safety
    /// `task` must be this thread's.
    #[inline(always)]
    unsafe fn any_window<S: Simd>(&self, simd: S, task: usize, row: [usize; 3]) {
        let Sweep { channels, output: [.., outputs], .. } = *self.sweep;
        for x in 0..outputs {
            for channel in (0..channels).step_by(S::LANES) {
                let (lanes, mut sum) = (S::LANES.min(channels - channel), simd.splat(0.0));
                // SAFETY: rows of weights are padded, the taps are inside the input, and the pixel
                // is in this task's row.
                unsafe {
                    for_each_tap!(self.sweep, row, x, (tap, pixel) => {
                        let weight = simd.load(self.weights.values.as_ptr().add(tap * self.weights.width + channel));
                        sum = simd.mul_add(simd.load_first(self.input.as_ptr().add(pixel * channels + channel), lanes), weight, sum);
                    });
                    self.epilogue.store(simd, sum, task * outputs + x, channel);
                }
            }
        }
    }

    /// The usual case, a padded 3 x 3 window, slides along the row with its weights and its last
    /// columns in registers.
    ///
    /// # Safety
    /// The geometry must be `Geometry::square(3, STRIDE)`, and `task` this thread's.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    unsafe fn slide<S: Simd, const STRIDE: usize>(
        &self,
        simd: S,
        epilogue: Epilogue,
        task: usize,
        [sample, t, y]: [usize; 3],
    ) {
        let Sweep { channels, input: [_, height, width], output: [.., outputs], .. } = *self.sweep;
        let (zero, inside) = (simd.splat(0.0), self.sweep.taps_inside(1, y));
        // A row of padding is read as its neighbour, with weights of zero.
        let rows = [0, 1, 2].map(|dy| {
            self.sweep.input_row_start(sample, t, (y * STRIDE + dy).clamp(1, height) - 1) * channels
        });
        for channel in (0..channels).step_by(S::LANES) {
            let lanes = S::LANES.min(channels - channel);
            let (mut weights, mut window) = ([[zero; 3]; 3], [[zero; 3]; 3]);
            // SAFETY: rows of weights are padded, columns are checked against the width, and the
            // pixels are in this task's row.
            unsafe {
                let input = self.input.as_ptr().add(channel);
                for dy in 0..3 {
                    for dx in 0..3 {
                        if inside.contains(&dy) {
                            weights[dy][dx] = simd.load(
                                self.weights
                                    .values
                                    .as_ptr()
                                    .add((3 * dy + dx) * self.weights.width + channel),
                            );
                        }
                    }
                    if STRIDE == 1 {
                        window[dy][2] = simd.load_first(input.add(rows[dy]), lanes);
                    }
                }
                for x in 0..outputs {
                    let (middle, mut sums) = (x * STRIDE, [zero; 3]);
                    for dy in 0..3 {
                        let at = input.add(rows[dy] + middle * channels);
                        let right =
                            if middle + 1 < width { simd.load_first(at.add(channels), lanes) } else { zero };
                        window[dy] = match STRIDE {
                            1 => [window[dy][1], window[dy][2], right],
                            _ => [window[dy][2], simd.load_first(at, lanes), right],
                        };
                        for dx in 0..3 {
                            sums[dy] = simd.mul_add(window[dy][dx], weights[dy][dx], sums[dy]);
                        }
                    }
                    epilogue.store(
                        simd,
                        simd.add(simd.add(sums[0], sums[1]), sums[2]),
                        task * outputs + x,
                        channel,
                    );
                }
            }
        }
    }

    /// A padded 5 x 5 window is too large to keep in registers, so a strip of outputs is kept there
    /// instead, and each input is loaded once for all that read it.
    ///
    /// # Safety
    /// The geometry must be `Geometry::square(5, STRIDE)`, and `task` this thread's.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    unsafe fn strips<S: Simd, const STRIDE: usize>(&self, simd: S, task: usize, [sample, t, y]: [usize; 3]) {
        const STRIP: usize = 8;
        let Sweep { channels, input: [.., width], output: [.., outputs], .. } = *self.sweep;
        let (zero, epilogue) = (simd.splat(0.0), self.epilogue);
        for first in (0..outputs).step_by(STRIP) {
            for channel in (0..channels).step_by(S::LANES) {
                let (lanes, mut sums) = (S::LANES.min(channels - channel), [zero; STRIP]);
                for dy in self.sweep.taps_inside(1, y) {
                    let row = self.sweep.input_row_start(sample, t, y * STRIDE + dy - 2);
                    let (mut weights, mut inputs) = ([zero; 5], [zero; 2 * STRIP + 3]);
                    // SAFETY: rows of weights are padded, and columns are checked against the width.
                    unsafe {
                        for dx in 0..5 {
                            let at = (5 * dy + dx) * self.weights.width + channel;
                            weights[dx] = simd.load(self.weights.values.as_ptr().add(at));
                        }
                        for column in 0..(STRIP - 1) * STRIDE + 5 {
                            let x = (first * STRIDE + column).wrapping_sub(2);
                            if x < width {
                                let at = self.input.as_ptr().add((row + x) * channels + channel);
                                inputs[column] = simd.load_first(at, lanes);
                            }
                        }
                    }
                    for x in 0..STRIP {
                        for dx in 0..5 {
                            sums[x] = simd.mul_add(inputs[x * STRIDE + dx], weights[dx], sums[x]);
                        }
                    }
                }
                for x in 0..STRIP.min(outputs - first) {
                    // SAFETY: the pixel is in this task's row.
                    unsafe { epilogue.store(simd, sums[x], task * outputs + first + x, channel) };
                }
            }
        }
    }
}

impl Tasks for Depthwise<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        self.sweep.output_rows()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let row = self.sweep.output_row(task);
        // SAFETY: the geometry is what each call needs, and the task is this thread's.
        unsafe {
            match self.sweep.geometry {
                geometry if geometry == Geometry::square(3, 1) => {
                    specialised!(self.epilogue, epilogue => self.slide::<S, 1>(simd, epilogue, task, row));
                }
                geometry if geometry == Geometry::square(3, 2) => {
                    self.slide::<S, 2>(simd, self.epilogue, task, row)
                }
                geometry if geometry == Geometry::square(5, 1) => self.strips::<S, 1>(simd, task, row),
                geometry if geometry == Geometry::square(5, 2) => self.strips::<S, 2>(simd, task, row),
                _ => self.any_window(simd, task, row),
            }
        }
    }
}
