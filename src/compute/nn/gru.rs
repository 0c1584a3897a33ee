//! A gated recurrent unit, with PyTorch's equations and tensor names.

use candle_core::Tensor;

use super::{Linear, Params};
use crate::Result;
use crate::kernels::{Activation, gru, linear};

/// One GRU layer that starts from a zero state.
#[derive(Debug)]
pub struct Gru {
    input_weight: Tensor,
    input_bias: Tensor,
    state_weight: Tensor,
    state_bias: Tensor,
}

impl Gru {
    /// Reads the tensors of PyTorch's `GRU` for the layer of index `layer`.
    pub fn load(params: &Params, layer: usize, inputs: usize, width: usize) -> Result<Self> {
        let init = Linear::init(width);
        Ok(Self {
            input_weight: params.get(&format!("weight_ih_l{layer}"), (3 * width, inputs), init)?,
            input_bias: params.get(&format!("bias_ih_l{layer}"), 3 * width, init)?,
            state_weight: params.get(&format!("weight_hh_l{layer}"), (3 * width, width), init)?,
            state_bias: params.get(&format!("bias_hh_l{layer}"), 3 * width, init)?,
        })
    }

    /// `(B, T, inputs)` to the state after each step, `(B, T, width)`.
    pub fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let gates = linear(x, &self.input_weight, Some(&self.input_bias), Activation::Identity)?;
        gru(&gates, &self.state_weight, &self.state_bias)
    }
}
