//! Layers on Candle tensors. They take and return contiguous tensors with channels last.
//!
//! Each layer passes correct gradients, which several of `candle_nn`'s do not.

mod attention;
mod conv;
mod gru;
mod linear;
mod norm;
mod params;

use candle_core::{D, DType, Result, Tensor};

pub use self::attention::Attention;
pub use self::conv::{Conv, ConvSpec, ConvWeights, Norm};
pub use self::gru::Gru;
pub use self::linear::{Dropout, Linear};
pub use self::norm::LayerNorm;
pub use self::params::{Init, Loader, Params, Variables};
use crate::kernels::concat_channels;
pub use crate::kernels::weigh_rows;

/// Doubles the height and width of `(N, H, W, C)` by repeating each pixel.
pub fn upsample(x: &Tensor) -> Result<Tensor> {
    let (batch, height, width, channels) = x.dims4()?;
    let twice = |x: Tensor| concat_channels(&[x.clone(), x]);
    let rows = twice(x.clone())?.reshape((batch * height, 2 * width * channels))?;
    twice(rows)?.reshape((batch, 2 * height, 2 * width, channels))
}

/// The last step of `(B, T, C)`, as `(B, C)`.
pub fn last_step(x: &Tensor) -> Result<Tensor> {
    x.narrow(1, x.dim(1)?.saturating_sub(1), 1)?.squeeze(1)?.contiguous()
}

/// The index of the highest score, or 0 of none.
pub(crate) fn likeliest(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

/// The values of several tensors of one device, as f32, fetched from it together.
pub(crate) fn download(tensors: &[Tensor]) -> Result<Vec<Vec<f32>>> {
    let flat = tensors
        .iter()
        .map(|tensor| tensor.flatten_all()?.to_dtype(DType::F32))
        .collect::<Result<Vec<_>>>()?;
    if flat.iter().all(|tensor| tensor.device().is_cpu()) {
        return flat.iter().map(Tensor::to_vec1).collect();
    }
    let fetched = Tensor::cat(&flat, 0)?.to_vec1()?;
    let mut values = fetched.into_iter();
    Ok(flat.iter().map(|tensor| values.by_ref().take(tensor.elem_count()).collect()).collect())
}

/// The mean over the last axis but one, in f32.
pub fn mean_of_rows(x: &Tensor) -> Result<Tensor> {
    let rows = x.dim(D::Minus2)?;
    weigh_rows(&x.to_dtype(DType::F32)?, &Tensor::full(1.0 / rows as f32, rows, x.device())?)
}
