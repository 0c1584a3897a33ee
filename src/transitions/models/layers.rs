//! The layers that the networks share.

use candle_core::Tensor;

use crate::Result;
use crate::nn::{Attention, Dropout, Init, LayerNorm, Linear, Params};
use crate::transitions::window::{ROWS, STREAM_ROWS};

pub(super) const HEADS: usize = 8;
/// The rows of signals in a token.
pub(super) const PATCH: usize = 10;
/// The values that [`pooled`] makes of each column.
pub(super) const POOLINGS: usize = 4;

/// Each column's mean, greatest, least and last value in every `patch` rows: `(B, rows, columns)` to
/// `(B, rows / patch, 4 * columns)`. It is for inputs, and passes no gradient.
pub(super) fn pooled(rows: &Tensor, patch: usize) -> candle_core::Result<Tensor> {
    let (batch, _, columns) = rows.dims3()?;
    let patches = rows.detach().reshape((batch, (), patch, columns))?;
    Tensor::cat(&[patches.mean(2)?, patches.max(2)?, patches.min(2)?, patches.get_on_dim(2, patch - 1)?], 2)
}

/// Vectors that are learnt, `(1, count, width)`.
pub(super) fn learnt(params: &Params, name: &str, count: usize, width: usize) -> Result<Tensor> {
    params.get(name, (1, count, width), Init::Uniform(0.035))
}

/// `tokens` once for each of a batch.
pub(super) fn repeated(tokens: &Tensor, batch: usize) -> candle_core::Result<Tensor> {
    let (_, count, width) = tokens.dims3()?;
    tokens.broadcast_as((batch, count, width))?.contiguous()
}

/// A layer norm over the columns of each row, unless they are so few that it would leave nothing of them.
pub(super) struct InputNorm(Option<LayerNorm>);

impl InputNorm {
    pub(super) fn load(params: &Params, columns: usize) -> Result<Self> {
        (columns > 2).then(|| LayerNorm::load(params, columns)).transpose().map(Self)
    }

    pub(super) fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        self.0.as_ref().map_or(Ok(rows.clone()), |norm| norm.forward(rows))
    }
}

/// A layer norm and a linear map from rows to tokens, each with a learnt place.
pub(super) struct Tokeniser {
    norm: InputNorm,
    map: Linear,
    places: Tensor,
}

impl Tokeniser {
    /// Ten rows to a token: a convolution whose stride is its kernel.
    pub(super) fn of_signals(params: &Params, channels: usize, width: usize) -> Result<Self> {
        Self::load(params, channels, PATCH, ROWS / PATCH, width)
    }

    pub(super) fn of_stream(params: &Params, columns: usize, width: usize) -> Result<Self> {
        Self::load(params, columns, 1, STREAM_ROWS, width)
    }

    fn load(params: &Params, columns: usize, rows: usize, tokens: usize, width: usize) -> Result<Self> {
        Ok(Self {
            norm: InputNorm::load(&params.at("norm"), columns)?,
            map: Linear::load(&params.at("map"), rows * columns, width)?,
            places: learnt(params, "places", tokens, width)?,
        })
    }

    /// `(B, rows, columns)` to `(B, tokens, width)`.
    pub(super) fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        let rows = self.norm.forward(rows)?;
        self.map.forward(&rows.reshape((rows.dim(0)?, self.places.dim(1)?, ()))?)?.broadcast_add(&self.places)
    }
}

/// Two linear layers around a GELU.
pub(super) struct Perceptron(Linear, Linear);

impl Perceptron {
    pub(super) fn load(params: &Params, [inputs, hidden, outputs]: [usize; 3]) -> Result<Self> {
        Ok(Self(Linear::load(&params.at(0), inputs, hidden)?, Linear::load(&params.at(1), hidden, outputs)?))
    }

    pub(super) fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        self.1.forward(&self.0.forward(x)?.gelu_erf()?)
    }
}

/// Sums tokens up in a few, by the attention of learnt queries.
pub(super) struct Pool {
    attention: Attention,
    queries: Tensor,
}

impl Pool {
    pub(super) fn load(params: &Params, count: usize, width: usize) -> Result<Self> {
        Ok(Self {
            attention: Attention::load(&params.at("pool"), width, HEADS)?,
            queries: learnt(params, "pool_queries", count, width)?,
        })
    }

    /// `(B, tokens, width)` to `(B, count, width)`.
    pub(super) fn forward(&self, tokens: &Tensor) -> candle_core::Result<Tensor> {
        self.attention.forward(&repeated(&self.queries, tokens.dim(0)?)?, tokens)
    }
}

/// A layer whose queries attend to other tokens, and not to each other.
pub(super) struct CrossLayer {
    layer: Layer,
    norm: LayerNorm,
}

impl CrossLayer {
    pub(super) fn load(params: &Params, width: usize, dropout: f32) -> Result<Self> {
        Ok(Self {
            layer: Layer::load(params, width, 2 * width, dropout)?,
            norm: LayerNorm::load(&params.at("tokens_norm"), width)?,
        })
    }

    /// The result has the shape of the `queries`.
    pub(super) fn forward(
        &self,
        queries: &Tensor,
        tokens: &Tensor,
        dropout: &mut Dropout,
    ) -> candle_core::Result<Tensor> {
        let Layer { norms, attention, .. } = &self.layer;
        let found = attention.forward(&norms[0].forward(queries)?, &self.norm.forward(tokens)?)?;
        self.layer.feed_forward(&(queries + found)?, dropout)
    }
}

/// A transformer's layer, with its norms first.
pub(super) struct Layer {
    norms: [LayerNorm; 2],
    attention: Attention,
    perceptron: Perceptron,
    dropout: f32,
}

impl Layer {
    pub(super) fn load(params: &Params, width: usize, hidden: usize, dropout: f32) -> Result<Self> {
        let norm = |index| LayerNorm::load(&params.at("norms").at(index), width);
        Ok(Self {
            norms: [norm(0)?, norm(1)?],
            attention: Attention::load(&params.at("attention"), width, HEADS)?,
            perceptron: Perceptron::load(&params.at("perceptron"), [width, hidden, width])?,
            dropout,
        })
    }

    /// `(B, tokens, width)` to the same.
    pub(super) fn forward(&self, x: &Tensor, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        self.feed_forward(&self.attend(x, dropout)?, dropout)
    }

    pub(super) fn attend(&self, x: &Tensor, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let normed = self.norms[0].forward(x)?;
        x + dropout.apply(&self.attention.forward(&normed, &normed)?, self.dropout)?
    }

    pub(super) fn feed_forward(&self, x: &Tensor, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        x + dropout.apply(&self.perceptron.forward(&self.norms[1].forward(x)?)?, self.dropout)?
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;
    use crate::kernels::testing::flat;

    #[test]
    fn each_patch_gives_its_mean_its_extremes_and_its_last_row() {
        let rows = Tensor::new(
            &[[[1f32, 0.0], [5.0, -3.0], [3.0, 0.0], [7.0, 1.0], [7.0, 1.0], [1.0, 4.0]]],
            &Device::Cpu,
        );
        let expected = [[3.0, -1.0, 5.0, 0.0, 1.0, -3.0, 3.0, 0.0], [5.0, 2.0, 7.0, 4.0, 1.0, 1.0, 1.0, 4.0]];
        assert_eq!(flat(&pooled(&rows.unwrap(), 3).unwrap()), expected.concat());
    }
}
