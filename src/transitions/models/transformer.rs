//! The cross-modal transformer.

use candle_core::Tensor;

use super::Batch;
use super::layers::{Layer, Tokeniser, learnt, repeated};
use crate::Result;
use crate::nn::{Dropout, LayerNorm, Params};
use crate::transitions::window::Inputs;

const LAYERS: usize = 4;
const DROPOUT: f32 = 0.3;

/// One encoder over a class token and the tokens of every part.
pub(in crate::transitions) struct Transformer {
    tokenisers: Vec<Tokeniser>,
    class: Tensor,
    layers: Vec<Layer>,
    norm: LayerNorm,
}

impl Transformer {
    pub(super) fn load(params: &Params, inputs: &Inputs, width: usize) -> Result<Self> {
        let tokenisers = inputs.widths().enumerate().map(|(index, columns)| {
            let load = if index == 0 { Tokeniser::of_signals } else { Tokeniser::of_stream };
            load(&params.at("tokenisers").at(index), columns, width)
        });
        let layer = |index| Layer::load(&params.at("layers").at(index), width, 4 * width, DROPOUT);
        Ok(Self {
            tokenisers: tokenisers.collect::<Result<_>>()?,
            class: learnt(params, "class", 1, width)?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
            norm: LayerNorm::load(&params.at("norm"), width)?,
        })
    }

    /// `(B, width)`
    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let parts = self.tokenisers.iter().zip(&batch.parts).map(|(tokeniser, part)| tokeniser.forward(part));
        let tokens = [repeated(&self.class, batch.statistics.dim(0)?)].into_iter().chain(parts);
        let tokens = Tensor::cat(&tokens.collect::<candle_core::Result<Vec<_>>>()?, 1)?;
        let encoded = self.layers.iter().try_fold(tokens, |x, layer| layer.forward(&x, dropout))?;
        self.norm.forward(&encoded.narrow(1, 0, 1)?.squeeze(1)?)
    }
}
