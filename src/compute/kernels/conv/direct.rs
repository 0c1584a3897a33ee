//! Dense convolution as a matrix product whose rows are read straight from the input.
//!
//! Channels last, one row of a window is one run of values, even with three channels. So stems
//! and strided layers take this path alike.

use super::epilogue::Epilogue;
use super::finish::Finish;
use super::padding::Padded;
use super::{Filter, narrow};
use crate::kernels::buffer::Scratch;
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::{Panels, Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::{InstructionSet, Simd};
use crate::kernels::tasks::{Tasks, run_all};

/// A task's tiles reuse each block of weights, and their sums stay in the first-level cache.
const MAX_TILES: usize = 18;
/// Rows of weights in a block, which stays in the second-level cache.
const BLOCK_DEPTH: usize = 640;

/// Lays weights out as `(T * H * W * in, out)`.
pub(super) fn pack(set: InstructionSet, filter: &Filter, weight: &[f32]) -> Panels {
    let taps = filter.geometry.taps();
    Panels::new(set, taps * filter.inputs, filter.outputs, |_, columns, width, panel| {
        for input in 0..filter.inputs {
            for (column, output) in columns.clone().enumerate() {
                let window = &weight[(output * filter.inputs + input) * taps..][..taps];
                for (tap, &value) in window.iter().enumerate() {
                    panel[(tap * filter.inputs + input) * width + column] = value;
                }
            }
        }
    })
}

/// # Safety
/// `weights`, `input` and the epilogue must all have the sizes that `sweep` implies.
pub(super) unsafe fn convolve(weights: &Panels, sweep: &Sweep, input: &[f32], epilogue: Epilogue) {
    run_all(weights.set, &Direct::new(weights, sweep, &Padded::new(input, sweep), epilogue));
}

/// The same in integers.
///
/// # Safety
/// As for [`convolve`].
pub(super) unsafe fn convolve_narrow(
    weights: &narrow::Weights,
    sweep: &Sweep,
    input: &[f32],
    epilogue: Epilogue,
) {
    let input = &narrow::Input::new(input, sweep, &weights.panels);
    let tasks = Direct::new(&weights.panels, &input.sweep, &input.padded, epilogue);
    run_all(weights.panels.set, &Direct { narrow: Some((weights, input)), ..tasks });
}

/// A task multiplies one group of pixels by one panel.
struct Direct<'a> {
    weights: &'a Panels,
    sweep: &'a Sweep,
    input: &'a Padded<'a>,
    epilogue: Epilogue<'a>,
    group_pixels: usize,
    /// Whether tasks are ordered to read the weights from memory once, rather than the input.
    panel_by_panel: bool,
    /// What the sums stand for, if they are integers.
    narrow: Option<(&'a narrow::Weights, &'a narrow::Input)>,
}

/// The windows of one tile's pixels.
#[derive(Clone, Copy, Default)]
struct Windows {
    corners: [usize; TILE_ROWS],
    /// Time taps outside this range see only padding, in all of the windows.
    first_tap: usize,
    end_tap: usize,
}

impl<'a> Direct<'a> {
    fn new(weights: &'a Panels, sweep: &'a Sweep, input: &'a Padded, epilogue: Epilogue<'a>) -> Self {
        let group_pixels = weights.rows_per_task(sweep.output_pixels(), MAX_TILES);
        let panel_by_panel = weights.depth * weights.columns > sweep.input_pixels() * sweep.channels;
        Self { weights, sweep, input, epilogue, group_pixels, panel_by_panel, narrow: None }
    }

    fn groups(&self) -> usize {
        self.sweep.output_pixels().div_ceil(self.group_pixels)
    }

    #[inline(always)]
    fn windows(&self, first_pixel: usize, pixels: usize) -> [Windows; MAX_TILES] {
        let (width, step) = (self.sweep.output[2], self.sweep.geometry.stride[2] * self.sweep.channels);
        let mut tiles = [Windows::default(); MAX_TILES];
        let mut pixel = 0;
        while pixel < pixels {
            let (row, x) =
                (self.sweep.output_row((first_pixel + pixel) / width), (first_pixel + pixel) % width);
            // Narrow padding stands for zero only once it has been summed with the rest.
            let all = self.narrow.map(|_| 0..self.sweep.geometry.kernel[0]);
            let (mut corner, taps) =
                (self.input.corner(row, x), all.unwrap_or(self.sweep.taps_inside(0, row[1])));
            let end = pixels.min(pixel + width - x);
            for (index, tile) in
                tiles.iter_mut().enumerate().take(end.div_ceil(TILE_ROWS)).skip(pixel / TILE_ROWS)
            {
                let (from, to) = (pixel % TILE_ROWS, TILE_ROWS.min(end - index * TILE_ROWS));
                // Spare rows repeat the last, until the next row of pixels takes them.
                tile.corners = std::array::from_fn(|row| {
                    if row < from { tile.corners[row] } else { corner + (row.min(to - 1) - from) * step }
                });
                tile.first_tap = if from == 0 { taps.start } else { tile.first_tap.min(taps.start) };
                tile.end_tap = tile.end_tap.max(taps.end);
                (pixel, corner) = (pixel + to - from, corner + (to - from) * step);
            }
        }
        tiles
    }
}

impl Tasks for Direct<'_> {
    fn count(&self) -> usize {
        self.groups() * self.weights.count()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (group, panel) = match self.panel_by_panel {
            true => (task % self.groups(), task / self.groups()),
            false => (task / self.weights.count(), task % self.weights.count()),
        };
        let panel = self.weights.panel(panel);
        let first_pixel = group * self.group_pixels;
        let pixels = self.group_pixels.min(self.sweep.output_pixels() - first_pixel);
        let tiles = &self.windows(first_pixel, pixels)[..pixels.div_ceil(TILE_ROWS)];
        let mut scratch = Scratch::new(self.group_pixels * panel.width);
        let sums = scratch.as_mut_ptr();

        let [time_taps, height, width] = self.sweep.geometry.kernel;
        let [_, frame_stride, row_stride, _] = self.input.strides;
        let run_len = width * self.sweep.channels;
        let runs_per_block = (BLOCK_DEPTH / run_len).max(1);
        for tap in 0..time_taps {
            for first_run in (0..height).step_by(runs_per_block) {
                let runs = Runs {
                    count: runs_per_block.min(height - first_run),
                    len: run_len,
                    stride: row_stride,
                    step: 1,
                };
                let depth = runs.count * run_len;
                let weights = panel.values[(tap * height + first_run) * run_len * panel.width..].as_ptr();
                let input = self.input.values()[tap * frame_stride + first_run * row_stride..].as_ptr();
                for (index, windows) in tiles.iter().enumerate() {
                    if !(windows.first_tap..windows.end_tap).contains(&tap) {
                        continue;
                    }
                    let tile = Tile {
                        rows: windows.corners.map(|corner| input.wrapping_add(corner)),
                        rows_used: pixels - index * TILE_ROWS,
                        runs,
                        weights,
                        width: panel.width,
                        sums: sums.wrapping_add(index * TILE_ROWS * panel.width),
                        accumulate: tap > windows.first_tap || first_run > 0,
                        upcoming: share_of_upcoming(
                            weights.wrapping_add(depth * panel.width),
                            depth,
                            panel.width,
                            index,
                        ),
                    };
                    // SAFETY: every window lies inside the padded input, the panel has a row for
                    // each of its values, and the scratch holds whole tiles.
                    unsafe { tile.multiply_as(simd, self.weights.words) };
                    if tap + 1 == windows.end_tap && first_run + runs.count == height {
                        let first = first_pixel + index * TILE_ROWS;
                        let pixels = first..first + tile.rows_used.min(TILE_ROWS);
                        let scales = self.narrow.map(|(weights, input)| (weights, input.scales(&pixels)));
                        let narrow = scales.as_ref().map(|(weights, scales)| (*weights, &scales[..]));
                        let (panel, epilogue) = (&panel, &self.epilogue);
                        // SAFETY: these sums are whole, and are this task's part of the output.
                        unsafe { Finish { sums: tile.sums, pixels, panel, epilogue, narrow }.store(simd) };
                    }
                }
            }
        }
    }
}
