//! Pointwise convolution: a plain matrix product, whose input channels may lie in several tensors.

use std::ops::Range;

use super::epilogue::Epilogue;
use super::strip::{Part, Strip};
use crate::kernels::matmul::{Panels, Runs, TILE_ROWS};
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all, run_here};

/// A task's input stays in the cache for the next panel.
const MAX_TILES: usize = 16;

/// # Safety
/// Each of the `parts` must have `pixels` pixels, and together as many channels as the weights
/// have rows. The epilogue must have those pixels, and a channel for each column of the weights.
pub(super) unsafe fn convolve(weights: &Panels, pixels: usize, parts: &[&[f32]], epilogue: Epilogue) {
    let group_pixels = weights.rows_per_task(pixels, MAX_TILES);
    let parts: &Vec<_> = &parts.iter().map(|values| part(values.as_ptr(), values.len() / pixels)).collect();
    run_all(weights.set, &Pointwise { weights, pixels: 0..pixels, parts, epilogue, group_pixels });
}

/// The same on this thread, for an input that holds only some of the pixels.
///
/// # Safety
/// As for [`convolve`], and only this thread may write those pixels.
pub(super) unsafe fn convolve_here(
    weights: &Panels,
    pixels: Range<usize>,
    input: &[f32],
    epilogue: Epilogue,
) {
    let origin = input.as_ptr().wrapping_sub(pixels.start * weights.depth);
    let (parts, group_pixels) = (&[part(origin, weights.depth)], MAX_TILES * TILE_ROWS);
    let tasks = Pointwise { weights, pixels, parts, epilogue, group_pixels };
    // SAFETY: these are all the tasks, once.
    unsafe { run_here(weights.set, &tasks, 0..tasks.count()) };
}

fn part(origin: *const f32, channels: usize) -> Part {
    Part { origin, spacing: channels, runs: Runs { count: 1, len: channels, stride: 0, step: 1 } }
}

/// A task multiplies one group of pixels by one panel.
struct Pointwise<'a> {
    weights: &'a Panels,
    pixels: Range<usize>,
    parts: &'a [Part],
    epilogue: Epilogue<'a>,
    group_pixels: usize,
}

impl Tasks for Pointwise<'_> {
    fn count(&self) -> usize {
        self.pixels.len().div_ceil(self.group_pixels) * self.weights.count()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let Self { weights, parts, ref epilogue, group_pixels, .. } = *self;
        let panel = &weights.panel(task % weights.count());
        let start = self.pixels.start + task / weights.count() * group_pixels;
        let pixels = start..self.pixels.end.min(start + group_pixels);
        // SAFETY: the parts have these pixels and the panel's depth, and this much of the output is the task's.
        unsafe { Strip { parts, pixels, panel, first_row: 0, epilogue }.multiply(simd) };
    }
}
