//! Fully connected layers, and dropout.

use candle_core::Tensor;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{Init, Params};
use crate::Result;
use crate::kernels::{Activation, linear};

/// `activation(x W' + b)` over the last axis.
#[derive(Debug)]
pub struct Linear {
    weight: Tensor,
    bias: Option<Tensor>,
    activation: Activation,
}

impl Linear {
    /// Reads `weight`, `(outputs, inputs)`, and `bias`.
    pub fn load(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        let layer = Self::load_unbiased(params, inputs, outputs)?;
        Ok(Self { bias: Some(params.get("bias", outputs, Self::init(inputs))?), ..layer })
    }

    /// Reads only `weight`.
    pub fn load_unbiased(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = params.get("weight", (outputs, inputs), Self::init(inputs))?;
        Ok(Self { weight, bias: None, activation: Activation::Identity })
    }

    /// Reads the `weight` of a 1 x 1 convolution with no bias, `(outputs, inputs, 1, 1)`.
    pub(crate) fn load_pointwise(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = params.get("weight", (outputs, inputs, 1, 1), Self::init(inputs))?;
        let weight = if weight.rank() == 4 { weight.flatten_from(1)? } else { weight };
        Ok(Self { weight, bias: None, activation: Activation::Identity })
    }

    /// The same layer followed by a ReLU.
    #[must_use]
    pub fn then_relu(self) -> Self {
        Self { activation: Activation::Relu, ..self }
    }

    /// `(..., inputs)` to `(..., outputs)`.
    pub fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        linear(x, &self.weight, self.bias.as_ref(), self.activation)
    }

    /// PyTorch's.
    pub(crate) fn init(inputs: usize) -> Init {
        Init::Uniform((inputs as f32).sqrt().recip())
    }
}

/// Whether dropout is on, and if so its randomness: Candle's own cannot be seeded.
#[derive(Debug)]
pub enum Dropout<'a> {
    /// For inference.
    Off,
    /// For training.
    On(&'a mut ChaCha8Rng),
}

impl Dropout<'_> {
    /// Zeroes a share `rate` of the values, and scales the rest up to keep the mean.
    pub fn apply(&mut self, x: &Tensor, rate: f32) -> candle_core::Result<Tensor> {
        let Self::On(rng) = self else { return Ok(x.clone()) };
        let mask =
            (0..x.elem_count()).map(|_| if rng.random::<f32>() < rate { 0.0 } else { (1.0 - rate).recip() });
        x * Tensor::from_vec(mask.collect(), x.shape(), x.device())?.to_dtype(x.dtype())?
    }
}
