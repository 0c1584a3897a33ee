//! The method's products in 16-bit integers. At 8 bits its transforms would magnify the rounding too much.
//!
//! By Cauchy and Schwarz, no sum overflows if the lengths of the two vectors multiply to under 2^31.

use super::transforms::{PATCH, POINTS};
use crate::kernels::conv::narrow::Weights;
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::Panels;
use crate::kernels::simd::{Simd, Words};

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

/// From the transformed floats. Each point's steps include its gain.
pub fn weights(floats: &Panels, sweep: &Sweep, words: Words) -> Weights {
    let longest_points =
        (MAX_LENGTH + (sweep.channels as f32).sqrt()) * (sweep.geometry.kernel[0] as f32).sqrt();
    let mut weights = Weights::of_length(floats, words, POINTS, 2.14e9 / longest_points);
    for (point, steps) in weights.steps.chunks_mut(floats.padded_columns()).take(POINTS).enumerate() {
        steps.iter_mut().for_each(|step| *step *= gain(point));
    }
    weights
}

/// The size of the pixels of one patch, through all its frames.
pub(super) struct Size<S: Simd> {
    /// In each lane, the greatest of a pixel's sums of squares. It spares adding up the lanes of every pixel.
    greatest: S::Vector,
    /// Not finite if any value was not.
    total: S::Vector,
}

impl<S: Simd> Size<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self { greatest: simd.splat(f32::MIN_POSITIVE), total: simd.splat(0.0) }
    }

    /// # Safety
    /// Each of the `pixels` must have so many `channels`.
    #[inline(always)]
    pub(super) unsafe fn add(&mut self, simd: S, pixels: &[*const f32; PATCH], channels: usize) {
        let mut squares = [simd.splat(0.0); PATCH];
        for channel in (0..channels).step_by(S::LANES) {
            for (sum, pixel) in squares.iter_mut().zip(pixels) {
                // SAFETY: the lanes are inside the pixel.
                let value = unsafe { simd.load_first(pixel.add(channel), S::LANES.min(channels - channel)) };
                *sum = simd.mul_add(value, value, *sum);
            }
        }
        for sum in squares {
            (self.greatest, self.total) = (simd.max(self.greatest, sum), simd.add(self.total, sum));
        }
    }

    /// What 1 stands for in its points, over their gain.
    #[inline(always)]
    pub(super) fn step(self, simd: S) -> f32 {
        let (value, length) = (simd.largest(self.greatest).sqrt(), simd.total(self.greatest).sqrt());
        (value / MAX_VALUE).max(length / MAX_LENGTH) + 0.0 * simd.total(self.total)
    }
}
