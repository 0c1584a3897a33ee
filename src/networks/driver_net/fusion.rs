//! The Cross-Modal Fusion block and the classifier after it: section III-C of the paper.

use candle_core::Tensor;

use super::{CLASSES, Fusion, HEADS, WIDTH, WINDOW};
use crate::Result;
use crate::kernels::{add, concat_channels};
use crate::nn::{Attention, Dropout, Linear, Params, mean_of_rows};
use crate::opaque::opaque_debug;

const HIDDEN: usize = 32;
const DROPOUT: f32 = 0.5;

/// Joins what the two blocks found, and classifies it.
pub struct FusionBlock {
    join: Join,
    hidden: Linear,
    classifier: Linear,
}

opaque_debug!(FusionBlock);

enum Join {
    Concatenation(Linear),
    Addition,
    CrossAttention(Attention),
}

impl FusionBlock {
    /// Reads `reduce` or `attention` as the fusion needs, then `hidden` and `classifier`.
    pub fn load(params: &Params, fusion: Fusion) -> Result<Self> {
        let join = match fusion {
            Fusion::Cf => Join::Concatenation(
                Linear::load(&params.at("reduce"), WINDOW * 2 * WIDTH, WIDTH)?.then_relu(),
            ),
            Fusion::Af => Join::Addition,
            Fusion::Caf => Join::CrossAttention(Attention::load(&params.at("attention"), WIDTH, HEADS)?),
        };
        Ok(Self {
            join,
            hidden: Linear::load(&params.at("hidden"), WIDTH, HIDDEN)?.then_relu(),
            classifier: Linear::load(&params.at("classifier"), HIDDEN, CLASSES)?,
        })
    }

    /// Two of `(B, N, 256)` to logits, `(B, 2)`.
    pub fn forward(&self, context: &Tensor, features: &Tensor, dropout: &mut Dropout) -> Result<Tensor> {
        let fused = match &self.join {
            Join::Concatenation(reduce) => {
                reduce.forward(&concat_channels(&[context.clone(), features.clone()])?.flatten_from(1)?)?
            }
            Join::Addition => mean_of_rows(&add(context, features)?)?,
            Join::CrossAttention(attention) => mean_of_rows(&attention.forward(context, features)?)?,
        };
        Ok(self.classifier.forward(&dropout.apply(&self.hidden.forward(&fused)?, DROPOUT)?)?)
    }
}
