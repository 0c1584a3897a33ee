//! Layers on Candle tensors. They take and return contiguous tensors with channels last.
//!
//! Each layer passes correct gradients, which several of `candle_nn`'s do not.

mod attention;
mod conv;
mod gru;
mod linear;
mod norm;
mod params;

use candle_core::{D, Result, Tensor};

pub use self::attention::Attention;
pub use self::conv::{Conv, ConvSpec, ConvWeights, Norm};
pub use self::gru::Gru;
pub use self::linear::{Dropout, Linear};
pub use self::norm::LayerNorm;
pub use self::params::{Init, Loader, Params, Variables};
use crate::kernels::concat_channels;

/// Doubles the height and width of `(N, H, W, C)` by repeating each pixel.
pub fn upsample(x: &Tensor) -> Result<Tensor> {
    let (batch, height, width, channels) = x.dims4()?;
    let twice = |x: Tensor| concat_channels(&[x.clone(), x]);
    let rows = twice(x.clone())?.reshape((batch * height, 2 * width * channels))?;
    twice(rows)?.reshape((batch, 2 * height, 2 * width, channels))
}

/// The mean over the last axis but one.
pub fn mean_of_rows(x: &Tensor) -> Result<Tensor> {
    let rows = x.dim(D::Minus2)?;
    weigh_rows(x, &Tensor::full(1.0 / rows as f32, rows, x.device())?.to_dtype(x.dtype())?)
}

/// The sum over the last axis but one, with a weight for each of its rows.
pub fn weigh_rows(x: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (rows, columns) = (x.dim(D::Minus2)?, x.dim(D::Minus1)?);
    let leading = &x.dims()[..x.rank() - 2];
    let batch = leading.iter().product();
    // Candle's reductions over an inner axis are many times slower than this product.
    let weights = weights.broadcast_as((batch, 1, rows))?.contiguous()?;
    weights.matmul(&x.reshape((batch, rows, columns))?)?.reshape([leading, &[columns]].concat())
}
