//! Dense convolution of a large picture by few weights, as in a stem, a row of the output at a time.
//!
//! A padded copy of such an input would cost much of what the arithmetic does, so only the windows
//! at the ends of a row are copied.

use std::ops::Range;

use super::epilogue::Epilogue;
use super::strip::{Part, Strip};
use crate::kernels::buffer::Scratch;
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::{Panels, Runs, TILE_ROWS};
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all, run_here};

/// Whether this beats the direct kernel: every row reads all the weights, and ends in a short tile.
pub(super) fn pays(sweep: &Sweep, weights: &Panels) -> bool {
    sweep.geometry.kernel[0] == 1
        && sweep.output[2] >= 4 * TILE_ROWS
        && weights.depth * weights.columns <= 1 << 15
}

/// # Safety
/// `weights`, `input` and the epilogue must all have the sizes that `sweep` implies, which has one time tap.
pub(super) unsafe fn convolve(weights: &Panels, sweep: &Sweep, input: &[f32], epilogue: Epilogue) {
    run_all(weights.set, &Rowwise { weights, sweep, input, epilogue });
}

/// The same for some rows of the output, on this thread.
///
/// # Safety
/// As for [`convolve`], and only this thread may write those rows.
pub(super) unsafe fn convolve_rows(
    weights: &Panels,
    sweep: &Sweep,
    input: &[f32],
    epilogue: Epilogue,
    rows: Range<usize>,
) {
    // SAFETY: the caller vouches for the rows.
    unsafe { run_here(weights.set, &Rowwise { weights, sweep, input, epilogue }, rows) };
}

/// A task is one row of the output.
struct Rowwise<'a> {
    weights: &'a Panels,
    sweep: &'a Sweep,
    input: &'a [f32],
    epilogue: Epilogue<'a>,
}

impl Rowwise<'_> {
    /// The columns of the output, cut so that only the first and last pieces read padding.
    fn pieces(&self) -> [Range<usize>; 3] {
        let Sweep { geometry, input: [.., inputs], output: [.., outputs], .. } = *self.sweep;
        let (kernel, stride, padding) = (geometry.kernel[2], geometry.stride[2], geometry.padding[2]);
        let start = padding.div_ceil(stride).next_multiple_of(TILE_ROWS).min(outputs);
        let inside = (inputs + padding + stride).saturating_sub(kernel) / stride;
        let end = if inside < outputs { start.max(inside - inside % TILE_ROWS) } else { outputs };
        [0..start, start..end, end..outputs]
    }

    /// Writes some columns of each of these rows of the input, counted with the padding.
    fn pad(&self, rows: &[f32], columns: &Range<usize>, padded: &mut [f32]) {
        let (width, margin) = (self.sweep.input[2], self.sweep.geometry.padding[2]);
        let (inside, channels) =
            (columns.start.max(margin)..columns.end.min(margin + width), self.sweep.channels);
        padded.fill(0.0);
        for (row, padded) in rows.chunks(width * channels).zip(padded.chunks_mut(columns.len() * channels)) {
            let values = &row[(inside.start - margin) * channels..][..inside.len() * channels];
            padded[(inside.start - columns.start) * channels..][..values.len()].copy_from_slice(values);
        }
    }
}

impl Tasks for Rowwise<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        self.sweep.output_rows()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let Self { weights, sweep, input, ref epilogue } = *self;
        let Sweep { geometry, channels, input: [.., width], output: [.., outputs], .. } = *sweep;
        let (kernel, stride, margin) = (geometry.kernel[2], geometry.stride[2], geometry.padding[2]);
        let (taps, first_tap) = sweep.rows_of_tap(sweep.output_row(task), 0);
        let rows = &input[taps.start * width * channels..taps.end * width * channels];

        for piece in self.pieces().into_iter().filter(|piece| !piece.is_empty()) {
            let columns = piece.start * stride..(piece.end - 1) * stride + kernel;
            let mut padded;
            let (corner, row_len) = if columns.start >= margin && columns.end <= margin + width {
                (rows[(columns.start - margin) * channels..].as_ptr(), width * channels)
            } else {
                padded = Scratch::new(taps.len() * columns.len() * channels);
                self.pad(rows, &columns, &mut padded);
                (padded.as_ptr(), columns.len() * channels)
            };
            let (pixels, spacing) =
                (task * outputs + piece.start..task * outputs + piece.end, stride * channels);
            let runs = Runs { count: taps.len(), len: kernel * channels, stride: row_len, step: 1 };
            let parts = &[Part { origin: corner.wrapping_sub(pixels.start * spacing), spacing, runs }];
            for index in 0..weights.count() {
                let (panel, first_row) = (&weights.panel(index), first_tap * runs.len);
                // SAFETY: the windows are inside the rows or their padded copy, the panel has a row
                // for each of their values, and the pixels are this task's.
                unsafe { Strip { parts, pixels: pixels.clone(), panel, first_row, epilogue }.multiply(simd) };
            }
        }
    }
}
