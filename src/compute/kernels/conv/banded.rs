//! Neighbouring convolutions a band of rows at a time, so that what passes between them never
//! leaves a core's cache.

use std::ops::Range;

use super::depthwise::{self, Ring};
use super::epilogue::Epilogue;
use super::{pointwise, rowwise};
use crate::kernels::buffer::Scratch;
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::Panels;
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all};

/// About the most values in a band.
const BAND_VALUES: usize = 1 << 13;
/// Each band reads all the pointwise weights, which fewer pixels than this do not repay.
const MIN_BAND_PIXELS: usize = 24;
/// Fewer values than this stay in the second-level cache anyway.
const MIN_EXPANDED_VALUES: usize = 1 << 17;

/// The rows in a band, given the window's sweep and outputs, unless some thread would have none.
pub(super) fn band_rows(sweep: &Sweep, channels: usize) -> Option<usize> {
    let (threads, values) = (rayon::current_num_threads(), sweep.output_pixels() * channels);
    let rows = sweep.output_rows().div_ceil(values.div_ceil(BAND_VALUES).next_multiple_of(threads));
    (rows * sweep.output[2] >= MIN_BAND_PIXELS && sweep.output_rows().div_ceil(rows) >= threads)
        .then_some(rows)
}

/// Whether a depthwise convolution's input is best made as it is needed. Each thread makes the rows
/// above its own again, so it must have many.
pub(super) fn expanding_pays(sweep: &Sweep) -> bool {
    let [time_taps, height, _] = sweep.geometry.kernel;
    time_taps == 1
        && sweep.input[2] >= MIN_BAND_PIXELS
        && sweep.input_pixels() * sweep.channels >= MIN_EXPANDED_VALUES
        && sweep.input[1] >= 4 * height * rayon::current_num_threads()
}

/// A pointwise convolution.
pub(super) type Pointwise<'a> = (&'a Panels, Epilogue<'a>);

/// A convolution that can make any of its rows by themselves.
#[derive(Clone, Copy)]
pub(super) enum Window<'a> {
    Dense(&'a Panels),
    Depthwise(&'a depthwise::Weights),
    /// With the pointwise one before it, as in MobileNetV2.
    Expanded(Pointwise<'a>, &'a depthwise::Weights),
}

/// A task is one band, or with an expansion a thread's share of them. Only the last epilogue's
/// output is used.
pub(super) struct Banded<'a> {
    /// The window's.
    pub sweep: &'a Sweep,
    pub input: &'a [f32],
    pub band_rows: usize,
    pub window: (Window<'a>, Epilogue<'a>),
    pub last: Pointwise<'a>,
}

impl Banded<'_> {
    /// # Safety
    /// The weights, the input and the epilogues must all have the sizes that the sweep implies.
    pub(super) unsafe fn convolve(&self) {
        run_all(self.last.0.set, self);
    }

    fn task_rows(&self) -> usize {
        match self.window.0 {
            Window::Expanded(..) => self.sweep.output_rows().div_ceil(rayon::current_num_threads()),
            _ => self.band_rows,
        }
    }

    /// Calls `window` to make some rows, and takes them through the last convolution.
    ///
    /// # Safety
    /// `window` must write those rows, and their part of the output must be this thread's.
    unsafe fn band(&self, rows: Range<usize>, window: impl FnOnce(Epilogue, Range<usize>)) {
        let (epilogue, width) = (self.window.1, self.sweep.output[2]);
        let (pixels, (panels, last)) = (rows.start * width..rows.end * width, self.last);
        let mut band = Scratch::new(pixels.len() * epilogue.channels);
        window(epilogue.redirected(&mut band, pixels.start), rows);
        // SAFETY: the caller vouches for both.
        unsafe { pointwise::convolve_here(panels, pixels, &band, last) };
    }

    /// # Safety
    /// These rows of the output must be this thread's.
    unsafe fn expanded(&self, (panels, first): Pointwise, weights: &depthwise::Weights, rows: Range<usize>) {
        let (sweep, width, slots) = (self.sweep, self.sweep.input[2], self.sweep.geometry.kernel[1]);
        let (mut ring, mut made) = (Scratch::new(slots * width * sweep.channels), 0);
        let mut one_row = |epilogue: Epilogue, row: usize| {
            let (needed, _) = sweep.rows_of_tap(sweep.output_row(row), 0);
            for index in needed.start.max(made)..needed.end {
                let slot = &mut ring[index % slots * width * sweep.channels..][..width * sweep.channels];
                let input = &self.input[index * width * panels.depth..][..width * panels.depth];
                // SAFETY: the input and the slot each hold these pixels.
                unsafe { pointwise::convolve_here(panels, 0..width, input, first.redirected(slot, 0)) };
            }
            made = needed.end;
            // SAFETY: the ring now holds every row that this one reads.
            unsafe {
                depthwise::convolve_rows(
                    weights,
                    sweep,
                    Ring { values: &ring, slots },
                    epilogue,
                    row..row + 1,
                )
            };
        };
        for start in rows.clone().step_by(self.band_rows) {
            let band = start..rows.end.min(start + self.band_rows);
            // SAFETY: every row of the band is made, and the caller vouches for them.
            unsafe { self.band(band, |epilogue, rows| rows.for_each(|row| one_row(epilogue, row))) };
        }
    }
}

impl Tasks for Banded<'_> {
    fn count(&self) -> usize {
        self.sweep.output_rows().div_ceil(self.task_rows())
    }

    unsafe fn run<S: Simd>(&self, _: S, task: usize) {
        let (sweep, input, len) = (self.sweep, self.input, self.task_rows());
        let rows = task * len..sweep.output_rows().min((task + 1) * len);
        // SAFETY: each window writes the rows that it is given, and they are this task's.
        unsafe {
            match self.window.0 {
                Window::Dense(weights) => {
                    self.band(rows, |epilogue, rows| {
                        rowwise::convolve_rows(weights, sweep, input, epilogue, rows)
                    });
                }
                Window::Depthwise(weights) => self.band(rows, |epilogue, rows| {
                    depthwise::convolve_rows(weights, sweep, Ring::whole(input), epilogue, rows);
                }),
                Window::Expanded(first, weights) => self.expanded(first, weights, rows),
            }
        }
    }
}
