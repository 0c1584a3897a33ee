//! A depthwise convolution and the pointwise one after it, a band of rows at a time, so that what
//! passes between them never leaves a core's cache.

use super::epilogue::Epilogue;
use super::{depthwise, pointwise};
use crate::kernels::buffer::{Output, Scratch};
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::Panels;
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all};

/// About the most values in a band.
const BAND_VALUES: usize = 1 << 13;
/// Each band reads all the pointwise weights, which fewer pixels than this do not repay.
const MIN_BAND_PIXELS: usize = 24;

/// The rows in a band, given the depthwise convolution's sweep, unless some thread would have none.
pub(super) fn band_rows(sweep: &Sweep) -> Option<usize> {
    let (threads, values) = (rayon::current_num_threads(), sweep.output_pixels() * sweep.channels);
    let rows = sweep.output_rows().div_ceil(values.div_ceil(BAND_VALUES).next_multiple_of(threads));
    (rows * sweep.output[2] >= MIN_BAND_PIXELS && sweep.output_rows().div_ceil(rows) >= threads)
        .then_some(rows)
}

/// A task is one band.
pub(super) struct Separable<'a> {
    pub sweep: &'a Sweep,
    pub input: &'a [f32],
    pub band_rows: usize,
    /// This epilogue's output is not used.
    pub depthwise: (&'a depthwise::Weights, Epilogue<'a>),
    pub pointwise: (&'a Panels, Epilogue<'a>),
}

impl Separable<'_> {
    /// # Safety
    /// The weights, the input and the epilogues must all have the sizes that the sweep implies.
    pub(super) unsafe fn convolve(&self) {
        run_all(self.pointwise.0.set, self);
    }
}

impl Tasks for Separable<'_> {
    fn count(&self) -> usize {
        self.sweep.output_rows().div_ceil(self.band_rows)
    }

    unsafe fn run<S: Simd>(&self, _: S, task: usize) {
        let Self { sweep, input, band_rows, depthwise: (filters, first), pointwise: (panels, second) } =
            *self;
        let rows = task * band_rows..sweep.output_rows().min((task + 1) * band_rows);
        let (start, pixels) = (rows.start * sweep.output[2], rows.len() * sweep.output[2]);
        let mut band = Scratch::new(pixels * sweep.channels);
        let output = Output::over(&mut band).numbered_from(start * sweep.channels);
        // SAFETY: the band holds just these rows, and their part of the output is this task's.
        unsafe {
            depthwise::convolve_rows(filters, sweep, input, Epilogue { output, ahead: 0, ..first }, rows);
            pointwise::convolve_here(panels, pixels, &band, second.after(start));
        }
    }
}
