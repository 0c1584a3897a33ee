//! Dense convolution in integers. Inputs and outputs stay floats.
//!
//! Each input's range is measured as it comes: a pixel's for a pointwise convolution, and otherwise a
//! sample's. So nothing is ever clipped, and no network needs calibrating.

mod input;
mod weights;

use std::ops::Range;

pub(super) use self::input::Input;
pub(super) use self::weights::Weights;
use super::Filter;
use crate::kernels::geometry::Geometry;
use crate::kernels::matmul::Panel;
use crate::kernels::simd::Simd;

/// Whether the products are enough of the work to repay narrowing the input.
pub(super) fn pays(&Filter { geometry, inputs, outputs, .. }: &Filter) -> bool {
    let is_pointwise = geometry == Geometry::POINT;
    inputs.is_multiple_of(4)
        && inputs >= if is_pointwise { 96 } else { 16 }
        && outputs >= if is_pointwise { 64 } else { 32 }
}

/// Turns a panel's sums for a run of pixels from integers into the floats that they stand for.
///
/// # Safety
/// `sums` must have a row as wide as the panel for each pixel, and the panel be of these weights.
#[inline(always)]
pub(super) unsafe fn widen<S: Simd>(
    simd: S,
    (weights, input): (&Weights, &Input),
    sums: *mut f32,
    pixels: Range<usize>,
    panel: &Panel,
) {
    let (steps, totals) = (&weights.steps[panel.columns.start..], &weights.totals[panel.columns.start..]);
    for (row, pixel) in pixels.enumerate() {
        let scale = input.scale(pixel);
        let (step, minus_zero) = (simd.splat(scale.step), simd.splat(-scale.zero));
        for column in (0..panel.width).step_by(S::LANES) {
            // SAFETY: the steps and totals are padded like the panels, and the caller vouches for the sums.
            unsafe {
                let sum = sums.add(row * panel.width + column);
                let centred = simd.mul_add(
                    minus_zero,
                    simd.load(totals.as_ptr().add(column)),
                    simd.to_floats(simd.load(sum)),
                );
                simd.store(sum, simd.mul(centred, simd.mul(step, simd.load(steps.as_ptr().add(column)))));
            }
        }
    }
}
