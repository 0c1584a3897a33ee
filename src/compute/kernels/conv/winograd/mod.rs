//! Winograd's F(4 x 4, 3 x 3) and F(3 x 3, 4 x 4): a quarter of a convolution's multiplications.
//!
//! Each 6 x 6 patch of input becomes 36 points, each point has a matrix product of its own over
//! the channels, and the 36 results become the outputs. Time taps only make the products deeper,
//! so a frame is transformed once however many outputs read it.

pub(super) mod halves;
pub(super) mod phases;
mod schedule;
mod transforms;

use std::ops::Range;

use self::halves::{Steps, gain};
pub(super) use self::transforms::transform_weights;
use self::transforms::{MAX_OUTPUTS, PATCH, POINTS, outputs, to_outputs, to_points};
use super::epilogue::Epilogue;
use super::narrow;
use crate::kernels::buffer::LINE;
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::{Panel, Panels, Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::Simd;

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
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        match sweep.geometry.kernel[2] {
            3 => schedule::run(&Winograd::<3, false> { weights, sweep, input, epilogue, steps: Steps::NONE }),
            _ => schedule::run(&Winograd::<4, false> { weights, sweep, input, epilogue, steps: Steps::NONE }),
        }
    }
}

/// The same for a window 3 wide, with the weights of [`halves`].
///
/// # Safety
/// As for [`convolve`].
pub(super) unsafe fn convolve_narrow(
    weights: &narrow::Weights,
    sweep: &Sweep,
    input: &[f32],
    epilogue: Epilogue,
) {
    let steps =
        Steps { of_weights: &weights.steps, of_points: &halves::point_steps(input, sweep, &weights.panels) };
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        schedule::run(&Winograd::<3, true> { weights: &weights.panels, sweep, input, epilogue, steps })
    };
}

/// The three steps, for a window `TAPS` wide. If it is `NARROW`, a word of the points holds two channels.
struct Winograd<'a, const TAPS: usize, const NARROW: bool> {
    steps: Steps<'a>,
    weights: &'a Panels,
    sweep: &'a Sweep,
    input: &'a [f32],
    epilogue: Epilogue<'a>,
}

/// Some patches over some frames of the output, and where their points and sums are kept.
struct Group {
    patches: Range<usize>,
    frames: Range<usize>,
    /// The rows of the points, which have more frames than the sums.
    input_rows: usize,
    points: Points,
    sum_stride: usize,
}

// SAFETY: using the points is unsafe, and those who do keep to disjoint parts.
unsafe impl Sync for Group {}

impl Group {
    /// The rows of the sums.
    fn rows(&self) -> Range<usize> {
        0..self.frames.len() * self.patches.len()
    }

    /// The `slot`th sums after the points, for this panel.
    fn sums(&self, slot: usize, panel: &Panel) -> Points {
        let start = self.points.at(POINTS, 0, slot * POINTS * self.sum_stride);
        Points { start, row_stride: panel.width, point_stride: self.sum_stride }
    }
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

impl<const TAPS: usize, const NARROW: bool> Winograd<'_, TAPS, NARROW> {
    const CHANNELS_PER_WORD: usize = 1 + NARROW as usize;
    const OUTPUTS: usize = outputs(TAPS);

    /// The sample and frame of a group's row, and the output row and column where its patch starts.
    #[inline(always)]
    fn locate(&self, group: &Group, row: usize) -> [usize; 4] {
        let (frame, patch) =
            (group.frames.start + row / group.patches.len(), group.patches.start + row % group.patches.len());
        let (down, across) =
            (self.sweep.output[1].div_ceil(Self::OUTPUTS), self.sweep.output[2].div_ceil(Self::OUTPUTS));
        [patch / across / down, frame, patch / across % down * Self::OUTPUTS, patch % across * Self::OUTPUTS]
    }

    /// How far on the pixels are that the task comes to soon. A patch's short rows are more than
    /// the processor's own prefetching follows.
    #[inline(always)]
    fn pixels_ahead(group: &Group, height: usize, width: usize) -> usize {
        if group.frames.len() > 1 { height * width } else { 2 * Self::OUTPUTS }
    }

    /// Transforms one patch of one frame of the padded input.
    ///
    /// # Safety
    /// The group's points must have this `row`, and only this thread may write it.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    unsafe fn transform_input<S: Simd>(&self, simd: S, group: &Group, row: usize) {
        let ([sample, frame, top, left], points) = (self.locate(group, row), group.points);
        let Sweep { input: [frames, height, width], channels, geometry, .. } = *self.sweep;
        // Positions in the padding wrap around, and so fail the same test as those past the end.
        let [frame, top, left] = [
            frame.wrapping_sub(geometry.padding[0]),
            top.wrapping_sub(geometry.padding[1]),
            left.wrapping_sub(geometry.padding[2]),
        ];
        let (zero, ahead) = (simd.splat(0.0), Self::pixels_ahead(group, height, width));
        let inverse = if NARROW { self.steps.of_points[sample].recip() } else { 1.0 };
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
                    let to = points.at(y * PATCH + x, row, channel / Self::CHANNELS_PER_WORD);
                    // SAFETY: the caller vouches for the row.
                    unsafe {
                        if NARROW {
                            let scaled =
                                simd.mul(column[y], simd.splat(inverse * gain(y * PATCH + x).recip()));
                            simd.store_halves(to.cast(), simd.to_integers(scaled));
                        } else {
                            simd.store(to, column[y]);
                        }
                    }
                }
            }
        }
    }

    /// Multiplies one point by its `weights` in a panel, and meanwhile fetches the `next`.
    ///
    /// # Safety
    /// The group's points must be made, and only this thread may write that point of its `sums`.
    #[inline(always)]
    unsafe fn multiply<S: Simd>(
        &self,
        simd: S,
        group: &Group,
        point: usize,
        weights: &[f32],
        sums: Points,
        next: *const f32,
    ) {
        let (channels, rows, patches) =
            (self.sweep.channels / Self::CHANNELS_PER_WORD, group.rows().len(), group.patches.len());
        let (points, width, depth) =
            (group.points, sums.row_stride, self.sweep.geometry.kernel[0] * channels);
        for first in (0..rows).step_by(TILE_ROWS) {
            let last = rows.min(first + TILE_ROWS) - 1;
            // Time taps that see only padding are skipped.
            let first_tap = self.sweep.taps_inside(0, group.frames.start + last / patches).start;
            let end_tap = self.sweep.taps_inside(0, group.frames.start + first / patches).end;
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
                weights: weights[first_tap * channels * width..].as_ptr(),
                width,
                sums: sums.at(point, first, 0),
                accumulate: false,
                upcoming: share_of_upcoming(next, depth, width, first / TILE_ROWS),
            };
            // SAFETY: the caller vouches for the points and sums, and the weights have a row for
            // each channel of each time tap.
            unsafe { if NARROW { tile.multiply_as(simd, self.weights.words) } else { tile.multiply(simd) } };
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
        group: &Group,
        row: usize,
        panel: &Panel,
        sums: Points,
    ) {
        let [sample, frame, top, left] = self.locate(group, row);
        let [frames, height, width] = self.sweep.output;
        let ahead = Self::pixels_ahead(group, height, width);
        let corner = ((sample * frames + frame) * height + top) * width + left;
        let padded_columns = self.weights.columns.next_multiple_of(S::LANES);
        let step = simd.splat(if NARROW { self.steps.of_points[sample] } else { 1.0 });
        for column in (0..panel.width).step_by(S::LANES) {
            let mut across = [[simd.splat(0.0); MAX_OUTPUTS]; PATCH];
            for y in 0..PATCH {
                let mut points = [simd.splat(0.0); PATCH];
                for x in 0..PATCH {
                    // SAFETY: the caller vouches for the row.
                    points[x] = unsafe { simd.load(sums.at(y * PATCH + x, row, column)) };
                    if NARROW {
                        let at = (y * PATCH + x) * padded_columns + panel.columns.start + column;
                        // SAFETY: each point has a step for every column of the panels.
                        let step = unsafe { simd.load(self.steps.of_weights.as_ptr().add(at)) };
                        points[x] = simd.mul(simd.to_floats(points[x]), step);
                    }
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
                            if NARROW { simd.mul(pixels[x][y], step) } else { pixels[x][y] },
                            corner + y * width + x,
                            panel.columns.start + column,
                        )
                    };
                }
            }
        }
    }
}
