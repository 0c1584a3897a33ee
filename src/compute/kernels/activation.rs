//! The activations that a convolution can apply before it stores its result.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use super::simd::Simd;

/// An element-wise non-linearity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// `x`
    #[default]
    Identity,
    /// `max(x, 0)`
    Relu,
    /// `x` kept between 0 and 6.
    Relu6,
    /// `x` where it is positive, and `x` times this slope elsewhere.
    LeakyRelu(f32),
    /// `x * sigmoid(x)`
    Silu,
    /// GELU by its approximation with tanh.
    Gelu,
    /// `1 / (1 + e^-x)`
    Sigmoid,
}

impl Activation {
    /// Applies the activation with plain Candle ops, which pass gradients.
    pub fn apply(self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Identity => Ok(x.clone()),
            Self::Relu => relu(x),
            Self::Relu6 => relu(x)?.minimum(6.0),
            Self::LeakyRelu(slope) => {
                relu(x)?.affine(f64::from(1.0 - slope), 0.0)? + x.affine(slope.into(), 0.0)?
            }
            Self::Silu => x.silu(),
            Self::Gelu => x.gelu(),
            Self::Sigmoid => candle_nn::ops::sigmoid(x),
        }
    }

    #[inline(always)]
    pub(super) fn vector<S: Simd>(self, simd: S, x: S::Vector) -> S::Vector {
        // Zero comes first: on x86 the second operand wins against NaN, which must not be hidden.
        let zero = simd.splat(0.0);
        match self {
            Self::Identity => x,
            Self::Relu => simd.max(zero, x),
            Self::Relu6 => simd.min(simd.splat(6.0), simd.max(zero, x)),
            Self::LeakyRelu(slope) => leaky(simd, x, simd.splat(slope)),
            Self::Silu => simd.times_sigmoid(x, x),
            Self::Sigmoid => simd.sigmoid(x),
            Self::Gelu => {
                // (1 + tanh(u)) / 2 is sigmoid(2u).
                let slope = simd.mul_add(simd.mul(x, x), simd.splat(0.071_354_814), simd.splat(1.595_769));
                simd.times_sigmoid(x, simd.mul(x, slope))
            }
        }
    }
}

#[inline(always)]
pub(super) fn leaky<S: Simd>(simd: S, x: S::Vector, slopes: S::Vector) -> S::Vector {
    let zero = simd.splat(0.0);
    simd.mul_add(simd.min(zero, x), slopes, simd.max(zero, x))
}

/// Candle's own passes a gradient at exactly zero, where an absent input and a zero bias put it.
fn relu(x: &Tensor) -> Result<Tensor> {
    if x.track_op() { x * x.detach().gt(0.0)?.to_dtype(x.dtype())? } else { x.relu() }
}
