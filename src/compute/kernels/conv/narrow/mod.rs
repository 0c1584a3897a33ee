//! Dense convolution in integers. Inputs and outputs stay floats.
//!
//! Each input's range is measured as it comes: a pixel's for a pointwise convolution, and otherwise a
//! sample's. So nothing is ever clipped, and no network needs calibrating.

mod input;
mod levels;
pub(super) mod pointwise;
mod weights;

pub(super) use self::input::Input;
pub(super) use self::levels::Scale;
pub(super) use self::weights::Weights;
use super::Filter;
use crate::kernels::geometry::Geometry;

/// Whether the products are enough of the work to repay narrowing the input.
pub(super) fn pays(&Filter { geometry, inputs, outputs, .. }: &Filter) -> bool {
    let skips_pixels = geometry.taps() < geometry.stride.into_iter().fold(1, usize::saturating_mul);
    let is_large = match geometry {
        Geometry::POINT => inputs >= 64 && outputs >= 64 && inputs * outputs >= 96 * 64,
        _ => inputs >= 16 && outputs >= 32,
    };
    inputs.is_multiple_of(4) && !skips_pixels && is_large
}
