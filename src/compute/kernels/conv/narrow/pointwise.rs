//! Pointwise convolution in integers, each pixel by its own range.

use std::ops::Range;

use super::Weights;
use super::levels::{self, Scale};
use crate::kernels::buffer::{LINE, Output, Scratch};
use crate::kernels::conv::epilogue::Epilogue;
use crate::kernels::conv::finish::Finish;
use crate::kernels::matmul::{Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all};

/// A group's words stay in the cache for the next panel.
const MAX_TILES: usize = 36;
/// With fewer words of weights than this, each group can read them all.
const MIN_SHARED_WEIGHTS: usize = 1 << 16;
/// With fewer tasks than this for each, threads wait long for the slowest.
const TASKS_PER_THREAD: usize = 2;

/// # Safety
/// As for [`pointwise::convolve`](crate::kernels::conv::pointwise::convolve).
pub unsafe fn convolve(weights: &Weights, pixels: usize, parts: &[&[f32]], epilogue: Epilogue) {
    let (panels, tiles) = (&weights.panels, pixels.div_ceil(TILE_ROWS));
    let (mut words, mut scales) = (Scratch::new(pixels * panels.depth), Scratch::new(2 * pixels));
    let (words, scales) = (Output::over(&mut words), Output::over(&mut scales));
    let parts = &Vec::from_iter(parts.iter().map(|&part| (part, part.len() / pixels)));
    let run = |step, groups| {
        let epilogue = Epilogue { ahead: 0, ..epilogue };
        run_all(panels.set, &Pointwise { weights, pixels, parts, words, scales, epilogue, step, groups });
    };
    let (for_cache, for_threads) =
        (tiles.div_ceil(MAX_TILES), TASKS_PER_THREAD * rayon::current_num_threads());
    let small_groups = for_cache.next_multiple_of(for_threads).min(tiles);
    if panels.depth * panels.columns < MIN_SHARED_WEIGHTS {
        return run(Step::Both, small_groups);
    }
    run(Step::Narrow, small_groups);
    run(Step::Multiply, for_cache.max(for_threads.div_ceil(panels.count())).min(tiles));
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// A task narrows one group of pixels.
    Narrow,
    /// A task multiplies one group by one panel.
    Multiply,
    /// A task narrows one group, and multiplies it by every panel.
    Both,
}

struct Pointwise<'a> {
    weights: &'a Weights,
    pixels: usize,
    /// Each with its channels.
    parts: &'a [(&'a [f32], usize)],
    /// For each pixel, a word for every row of the weights, and a [`Scale`].
    words: Output,
    scales: Output,
    epilogue: Epilogue<'a>,
    step: Step,
    groups: usize,
}

impl Pointwise<'_> {
    #[inline(always)]
    fn scale(&self, pixel: usize) -> *mut Scale {
        self.scales.at(2 * pixel).cast()
    }

    /// # Safety
    /// Only this thread may be at these pixels.
    #[inline(always)]
    unsafe fn narrow<S: Simd>(&self, simd: S, pixels: Range<usize>) {
        let mut to = self.words.at(pixels.start * self.weights.panels.depth).cast();
        // A tile at a time: its pixels' divisions overlap, and their values are still in the first-level cache.
        for first in pixels.clone().step_by(TILE_ROWS) {
            let tile = first..pixels.end.min(first + TILE_ROWS);
            // SAFETY: each pixel has a scale, and the parts' channels fill its words.
            unsafe {
                for pixel in tile.clone() {
                    let mut range = levels::Range::new(simd);
                    for &(part, channels) in self.parts {
                        range.add(simd, &part[pixel * channels..][..channels]);
                    }
                    self.scale(pixel).write(Scale::of(range.ends(simd), S::LOWEST_BYTE));
                }
                for pixel in tile {
                    for &(part, channels) in self.parts {
                        to = self.scale(pixel).read().narrow(
                            simd,
                            &part[pixel * channels..][..channels],
                            self.weights.panels.words,
                            to,
                        );
                    }
                }
            }
        }
    }

    /// # Safety
    /// The pixels must be narrowed, and only this thread may write that panel of their output.
    #[inline(always)]
    unsafe fn multiply<S: Simd>(&self, simd: S, pixels: Range<usize>, panel: usize, sums: &mut [f32]) {
        let (panels, epilogue) = (&self.weights.panels, &self.epilogue);
        let (panel, depth) = (&panels.panel(panel), panels.depth);
        for (index, first) in pixels.clone().step_by(TILE_ROWS).enumerate() {
            let pixels = first..pixels.end.min(first + TILE_ROWS);
            for pixel in pixels.clone() {
                for channel in panel.columns.clone().step_by(LINE) {
                    epilogue.prefetch(simd, pixel, channel);
                }
            }
            let tile = Tile {
                rows: std::array::from_fn(|row| {
                    self.words.at((first + row).min(pixels.end - 1) * depth).cast_const()
                }),
                rows_used: pixels.len(),
                runs: Runs { count: 1, len: depth, stride: 0, step: 1 },
                weights: panel.values.as_ptr(),
                width: panel.width,
                sums: sums.as_mut_ptr(),
                accumulate: false,
                upcoming: share_of_upcoming(panel.values.as_ptr_range().end, depth, panel.width, index),
            };
            // SAFETY: each row has a word for every row of the panel, and the caller vouches for the rest.
            unsafe {
                let narrow =
                    Some((self.weights, std::slice::from_raw_parts(self.scale(first), pixels.len())));
                tile.multiply_as(simd, panels.words);
                Finish { sums: tile.sums, pixels, panel, epilogue, narrow }.store(simd);
            }
        }
    }
}

impl Tasks for Pointwise<'_> {
    fn count(&self) -> usize {
        self.groups * if self.step == Step::Multiply { self.weights.panels.count() } else { 1 }
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (count, tiles) = (self.weights.panels.count(), self.pixels.div_ceil(TILE_ROWS));
        let (group, panels) = match self.step {
            Step::Narrow => (task, 0..0),
            Step::Multiply => (task / count, task % count..task % count + 1),
            Step::Both => (task, 0..count),
        };
        let [start, end] =
            [group, group + 1].map(|edge| self.pixels.min(edge * tiles / self.groups * TILE_ROWS));
        let mut sums = Scratch::new(TILE_ROWS * S::TILE_VECTORS * S::LANES);
        // SAFETY: the groups divide the pixels, and all are narrowed before a step that only multiplies.
        unsafe {
            if self.step != Step::Multiply {
                self.narrow(simd, start..end);
            }
            for panel in panels {
                self.multiply(simd, start..end, panel, &mut sums);
            }
        }
    }
}
