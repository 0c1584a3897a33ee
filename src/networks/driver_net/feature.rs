//! The Feature Block: section III-B of the paper.

use candle_core::Tensor;

use super::{Features, Stream, WIDTH, WINDOW};
use crate::Result;
use crate::kernels::{add, concat_channels, contiguous, layer_norm};
use crate::nn::{Attention, Gru, Linear, Params};

const GRU_WIDTH: usize = 64;

/// Follows the body, head and hands through the window, and weighs their features against each other.
#[derive(Debug)]
pub struct FeatureBlock {
    streams: Vec<(Stream, Linear, Gru)>,
    attention: Attention,
    output: Linear,
}

impl FeatureBlock {
    /// Reads `embed` and `gru` for each stream, then `attention` and `output`.
    pub fn load(params: &Params, features: Features) -> Result<Self> {
        let streams = features.streams().map(|stream| {
            let (params, embedded) = (params.at(stream), features.inputs.embedded_width(stream));
            let embed =
                Linear::load(&params.at("embed"), features.inputs.width(stream), embedded)?.then_relu();
            Ok((stream, embed, Gru::load(&params.at("gru"), 0, embedded, GRU_WIDTH)?))
        });
        let streams = streams.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            attention: Attention::load(&params.at("attention"), WINDOW, 1)?,
            output: Linear::load(&params.at("output"), streams.len() * GRU_WIDTH, WIDTH)?.then_relu(),
            streams,
        })
    }

    /// Body, head and hands, each `(B, N, its width)`, to `(B, N, 256)`.
    pub fn forward(&self, inputs: &[Tensor; 3]) -> Result<Tensor> {
        let followed = self
            .streams
            .iter()
            .map(|(stream, embed, gru)| gru.forward(&embed.forward(&inputs[*stream as usize])?));
        let features = concat_channels(&followed.collect::<candle_core::Result<Vec<_>>>()?)?;
        // Each feature is a token, and its course over the window is its embedding.
        let tokens = contiguous(&features.t()?)?;
        let attended = add(&self.attention.forward(&tokens, &tokens)?, &tokens)?;
        Ok(self.output.forward(&layer_norm(&attended.t()?)?)?)
    }
}
