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

use self::halves::{Size, gain};
pub(super) use self::transforms::transform_weights;
use self::transforms::{MAX_OUTPUTS, PATCH, POINTS, outputs, to_outputs, to_points};
use super::epilogue::Epilogue;
use crate::kernels::buffer::{LINE, Scratch};
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::matmul::{Panel, Panels, Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::Simd;

/// Writes `$body` out for each place along a patch, as the compiler will not unroll loops so long.
macro_rules! along_patch {
    ($place:ident => $body:expr) => {
        along_patch!($place => $body, 0 1 2 3 4 5)
    };
    ($place:ident => $body:expr, $($each:literal)*) => {
        [$({
            const $place: usize = $each;
            $body
        }),*]
    };
}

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

/// With any `steps`, the weights are those of [`halves`].
///
/// # Safety
/// `weights`, `input` and the epilogue must all have the sizes that `sweep` implies.
pub(super) unsafe fn convolve(
    weights: &Panels,
    steps: &[f32],
    sweep: &Sweep,
    input: &[f32],
    epilogue: Epilogue,
) {
    let zeros = &mut *Scratch::new(sweep.channels);
    zeros.fill(0.0);
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        match (sweep.geometry.kernel[2], steps.is_empty()) {
            (3, true) => {
                schedule::run(&Winograd::<3, false> { weights, steps, sweep, input, zeros, epilogue })
            }
            (3, false) => {
                schedule::run(&Winograd::<3, true> { weights, steps, sweep, input, zeros, epilogue })
            }
            (_, true) => {
                schedule::run(&Winograd::<4, false> { weights, steps, sweep, input, zeros, epilogue })
            }
            (_, false) => {
                schedule::run(&Winograd::<4, true> { weights, steps, sweep, input, zeros, epilogue })
            }
        }
    }
}

/// The three steps, for a window `TAPS` wide. If it is `NARROW`, a word of the points holds two channels.
struct Winograd<'a, const TAPS: usize, const NARROW: bool> {
    weights: &'a Panels,
    /// What 1 stands for in narrow weights, by point and then by column.
    steps: &'a [f32],
    sweep: &'a Sweep,
    input: &'a [f32],
    /// One pixel of padding.
    zeros: &'a [f32],
    epilogue: Epilogue<'a>,
}

/// Some patches over some frames of the output, and where their points and sums are kept.
struct Group {
    patches: Range<usize>,
    frames: Range<usize>,
    /// The rows of the points, which have more frames than the sums.
    input_rows: usize,
    points: Points,
    /// What 1 stands for in narrow points, by patch.
    steps: *mut f32,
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

    /// Where each pixel starts in the patch at a `corner` of the padded input.
    #[inline(always)]
    fn pixels_at(&self, [sample, frame, top, left]: [usize; 4]) -> [[*const f32; PATCH]; PATCH] {
        let Sweep { input: [frames, height, width], channels, geometry: Geometry { padding, .. }, .. } =
            *self.sweep;
        // Positions in the padding wrap around, and so fail the same test as those past the end.
        let (frame, top, left) =
            (frame.wrapping_sub(padding[0]), top.wrapping_sub(padding[1]), left.wrapping_sub(padding[2]));
        let mut pixels = [[self.zeros.as_ptr(); PATCH]; PATCH];
        for (dy, row) in pixels.iter_mut().enumerate() {
            let y = top.wrapping_add(dy);
            if frame < frames && y < height {
                let start = self
                    .input
                    .as_ptr()
                    .wrapping_add(self.sweep.input_row(sample, frame, y) * width * channels);
                for (dx, pixel) in row.iter_mut().enumerate() {
                    let x = left.wrapping_add(dx);
                    *pixel = if x < width { start.wrapping_add(x * channels) } else { *pixel };
                }
            }
        }
        pixels
    }

    /// Transforms one of a group's patches, in every frame.
    ///
    /// # Safety
    /// Only this thread may write that patch's points and step.
    #[inline(always)]
    unsafe fn transform_patch<S: Simd>(&self, simd: S, group: &Group, patch: usize) {
        let ([sample, first, top, left], patches) = (self.locate(group, patch), group.patches.len());
        let (frames, mut size) = (first..first + group.input_rows / patches, Size::new(simd));
        // SAFETY: each pixel has all its channels, and the group a step for each patch and a row for each frame.
        unsafe {
            for frame in frames.clone().filter(|_| NARROW) {
                for row in &self.pixels_at([sample, frame, top, left]) {
                    size.add(simd, row, self.sweep.channels);
                }
            }
            let step = if NARROW { size.step(simd) } else { 1.0 };
            group.steps.add(patch).write(step);
            for (index, frame) in frames.enumerate() {
                let pixels = &self.pixels_at([sample, frame, top, left]);
                self.transform_input(simd, group, index * patches + patch, pixels, step.recip());
            }
        }
    }

    /// Transforms a patch's `pixels` in one frame. Narrow points are multiplied by `inverse`.
    ///
    /// # Safety
    /// The group's points must have this `row`, and only this thread may write it.
    #[inline(always)]
    unsafe fn transform_input<S: Simd>(
        &self,
        simd: S,
        group: &Group,
        row: usize,
        pixels: &[[*const f32; PATCH]; PATCH],
        inverse: f32,
    ) {
        let (Sweep { input: [_, height, width], channels, .. }, points) = (*self.sweep, group.points);
        // Narrow patches are measured first, so it is the next one that has to be fetched.
        let ahead = channels * if NARROW { PATCH } else { Self::pixels_ahead(group, height, width) };
        for channel in (0..channels).step_by(S::LANES) {
            let lanes = S::LANES.min(channels - channel);
            // SAFETY: the lanes are inside each pixel, and the caller vouches for the row.
            unsafe {
                let down = along_patch!(X => to_points(simd, along_patch!(Y => {
                    let from = pixels[Y][X].add(channel);
                    simd.prefetch(from.wrapping_add(ahead));
                    simd.load_first(from, lanes)
                })));
                let mut to = points.at(0, row, channel / Self::CHANNELS_PER_WORD);
                along_patch!(Y => {
                    let across = to_points(simd, along_patch!(X => down[X][Y]));
                    along_patch!(X => {
                        if NARROW {
                            let factor = simd.splat(inverse * const { 1.0 / gain(Y * PATCH + X) });
                            simd.store_halves(to.cast(), simd.to_integers(simd.mul(across[X], factor)));
                        } else {
                            simd.store(to, across[X]);
                        }
                        to = to.wrapping_add(points.point_stride);
                    })
                });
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
            let (first_tap, end_tap) = match self.sweep.geometry.padding[0] {
                0 => (0, self.sweep.geometry.kernel[0]),
                _ => (
                    self.sweep.taps_inside(0, group.frames.start + last / patches).start,
                    self.sweep.taps_inside(0, group.frames.start + first / patches).end,
                ),
            };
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
    #[expect(unused_assignments, reason = "the pointers step past the last point")]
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
        let epilogue = Epilogue { ahead: 0, ..self.epilogue };
        let padded_columns = self.weights.columns.next_multiple_of(S::LANES);
        // SAFETY: the patch was transformed before its sums were made.
        let step = simd.splat(unsafe { *group.steps.add(row % group.patches.len()) });
        for column in (0..panel.width).step_by(S::LANES) {
            let (mut from, mut steps) =
                (sums.at(0, row, column), self.steps.as_ptr().wrapping_add(panel.columns.start + column));
            let across = along_patch!(_Y => to_outputs::<S, TAPS>(simd, along_patch!(_X => {
                // SAFETY: the caller vouches for the row, and each narrow point has a step for every column.
                let sum = unsafe {
                    if NARROW { simd.mul(simd.to_floats(simd.load(from)), simd.load(steps)) } else { simd.load(from) }
                };
                (from, steps) = (from.wrapping_add(sums.point_stride), steps.wrapping_add(padded_columns));
                sum
            })));
            let mut pixels = [[[simd.splat(0.0)]; MAX_OUTPUTS]; MAX_OUTPUTS];
            for x in 0..Self::OUTPUTS {
                let down = along_patch!(Y => across[Y][x]);
                for (y, sum) in to_outputs::<S, TAPS>(simd, down).into_iter().enumerate() {
                    pixels[y][x] = [if NARROW { simd.mul(sum, step) } else { sum }];
                }
            }
            let (channel, used) = (panel.columns.start + column, Self::OUTPUTS.min(width - left));
            for y in 0..Self::OUTPUTS.min(height - top) {
                for x in (0..Self::OUTPUTS).filter(|_| self.epilogue.ahead > 0) {
                    epilogue.prefetch(simd, corner + y * width + x + ahead, channel);
                }
                // SAFETY: the pixels are inside the output, in this task's patch.
                unsafe { epilogue.store(simd, pixels[y], corner + y * width, used, channel) };
            }
        }
    }
}
