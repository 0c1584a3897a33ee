//! Depthwise convolution: each vector of channels is its own small sum over the window.

use std::ops::Range;

use super::Filter;
use super::epilogue::{Epilogue, specialised};
use crate::kernels::buffer::Aligned;
use crate::kernels::geometry::Sweep;
use crate::kernels::simd::{InstructionSet, Simd, Vectorized};
use crate::kernels::tasks::{Tasks, run_all, run_here};

/// For each vector of channels, a vector for each tap, and then a window's row of zeros.
pub(super) struct Weights {
    set: InstructionSet,
    /// With the zeros.
    taps: usize,
    values: Aligned,
}

impl Weights {
    pub(super) fn new(set: InstructionSet, filter: &Filter, weight: &[f32]) -> Self {
        let (lanes, taps) = (set.lanes(), filter.geometry.taps() + filter.geometry.kernel[2]);
        let mut values = Aligned::zeros(taps * filter.outputs.next_multiple_of(lanes));
        for (channel, window) in weight.chunks(filter.geometry.taps()).enumerate() {
            for (tap, &value) in window.iter().enumerate() {
                values[(channel / lanes * taps + tap) * lanes + channel % lanes] = value;
            }
        }
        Self { set, taps, values }
    }

    /// The taps of the vector that starts at `channel`.
    #[inline(always)]
    fn vectors(&self, channel: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(channel * self.taps)
    }
}

/// Rows of an input, each in the slot that its index gives, modulo their number.
#[derive(Clone, Copy)]
pub(super) struct Ring<'a> {
    pub values: &'a [f32],
    pub slots: usize,
}

impl<'a> Ring<'a> {
    pub(super) fn whole(values: &'a [f32]) -> Self {
        Self { values, slots: usize::MAX }
    }

    #[inline(always)]
    fn row(&self, sweep: &Sweep, index: usize) -> *const f32 {
        let slot = if index < self.slots { index } else { index % self.slots };
        self.values.as_ptr().wrapping_add(slot * sweep.input[2] * sweep.channels)
    }
}

/// # Safety
/// `weights`, `input` and the epilogue must all have the sizes that `sweep` implies.
pub(super) unsafe fn convolve(weights: &Weights, sweep: &Sweep, input: &[f32], epilogue: Epilogue) {
    run_all(weights.set, &Depthwise { weights, sweep, input: Ring::whole(input), epilogue });
}

/// The same for some rows of the output, on this thread.
///
/// # Safety
/// As for [`convolve`], but the input need hold only what those rows read. Only this thread may write them.
pub(super) unsafe fn convolve_rows(
    weights: &Weights,
    sweep: &Sweep,
    input: Ring,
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
    input: Ring<'a>,
    epilogue: Epilogue<'a>,
}

impl Depthwise<'_> {
    /// Any window, one pixel at a time.
    ///
    /// # Safety
    /// `task` must be this thread's.
    #[inline(always)]
    unsafe fn any_window<S: Simd>(&self, simd: S, task: usize) {
        let (sweep, Sweep { channels, output: [.., outputs], .. }) = (self.sweep, *self.sweep);
        let rows: Vec<_> =
            sweep.rows_under(task).map(|(tap, row)| (tap, self.input.row(sweep, row))).collect();
        for x in 0..outputs {
            for channel in (0..channels).step_by(S::LANES) {
                let (lanes, mut sum) = (self.epilogue.lanes::<S>(channel), simd.splat(0.0));
                // SAFETY: weights are padded, the taps are inside the input, and the pixel is in
                // this task's row.
                unsafe {
                    for &(first_tap, row) in &rows {
                        for dx in sweep.taps_inside(2, x) {
                            let weight =
                                simd.load(self.weights.vectors(channel).add((first_tap + dx) * S::LANES));
                            let value =
                                simd.load_first(row.add(sweep.source(2, x, dx) * channels + channel), lanes);
                            sum = simd.mul_add(value, weight, sum);
                        }
                    }
                    self.epilogue.store(simd, [[sum]], task * outputs + x, 1, channel);
                }
            }
        }
    }

    /// The usual case, a square, slides along the row. Its weights stay in registers, and so
    /// do the sums of the outputs that it has reached, so each input is loaded once.
    ///
    /// # Safety
    /// The window must be a square of this size and stride, and `task` this thread's.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    unsafe fn slide<S: Simd, const SIZE: usize, const STRIDE: usize>(
        &self,
        simd: S,
        epilogue: Epilogue,
        task: usize,
        [sample, t, y]: [usize; 3],
    ) {
        let Sweep { channels, input: [_, height, width], output: [.., outputs], .. } = *self.sweep;
        let (zero, inside) = (simd.splat(0.0), self.sweep.taps_inside(1, y));
        let [_, top, margin] = self.sweep.geometry.padding;
        // A row of padding is read as its neighbour, with weights of zero.
        let rows: [_; SIZE] = std::array::from_fn(|dy| {
            let row = (y * STRIDE + dy).saturating_sub(top).min(height - 1);
            self.input.row(self.sweep, self.sweep.input_row(sample, t, row))
        });
        let taps: [_; SIZE] =
            std::array::from_fn(|dy| if inside.contains(&dy) { dy * SIZE } else { SIZE * SIZE });
        for channel in (0..channels).step_by(S::LANES) {
            let lanes = epilogue.lanes::<S>(channel);
            let (mut weights, mut sums) = ([[zero; SIZE]; SIZE], [zero; SIZE]);
            // SAFETY: weights are padded, columns are checked against the width, and the pixels are
            // in this task's row.
            unsafe {
                let vectors = self.weights.vectors(channel);
                for dy in 0..SIZE {
                    for dx in 0..SIZE {
                        weights[dy][dx] = simd.load(vectors.add((taps[dy] + dx) * S::LANES));
                    }
                }
                // Each step reads the last columns of one output, from before the row starts.
                for x in -(((SIZE - 1 - margin) / STRIDE) as isize)..outputs as isize {
                    for last in SIZE - STRIDE..SIZE {
                        let column = (x * STRIDE as isize + (last as isize - margin as isize)) as usize;
                        if column < width {
                            for dy in 0..SIZE {
                                let value = simd.load_first(rows[dy].add(column * channels + channel), lanes);
                                for ahead in 0..last / STRIDE + 1 {
                                    sums[ahead] =
                                        simd.mul_add(value, weights[dy][last - ahead * STRIDE], sums[ahead]);
                                }
                            }
                        }
                    }
                    if let Ok(x) = usize::try_from(x) {
                        epilogue.store(simd, [[sums[0]]], task * outputs + x, 1, channel);
                    }
                    for ahead in 0..SIZE {
                        sums[ahead] = if ahead + 1 < SIZE { sums[ahead + 1] } else { zero };
                    }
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
        // SAFETY: the geometry is what each call needs, and the task is this thread's.
        unsafe {
            match (self.sweep.geometry.kernel, self.sweep.geometry.stride) {
                ([1, 3, 3], [1, 1, 1]) => simd.vectorize(Sliding::<3, 1>(self, task)),
                ([1, 3, 3], [1, 2, 2]) => simd.vectorize(Sliding::<3, 2>(self, task)),
                ([1, 5, 5], [1, 1, 1]) => simd.vectorize(Sliding::<5, 1>(self, task)),
                ([1, 5, 5], [1, 2, 2]) => simd.vectorize(Sliding::<5, 2>(self, task)),
                _ => self.any_window(simd, task),
            }
        }
    }
}

/// A task whose window is a constant.
struct Sliding<'a, const SIZE: usize, const STRIDE: usize>(&'a Depthwise<'a>, usize);

impl<const SIZE: usize, const STRIDE: usize> Vectorized for Sliding<'_, SIZE, STRIDE> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self(tasks, task) = self;
        let row = tasks.sweep.output_row(task);
        // SAFETY: only `Depthwise::run` gets here, with this geometry and a task of its thread.
        specialised!(tasks.epilogue, epilogue => unsafe { tasks.slide::<S, SIZE, STRIDE>(simd, epilogue, task, row) });
    }
}
