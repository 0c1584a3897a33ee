//! Convolution over time that can carry on from the frames that it saw last.

use candle_core::Tensor;

use crate::Result;
use crate::kernels::{Activation, Geometry};
use crate::nn::{Conv, ConvSpec, Norm, Params};

/// What a causal network remembers of one stream of frames: each layer's last few inputs.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    layers: Vec<Tensor>,
    next: usize,
    /// Whether the frames come with all that went before them, so that nothing is remembered.
    is_given: bool,
}

impl Memory {
    pub(super) fn given() -> Self {
        Self { is_given: true, ..Self::default() }
    }

    pub(super) fn rewind(&mut self) {
        self.next = 0;
    }

    /// The next layer's `frames`, after the `count` that came before them. At the start of a
    /// stream those are copies of the first, so a still picture gives its steady state at once.
    fn extend(&mut self, frames: &Tensor, count: usize) -> Result<Tensor> {
        if self.next == self.layers.len() {
            self.layers.push(Tensor::cat(&vec![frames.narrow(1, 0, 1)?; count], 1)?);
        }
        let extended = Tensor::cat(&[&self.layers[self.next], frames], 1)?.contiguous()?;
        self.layers[self.next] = extended.narrow(1, frames.dim(1)?, count)?.detach();
        self.next += 1;
        Ok(extended)
    }
}

pub(super) struct TimeConv {
    conv: Conv,
    /// How many earlier frames stand in for the padding.
    history: usize,
}

impl TimeConv {
    /// Reads the convolution from `0` and its norm from `1`.
    pub(super) fn load(
        params: &Params,
        [inputs, outputs]: [usize; 2],
        mut geometry: Geometry,
        activation: Activation,
        causal: bool,
    ) -> Result<Self> {
        let history = if causal { 2 * std::mem::take(&mut geometry.padding[0]) } else { 0 };
        let spec = ConvSpec { axes: 3, geometry, ..ConvSpec::square(inputs, outputs, 1, 1) }.then(activation);
        Ok(Self { conv: Conv::load(spec, &params.at(0), Some(Norm(params.at(1), 1e-5)))?, history })
    }

    pub(super) fn forward(
        &self,
        x: &Tensor,
        residual: Option<&Tensor>,
        memory: &mut Memory,
    ) -> Result<Tensor> {
        let x = if self.history > 0 && !memory.is_given { &memory.extend(x, self.history)? } else { x };
        Ok(self.conv.forward_adding(x, residual)?)
    }
}
