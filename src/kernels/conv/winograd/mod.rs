//! Winograd's F(4 x 4, 3 x 3) and F(3 x 3, 4 x 4): a quarter of a convolution's multiplications.
//!
//! Each 6 x 6 patch of input becomes 36 points, each point has a matrix product of its own over
//! the channels, and the 36 results become the outputs. Time taps only make the products deeper,
//! so a frame is transformed once however many outputs read it. A task takes a few patches through
//! all three steps, so the points never leave the cache.

pub(super) mod phases;
mod transforms;

use std::ops::Range;

pub(super) use self::transforms::transform_weights;
use self::transforms::{MAX_OUTPUTS, PATCH, POINTS, outputs, to_outputs, to_points};
use super::epilogue::Epilogue;
use crate::kernels::buffer::{LINE, Scratch};
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::{Panel, Panels, Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all};

/// Longer clips are cut, to bound a task's memory.
const MAX_FRAMES: usize = 16;

/// Whether this beats the direct kernel. With few patches, reading four times the weights costs
/// more than is saved; with few channels, the transforms do.
pub(super) fn pays(sweep: &Sweep, columns: usize) -> bool {
    let weights = sweep.geometry.taps() * sweep.channels * columns;
    let enough_rows = if weights > 1 << 20 { 24 } else { 6 };
    matches!(sweep.geometry.kernel, [_, 3, 3] | [_, 4, 4])
        && sweep.geometry.stride == [1; 3]
        && sweep.channels >= if sweep.geometry.kernel[2] == 4 { 12 } else { 16 }
        && patch_count(sweep) * sweep.output[0] >= enough_rows
}

fn patch_count(sweep: &Sweep) -> usize {
    let side = outputs(sweep.geometry.kernel[2]);
    sweep.batch * sweep.output[1].div_ceil(side) * sweep.output[2].div_ceil(side)
}

/// # Safety
/// `weights`, `input` and the epilogue must all have the sizes that `sweep` implies.
pub(super) unsafe fn convolve(weights: &Panels, sweep: &Sweep, input: &[f32], epilogue: Epilogue) {
    match sweep.geometry.kernel[2] {
        3 => run_all(weights.set, &divide::<3>(weights, sweep, input, epilogue)),
        _ => run_all(weights.set, &divide::<4>(weights, sweep, input, epilogue)),
    }
}

fn divide<'a, const TAPS: usize>(
    weights: &'a Panels,
    sweep: &'a Sweep,
    input: &'a [f32],
    epilogue: Epilogue<'a>,
) -> Winograd<'a, TAPS> {
    let threads = rayon::current_num_threads();
    let (patches, spans) = (patch_count(sweep), sweep.output[0].div_ceil(MAX_FRAMES));
    let frames = sweep.output[0].div_ceil(spans);

    // Weights that stay in the cache want small tasks, so that the points do too. Larger ones are
    // read again by every task, so want many rows.
    let cached = weights.depth * weights.columns <= 1 << 18;
    let rows = if cached { 24 } else { 96 };
    let groups = (patches * frames).div_ceil(rows).min(patches);
    let mut group_patches = patches.div_ceil(groups);
    if group_patches * frames > TILE_ROWS && frames == 1 {
        group_patches = group_patches.next_multiple_of(TILE_ROWS);
    }
    if patches.div_ceil(group_patches) * spans * weights.count() < threads {
        group_patches = patches.div_ceil(threads);
    }
    let groups = patches.div_ceil(group_patches) * spans;
    // Splitting the panels repeats the input transform, so is done only to keep threads busy.
    let splits =
        if groups >= 4 * threads || groups % threads == 0 { 1 } else { threads.min(weights.count()) };

    Winograd { weights, sweep, input, epilogue, group_patches, frames, spans, splits }
}

/// A task takes a group of patches, over a span of frames, through a share of the panels.
struct Winograd<'a, const TAPS: usize> {
    weights: &'a Panels,
    sweep: &'a Sweep,
    input: &'a [f32],
    epilogue: Epilogue<'a>,
    group_patches: usize,
    frames: usize,
    spans: usize,
    splits: usize,
}

/// For each of the 36 points, a matrix with a row for each frame and patch, in that order.
#[derive(Clone, Copy)]
struct Points {
    start: *mut f32,
    row_stride: usize,
    point_stride: usize,
}

impl Points {
    fn point_stride(rows: usize, width: usize) -> usize {
        // An odd number of cache lines keeps the points from competing for one set of the cache.
        ((rows * width).div_ceil(LINE) | 1) * LINE
    }

    #[inline(always)]
    fn at(self, point: usize, row: usize, column: usize) -> *mut f32 {
        self.start.wrapping_add(point * self.point_stride + row * self.row_stride + column)
    }
}

impl<const TAPS: usize> Winograd<'_, TAPS> {
    const OUTPUTS: usize = outputs(TAPS);

    /// The sample of a patch, and the output row and column where it starts.
    #[inline(always)]
    fn locate(&self, patch: usize) -> [usize; 3] {
        let (down, across) =
            (self.sweep.output[1].div_ceil(Self::OUTPUTS), self.sweep.output[2].div_ceil(Self::OUTPUTS));
        [patch / across / down, patch / across % down * Self::OUTPUTS, patch % across * Self::OUTPUTS]
    }

    /// How far on the pixels are that the task comes to soon. A patch's short rows are more than
    /// the processor's own prefetching follows.
    #[inline(always)]
    fn pixels_ahead(&self, height: usize, width: usize) -> usize {
        if self.frames > 1 { height * width } else { 2 * Self::OUTPUTS }
    }

    /// Transforms one patch of one frame of the padded input.
    ///
    /// # Safety
    /// `points` must have this `row`, with room for the channels in whole vectors.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    unsafe fn transform_input<S: Simd>(
        &self,
        simd: S,
        [sample, top, left]: [usize; 3],
        frame: usize,
        points: Points,
        row: usize,
    ) {
        let Sweep { input: [frames, height, width], channels, geometry, .. } = *self.sweep;
        // Positions in the padding wrap around, and so fail the same test as those past the end.
        let [frame, top, left] = [
            frame.wrapping_sub(geometry.padding[0]),
            top.wrapping_sub(geometry.padding[1]),
            left.wrapping_sub(geometry.padding[2]),
        ];
        let (zero, ahead) = (simd.splat(0.0), self.pixels_ahead(height, width));
        for channel in (0..channels).step_by(S::LANES) {
            let lanes = S::LANES.min(channels - channel);
            let mut across = [[zero; PATCH]; PATCH];
            for dy in 0..PATCH {
                let y = top.wrapping_add(dy);
                if frame >= frames || y >= height {
                    continue;
                }
                let start = self.sweep.input_row_start(sample, frame, y);
                let mut pixels = [zero; PATCH];
                for dx in 0..PATCH {
                    let x = left.wrapping_add(dx);
                    if x < width {
                        // SAFETY: the pixel is inside the input, and the lanes inside the pixel.
                        pixels[dx] = unsafe {
                            simd.load_first(self.input.as_ptr().add((start + x) * channels + channel), lanes)
                        };
                        simd.prefetch(
                            self.input.as_ptr().wrapping_add((start + x + ahead) * channels + channel),
                        );
                    }
                }
                across[dy] = to_points(simd, pixels);
            }
            for x in 0..PATCH {
                let column =
                    [across[0][x], across[1][x], across[2][x], across[3][x], across[4][x], across[5][x]];
                let column = to_points(simd, column);
                for y in 0..PATCH {
                    // SAFETY: the caller vouches for the row.
                    unsafe { simd.store(points.at(y * PATCH + x, row, channel), column[y]) };
                }
            }
        }
    }

    /// # Safety
    /// `points` must hold the input of `frames`, and `sums` have room for them in whole tiles.
    #[inline(always)]
    unsafe fn multiply<S: Simd>(
        &self,
        simd: S,
        panel: &Panel,
        points: Points,
        sums: Points,
        frames: &Range<usize>,
        patches: usize,
    ) {
        let (channels, rows) = (self.sweep.channels, frames.len() * patches);
        let depth = self.sweep.geometry.kernel[0] * channels;
        for (point, weights) in panel.values.chunks(depth * panel.width).enumerate() {
            for first in (0..rows).step_by(TILE_ROWS) {
                let last = rows.min(first + TILE_ROWS) - 1;
                // Time taps that see only padding are skipped.
                let first_tap = self.sweep.taps_inside(0, frames.start + last / patches).start;
                let end_tap = self.sweep.taps_inside(0, frames.start + first / patches).end;
                let tile = Tile {
                    rows: std::array::from_fn(|row| {
                        points.at(point, last.min(first + row) + first_tap * patches, 0).cast_const()
                    }),
                    rows_used: rows - first,
                    runs: Runs {
                        count: end_tap - first_tap,
                        len: channels,
                        stride: patches * points.row_stride,
                        step: 1,
                    },
                    weights: weights[first_tap * channels * panel.width..].as_ptr(),
                    width: panel.width,
                    sums: sums.at(point, first, 0),
                    accumulate: false,
                    upcoming: share_of_upcoming(
                        weights.as_ptr_range().end,
                        depth,
                        panel.width,
                        first / TILE_ROWS,
                    ),
                };
                // SAFETY: the caller vouches for the points and sums, and the weights have a row
                // for each channel of each time tap.
                unsafe { tile.multiply(simd) };
            }
        }
    }

    /// Transforms one row of sums and stores those of its pixels that are inside the output.
    ///
    /// # Safety
    /// `sums` must have this `row`, and the patch, frame and panel must be this task's.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    unsafe fn transform_output<S: Simd>(
        &self,
        simd: S,
        [sample, top, left]: [usize; 3],
        frame: usize,
        panel: &Panel,
        sums: Points,
        row: usize,
    ) {
        let [frames, height, width] = self.sweep.output;
        let ahead = self.pixels_ahead(height, width);
        let corner = ((sample * frames + frame) * height + top) * width + left;
        for column in (0..panel.width).step_by(S::LANES) {
            let mut across = [[simd.splat(0.0); MAX_OUTPUTS]; PATCH];
            for y in 0..PATCH {
                let mut points = [simd.splat(0.0); PATCH];
                for x in 0..PATCH {
                    // SAFETY: the caller vouches for the row.
                    points[x] = unsafe { simd.load(sums.at(y * PATCH + x, row, column)) };
                }
                across[y] = to_outputs::<S, TAPS>(simd, points);
            }
            let mut pixels = [[simd.splat(0.0); MAX_OUTPUTS]; MAX_OUTPUTS];
            for x in 0..Self::OUTPUTS {
                pixels[x] = to_outputs::<S, TAPS>(
                    simd,
                    [across[0][x], across[1][x], across[2][x], across[3][x], across[4][x], across[5][x]],
                );
            }
            for y in 0..Self::OUTPUTS.min(height - top) {
                for x in 0..Self::OUTPUTS.min(width - left) {
                    self.epilogue.prefetch(
                        simd,
                        corner + y * width + x + ahead,
                        panel.columns.start + column,
                    );
                    // SAFETY: the pixel is inside the output, in this task's patch.
                    unsafe {
                        self.epilogue.store(
                            simd,
                            pixels[x][y],
                            corner + y * width + x,
                            panel.columns.start + column,
                        )
                    };
                }
            }
        }
    }
}

impl<const TAPS: usize> Tasks for Winograd<'_, TAPS> {
    const IN_STEP: bool = true;

    fn count(&self) -> usize {
        patch_count(self.sweep).div_ceil(self.group_patches) * self.spans * self.splits
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (split, span, group) =
            (task % self.splits, task / self.splits % self.spans, task / self.splits / self.spans);
        let patches =
            group * self.group_patches..patch_count(self.sweep).min((group + 1) * self.group_patches);
        let frames = span * self.frames..self.sweep.output[0].min((span + 1) * self.frames);
        let panels =
            self.weights.count() * split / self.splits..self.weights.count() * (split + 1) / self.splits;

        let input_frames = frames.len() + self.sweep.geometry.kernel[0] - 1;
        let row_stride = self.sweep.channels.next_multiple_of(S::LANES);
        let point_stride = Points::point_stride(input_frames * patches.len(), row_stride);
        let sum_stride = Points::point_stride(
            (frames.len() * patches.len()).next_multiple_of(TILE_ROWS),
            self.weights.panel(0).width,
        );
        let mut scratch = Scratch::new(POINTS * (point_stride + sum_stride));
        let points = Points { start: scratch.as_mut_ptr(), row_stride, point_stride };

        // SAFETY: the scratch has the rows that are counted above, and tasks share no patch, frame
        // and panel.
        unsafe {
            for frame in 0..input_frames {
                for (index, patch) in patches.clone().enumerate() {
                    self.transform_input(
                        simd,
                        self.locate(patch),
                        frames.start + frame,
                        points,
                        frame * patches.len() + index,
                    );
                }
            }
            for panel in panels {
                let panel = self.weights.panel(panel);
                let sums = Points {
                    start: points.at(POINTS, 0, 0),
                    row_stride: panel.width,
                    point_stride: sum_stride,
                };
                self.multiply(simd, &panel, points, sums, &frames, patches.len());
                for frame in 0..frames.len() {
                    for (index, patch) in patches.clone().enumerate() {
                        self.transform_output(
                            simd,
                            self.locate(patch),
                            frames.start + frame,
                            &panel,
                            sums,
                            frame * patches.len() + index,
                        );
                    }
                }
            }
        }
    }
}
