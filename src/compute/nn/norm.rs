//! Batch and layer normalisation over the last axis.

use candle_core::{Tensor, Var};

use super::{Init, Params};
use crate::Result;
use crate::kernels::{Fusion, batch_norm, layer_norm};

pub(super) struct BatchNorm {
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    epsilon: f64,
}

impl BatchNorm {
    /// The share of each batch in the running statistics, as in PyTorch.
    const MOMENTUM: f64 = 0.1;

    pub(super) fn load(params: &Params, channels: usize, epsilon: f64) -> Result<Self> {
        Ok(Self {
            weight: params.get("weight", channels, Init::Constant(1.0))?,
            bias: params.get("bias", channels, Init::Constant(0.0))?,
            running_mean: params.buffer("running_mean", channels, Init::Constant(0.0))?,
            running_var: params.buffer("running_var", channels, Init::Constant(1.0))?,
            epsilon,
        })
    }

    /// The scale and shift that the norm amounts to with its running statistics.
    pub(super) fn as_affine(&self) -> Result<(Tensor, Tensor)> {
        let scale = (&self.weight / (&self.running_var + self.epsilon)?.sqrt()?)?;
        let shift = (&self.bias - (&self.running_mean * &scale)?)?;
        Ok((scale, shift))
    }

    /// Normalises by the batch's own statistics, and moves the running ones towards them.
    pub(super) fn forward_training(
        &self,
        x: &Tensor,
        residual: Option<&Tensor>,
        fusion: Fusion,
    ) -> candle_core::Result<Tensor> {
        let normalised = batch_norm(x, &self.weight, &self.bias, self.epsilon, residual, fusion)?;
        let rows = (x.elem_count() / self.weight.elem_count()) as f64;
        let unbiased = (normalised.variance * (rows / (rows - 1.0).max(1.0)))?;
        for (running, batch) in [(&self.running_mean, normalised.mean), (&self.running_var, unbiased)] {
            let moved = ((running.detach() * (1.0 - Self::MOMENTUM))? + (batch * Self::MOMENTUM)?)?;
            Var::from_tensor(running)?.set(&moved)?;
        }
        Ok(normalised.output)
    }
}

/// Layer normalisation over the last axis, with a learnt scale and shift.
#[derive(Debug)]
pub struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
}

impl LayerNorm {
    /// Reads `weight` and `bias`.
    pub fn load(params: &Params, width: usize) -> Result<Self> {
        Ok(Self {
            weight: params.get("weight", width, Init::Constant(1.0))?,
            bias: params.get("bias", width, Init::Constant(0.0))?,
        })
    }

    /// `(..., width)` to the same.
    pub fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        layer_norm(x)?.broadcast_mul(&self.weight)?.broadcast_add(&self.bias)
    }
}
