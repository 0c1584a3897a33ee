//! Multi-head attention with no biases: equations 1 to 3 of the Driver-Net paper.

use candle_core::Tensor;

use super::{Linear, Params};
use crate::Result;
use crate::kernels::attend;

/// Attention of one set of tokens to another, or to itself.
pub struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: usize,
}

impl Attention {
    /// Reads the four projections, each `width` x `width`.
    pub fn load(params: &Params, width: usize, heads: usize) -> Result<Self> {
        let projection = |name| Linear::load_unbiased(&params.at(name), width, width);
        Ok(Self {
            query: projection("query")?,
            key: projection("key")?,
            value: projection("value")?,
            output: projection("output")?,
            heads,
        })
    }

    /// `(B, Q, width)` attending to `(B, K, width)` gives `(B, Q, width)`.
    pub fn forward(&self, queries: &Tensor, tokens: &Tensor) -> candle_core::Result<Tensor> {
        let mixed = attend(
            &self.query.forward(queries)?,
            &self.key.forward(tokens)?,
            &self.value.forward(tokens)?,
            self.heads,
        )?;
        self.output.forward(&mixed)
    }
}
