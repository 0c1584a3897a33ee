//! Layers on Candle tensors. They take and return contiguous tensors with channels last.
//!
//! Each layer passes correct gradients, which several of `candle_nn`'s do not.

mod attention;
mod conv;
mod gru;
mod linear;
mod norm;
mod params;

use candle_core::{Result, Tensor};

pub use self::attention::Attention;
pub use self::conv::{Conv, ConvSpec, ConvWeights, Norm};
pub use self::gru::Gru;
pub use self::linear::{Dropout, Linear};
pub use self::norm::LayerNorm;
pub use self::params::{Init, Loader, Params, Variables};
use crate::kernels::{Cost, contiguous, exclusively, is_gpu, to_f32};
pub use crate::kernels::{mean_of_rows, upsample, weigh_rows};

/// The last step of `(B, T, C)`, as `(B, C)`.
pub fn last_step(x: &Tensor) -> Result<Tensor> {
    contiguous(&x.narrow(1, x.dim(1)?.saturating_sub(1), 1)?.squeeze(1)?)
}

/// The index of the highest score, or 0 of none.
pub(crate) fn likeliest(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

/// The values of several tensors of one device, as f32. Only the first has to be waited for.
pub(crate) fn download(tensors: &[Tensor]) -> Result<Vec<Vec<f32>>> {
    let Some(device) = tensors.first().map(Tensor::device) else { return Ok(Vec::new()) };
    if is_gpu(device) {
        Cost::Waits.note(1);
        Cost::Copies.note(tensors.len());
    }
    exclusively(device, || {
        let flat = tensors.iter().map(|tensor| to_f32(&contiguous(tensor)?)?.flatten_all());
        flat.collect::<Result<Vec<_>>>()?.iter().map(Tensor::to_vec1).collect()
    })
}
