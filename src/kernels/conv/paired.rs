//! A convolution and the pointwise one after it, a band of rows at a time, so that what passes
//! between them never leaves a core's cache.

use super::epilogue::Epilogue;
use super::{depthwise, pointwise, rowwise};
use crate::kernels::buffer::{Output, Scratch};
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::Panels;
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all};

/// About the most values in a band.
const BAND_VALUES: usize = 1 << 13;
/// Each band reads all the pointwise weights, which fewer pixels than this do not repay.
const MIN_BAND_PIXELS: usize = 24;

/// The rows in a band, given the first convolution's sweep and outputs, unless some thread would have none.
pub(super) fn band_rows(sweep: &Sweep, channels: usize) -> Option<usize> {
    let (threads, values) = (rayon::current_num_threads(), sweep.output_pixels() * channels);
    let rows = sweep.output_rows().div_ceil(values.div_ceil(BAND_VALUES).next_multiple_of(threads));
    (rows * sweep.output[2] >= MIN_BAND_PIXELS && sweep.output_rows().div_ceil(rows) >= threads)
        .then_some(rows)
}

/// The weights of a kernel that can make any rows by themselves.
#[derive(Clone, Copy)]
pub(super) enum ByRows<'a> {
    Depthwise(&'a depthwise::Weights),
    Dense(&'a Panels),
}

/// A task is one band.
pub(super) struct Paired<'a> {
    pub sweep: &'a Sweep,
    pub input: &'a [f32],
    pub band_rows: usize,
    /// This epilogue's output is not used.
    pub first: (ByRows<'a>, Epilogue<'a>),
    pub pointwise: (&'a Panels, Epilogue<'a>),
}

impl Paired<'_> {
    /// # Safety
    /// The weights, the input and the epilogues must all have the sizes that the sweep implies.
    pub(super) unsafe fn convolve(&self) {
        run_all(self.pointwise.0.set, self);
    }
}

impl Tasks for Paired<'_> {
    fn count(&self) -> usize {
        self.sweep.output_rows().div_ceil(self.band_rows)
    }

    unsafe fn run<S: Simd>(&self, _: S, task: usize) {
        let Self { sweep, input, band_rows, first: (weights, first), pointwise: (panels, second) } = *self;
        let rows = task * band_rows..sweep.output_rows().min((task + 1) * band_rows);
        let (start, pixels) = (rows.start * sweep.output[2], rows.len() * sweep.output[2]);
        let mut band = Scratch::new(pixels * first.channels);
        let output = Output::over(&mut band).numbered_from(start * first.channels);
        let first = Epilogue { output, ahead: 0, ..first };
        // SAFETY: the band holds just these rows, and their part of the output is this task's.
        unsafe {
            match weights {
                ByRows::Depthwise(weights) => depthwise::convolve_rows(weights, sweep, input, first, rows),
                ByRows::Dense(weights) => rowwise::convolve_rows(weights, sweep, input, first, rows),
            }
            pointwise::convolve_here(panels, start..start + pixels, &band, second);
        }
    }
}
