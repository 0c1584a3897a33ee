//! The method's products in 16-bit integers. At 8 bits its transforms would magnify the rounding too much.
//!
//! By Cauchy and Schwarz, no sum overflows if the lengths of the two vectors multiply to under 2^31.

use super::transform_weights;
use super::transforms::{PATCH, POINTS};
use crate::kernels::buffer::{Output, Scratch};
use crate::kernels::conv::narrow::Weights;
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::Panels;
use crate::kernels::matrix::Lanes;
use crate::kernels::simd::{Simd, Words};
use crate::kernels::tasks::{Tasks, run_all};

/// The most that a point's value can be, and the length of all its channels. With this ratio, the
/// points and the weights are rounded about equally.
const MAX_VALUE: f32 = 32_000.0;
const MAX_LENGTH: f32 = 3.0 * MAX_VALUE;

/// The most by which the transform can magnify the input at a point.
#[inline(always)]
pub(super) const fn gain(point: usize) -> f32 {
    const ALONG: [f32; PATCH] = [10.0, 10.0, 10.0, 6.0, 6.0, 10.0];
    ALONG[point / PATCH] * ALONG[point % PATCH]
}

/// From the direct kernel's. Each point's steps include its gain.
pub fn weights(direct: &Panels, sweep: &Sweep, words: Words) -> Weights {
    let longest_points =
        (MAX_LENGTH + (sweep.channels as f32).sqrt()) * (sweep.geometry.kernel[0] as f32).sqrt();
    let mut weights =
        Weights::of_length(&transform_weights(direct, sweep), words, POINTS, 2.14e9 / longest_points);
    for (point, steps) in weights.steps.chunks_mut(direct.padded_columns()).take(POINTS).enumerate() {
        steps.iter_mut().for_each(|step| *step *= gain(point));
    }
    weights
}

/// What the integers of one layer stand for.
#[derive(Clone, Copy)]
pub(super) struct Steps<'a> {
    /// By point and then by column.
    pub of_weights: &'a [f32],
    /// Over the gain, by sample.
    pub of_points: &'a [f32],
}

impl Steps<'_> {
    pub(super) const NONE: Self = Self { of_weights: &[], of_points: &[] };
}

/// [`Steps::of_points`]
pub(super) fn point_steps(input: &[f32], sweep: &Sweep, weights: &Panels) -> Vec<f32> {
    let mut steps = Scratch::new(sweep.input_pixels() / sweep.input[2]);
    run_all(weights.set, &Measuring { input, sweep, steps: Output::over(&mut steps) });
    // The sum lets no NaN be hidden.
    let largest = |rows: &[f32]| {
        rows.iter().fold(f32::MIN_POSITIVE.sqrt(), |most, &row| most.max(row) + 0.0 * (most + row))
    };
    steps.chunks(steps.len() / sweep.batch).map(largest).collect()
}

/// A task finds the step that one row of the input needs.
struct Measuring<'a> {
    input: &'a [f32],
    sweep: &'a Sweep,
    steps: Output,
}

impl Tasks for Measuring<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        self.sweep.input_pixels() / self.sweep.input[2]
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (len, mut square, mut length) =
            (self.sweep.input[2] * self.sweep.channels, simd.splat(0.0), 0f32);
        let mut faults = 0.0;
        for pixel in self.input[task * len..][..len].chunks_exact(self.sweep.channels) {
            let mut sum = simd.splat(0.0);
            for at in (0..pixel.len()).step_by(S::LANES) {
                let value = pixel.lanes_at(simd, at);
                let own = simd.mul(value, value);
                (sum, square) = (simd.add(sum, own), simd.max(square, own));
            }
            let own = simd.total(sum);
            (length, faults) = (if own > length { own } else { length }, faults + 0.0 * own);
        }
        let step = (simd.largest(square).sqrt() / MAX_VALUE).max(length.sqrt() / MAX_LENGTH) + faults;
        // SAFETY: there is a step for each task.
        unsafe { self.steps.at(task).write(step) };
    }
}
