//! Pointwise convolution: a plain matrix product, whose input channels may lie in several tensors.

use std::mem::MaybeUninit;

use super::epilogue::Epilogue;
use crate::kernels::matmul::{MAX_TILE_VECTORS, Panels, Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all, run_here};

/// A task's input stays in the cache for the next panel.
const MAX_TILES: usize = 16;

/// # Safety
/// Each of the `parts` must have `pixels` pixels, and together as many channels as the weights
/// have rows. The epilogue must have those pixels, and a channel for each column of the weights.
pub(super) unsafe fn convolve(weights: &Panels, pixels: usize, parts: &[&[f32]], epilogue: Epilogue) {
    let group_pixels = weights.rows_per_task(pixels, MAX_TILES);
    let parts: &Vec<_> = &parts.iter().map(|&part| (part, part.len() / pixels)).collect();
    run_all(weights.set, &Pointwise { weights, pixels, parts, epilogue, group_pixels });
}

/// The same for one part, on this thread.
///
/// # Safety
/// As for [`convolve`].
pub(super) unsafe fn convolve_here(weights: &Panels, pixels: usize, input: &[f32], epilogue: Epilogue) {
    let (parts, group_pixels) = (&[(input, weights.depth)], MAX_TILES * TILE_ROWS);
    let tasks = Pointwise { weights, pixels, parts, epilogue, group_pixels };
    // SAFETY: these are all the tasks, once.
    unsafe { run_here(weights.set, &tasks, 0..tasks.count()) };
}

/// A task multiplies one group of pixels by one panel.
struct Pointwise<'a> {
    weights: &'a Panels,
    pixels: usize,
    /// Each with its channels.
    parts: &'a [(&'a [f32], usize)],
    epilogue: Epilogue<'a>,
    group_pixels: usize,
}

impl Tasks for Pointwise<'_> {
    fn count(&self) -> usize {
        self.pixels.div_ceil(self.group_pixels) * self.weights.count()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let panel = self.weights.panel(task % self.weights.count());
        let start = task / self.weights.count() * self.group_pixels;
        let end = self.pixels.min(start + self.group_pixels);
        let mut scratch = [MaybeUninit::<S::Vector>::uninit(); TILE_ROWS * MAX_TILE_VECTORS];
        let sums = scratch.as_mut_ptr().cast::<f32>();

        for first in (start..end).step_by(TILE_ROWS) {
            let mut weights = panel.values;
            for (index, &(part, channels)) in self.parts.iter().enumerate() {
                let block;
                (block, weights) = weights.split_at(channels * panel.width);
                let tile = Tile {
                    rows: std::array::from_fn(|row| {
                        part.as_ptr().wrapping_add((first + row).min(end - 1) * channels)
                    }),
                    rows_used: end - first,
                    runs: Runs { count: 1, len: channels, stride: 0, step: 1 },
                    weights: block.as_ptr(),
                    width: panel.width,
                    sums,
                    accumulate: index > 0,
                    upcoming: share_of_upcoming(
                        weights.as_ptr(),
                        channels,
                        panel.width,
                        (first - start) / TILE_ROWS,
                    ),
                };
                // SAFETY: the rows are pixels of the part, the block has a row for each of its
                // channels, and the scratch holds a tile.
                unsafe { tile.multiply(simd) };
            }
            // Stored at once, so that waiting for the output's memory overlaps the next tile.
            // SAFETY: these sums were written above, and are this task's part of the output.
            unsafe { self.epilogue.store_panel(simd, sums, first..end.min(first + TILE_ROWS), &panel) };
        }
    }
}
