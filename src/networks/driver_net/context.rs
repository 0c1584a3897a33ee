//! The Context Block: section III-A of the paper.

use candle_core::Tensor;

use super::{Aggregation, HEADS, WIDTH};
use crate::kernels::{Activation, add, contiguous, layer_norm, linear};
use crate::nn::{Attention, Init, Linear, Params, mean_of_rows, weigh_rows};
use crate::opaque::opaque_debug;
use crate::{Result, View};

const VIEWS: usize = View::ALL.len();

/// Lets the cameras' encodings attend to each other at each tick, then sums them up.
pub struct ContextBlock {
    attention: Attention,
    aggregator: Aggregator,
}

opaque_debug!(ContextBlock);

enum Aggregator {
    Mean,
    /// A logit for each camera, while they are learnt.
    WeightedSum(Tensor),
    /// The shares that those come to.
    Shares(Tensor),
    /// `(out, in, cameras)`
    Convolution(Tensor),
}

impl ContextBlock {
    /// Reads `attention` and `aggregation`.
    pub fn load(params: &Params, aggregation: Aggregation) -> Result<Self> {
        let weights = params.at("aggregation");
        let aggregator = match aggregation {
            Aggregation::Gap => Aggregator::Mean,
            Aggregation::Ws => {
                let logits = weights.get("logits", VIEWS, Init::Constant(0.0))?;
                match params.all_fit() && !params.is_trainable() {
                    true => Aggregator::Shares(candle_nn::ops::softmax(&logits, 0)?),
                    false => Aggregator::WeightedSum(logits),
                }
            }
            Aggregation::Conv1d => Aggregator::Convolution(weights.get(
                "weight",
                (WIDTH, WIDTH, VIEWS),
                Linear::init(WIDTH * VIEWS),
            )?),
        };
        Ok(Self { attention: Attention::load(&params.at("attention"), WIDTH, HEADS)?, aggregator })
    }

    /// `(B, N, 3, 256)` to `(B, N, 256)`.
    pub fn forward(&self, encodings: &Tensor) -> Result<Tensor> {
        let (batch, ticks, ..) = encodings.dims4()?;
        let views = encodings.flatten_to(1)?;
        let views = layer_norm(&add(&self.attention.forward(&views, &views)?, &views)?)?;
        let summary = match &self.aggregator {
            Aggregator::Mean => mean_of_rows(&views)?,
            Aggregator::WeightedSum(logits) => weigh_rows(&views, &candle_nn::ops::softmax(logits, 0)?)?,
            Aggregator::Shares(shares) => weigh_rows(&views, shares)?,
            // The kernel spans all the cameras, so there is one position and it is a plain product.
            Aggregator::Convolution(weight) => linear(
                &contiguous(&views.t()?)?.flatten_from(1)?,
                &weight.flatten_from(1)?,
                None,
                Activation::Identity,
            )?,
        };
        Ok(summary.reshape((batch, ticks, WIDTH))?)
    }
}
