//! Multi-head attention with no biases: equations 1 to 3 of the Driver-Net paper.

use candle_core::Tensor;

use super::{Linear, Params};
use crate::Result;
use crate::kernels::attend;

/// Attention of one set of tokens to another, or to itself.
#[derive(Debug)]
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

    /// The same, attending only to the tokens that are 1 in `present`, `(B, K)`, and not those that are 0.
    pub fn forward_masked(
        &self,
        queries: &Tensor,
        tokens: &Tensor,
        present: &Tensor,
    ) -> candle_core::Result<Tensor> {
        let (batch, count, width) = queries.dims3()?;
        let by_head =
            |x: Tensor| x.reshape((batch, (), self.heads, width / self.heads))?.transpose(1, 2)?.contiguous();
        let (keys, values) = (by_head(self.key.forward(tokens)?)?, by_head(self.value.forward(tokens)?)?);
        let likeness = (by_head(self.query.forward(queries)?)?.matmul(&keys.t()?)?
            / ((width / self.heads) as f64).sqrt())?;
        let masked = likeness.broadcast_add(&present.affine(1e4, -1e4)?.reshape((batch, 1, 1, ()))?)?;
        let mixed = candle_nn::ops::softmax(&masked, 3)?.matmul(&values)?;
        self.output.forward(&mixed.transpose(1, 2)?.reshape((batch, count, width))?)
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;
    use crate::checkpoint::Tensors;
    use crate::kernels::testing::{assert_close, noise};
    use crate::nn::Loader;

    #[test]
    fn a_masked_token_is_as_good_as_absent() {
        let none = Tensors::new();
        let attention = Loader::new(&none, &Device::Cpu)
            .or_random(0)
            .build(|params| Attention::load(params, 8, 2))
            .unwrap();
        let (queries, tokens) = (noise((1, 2, 8), 1), noise((1, 4, 8), 2));
        let masked = attention.forward_masked(
            &queries,
            &tokens,
            &Tensor::new(&[[1f32, 1.0, 1.0, 0.0]], &Device::Cpu).unwrap(),
        );
        assert_close(
            &masked.unwrap(),
            &attention.forward(&queries, &tokens.narrow(1, 0, 3).unwrap()).unwrap(),
            1e-5,
        );
    }
}
