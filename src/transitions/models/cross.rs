//! DI-RG-HBT-Q's way around its attention: a deep and cross network (DCNv2) on window statistics.

use candle_core::Tensor;

use super::layers::Perceptron;
use crate::Result;
use crate::nn::{LayerNorm, Linear, Params};

const CROSSINGS: usize = 3;

pub(super) struct CrossNetwork {
    norm: LayerNorm,
    map: Linear,
    crossings: Vec<Linear>,
    deep: Perceptron,
    output: Linear,
}

impl CrossNetwork {
    pub(super) fn load(params: &Params, [features, width, classes]: [usize; 3]) -> Result<Self> {
        let crossing = |index| Linear::load(&params.at("crossings").at(index), width, width);
        Ok(Self {
            norm: LayerNorm::load(&params.at("norm"), features)?,
            map: Linear::load(&params.at("map"), features, width)?,
            crossings: (0..CROSSINGS).map(crossing).collect::<Result<_>>()?,
            deep: Perceptron::load(&params.at("deep"), [width; 3])?,
            output: Linear::load(&params.at("output"), 2 * width, classes)?,
        })
    }

    /// From `(B, features)` to logits, `(B, classes)`.
    pub(super) fn forward(&self, features: &Tensor) -> candle_core::Result<Tensor> {
        let first = self.map.forward(&self.norm.forward(features)?)?;
        let crossed = self
            .crossings
            .iter()
            .try_fold(first.clone(), |x, crossing| (&first * crossing.forward(&x)?)? + x)?;
        self.output.forward(&Tensor::cat(&[crossed, self.deep.forward(&first)?.gelu_erf()?], 1)?)
    }
}
