//! The GRU and the TCN, which share a head.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;

use super::layers::InputNorm;
use super::{Batch, ModelKind};
use crate::Result;
use crate::kernels::{Activation, concat_channels};
use crate::nn::{Dropout, Gru, Init, Linear, Params, last_step, mean_of_rows};
use crate::transitions::window::Inputs;

const DROPOUT: f32 = 0.3;
const TAPS: usize = 3;

pub(in crate::transitions) struct Sequence {
    norm: InputNorm,
    body: Body,
    /// With no streams, the state gates itself.
    gate: Option<Linear>,
    branches: Vec<Branch>,
    hidden: Linear,
}

enum Body {
    Recurrent([Gru; 2]),
    Convolutional(Vec<Block>),
}

/// Two causal convolutions and a skip.
struct Block {
    convolutions: [Linear; 2],
    skip: Option<Linear>,
    dilation: usize,
}

/// An extra stream, which is added to the state through a gate that starts nearly shut.
struct Branch {
    norm: InputNorm,
    map: Linear,
    gru: Gru,
    gate_weight: Tensor,
    gate_bias: Tensor,
}

impl Block {
    fn load(params: &Params, inputs: usize, outputs: usize, dilation: usize) -> Result<Self> {
        let convolution = |index: usize, inputs| {
            Linear::load(&params.at(index), TAPS * inputs, outputs).map(Linear::then_relu)
        };
        let skip = (inputs != outputs).then(|| Linear::load(&params.at("skip"), inputs, outputs));
        Ok(Self {
            convolutions: [convolution(0, inputs)?, convolution(1, outputs)?],
            skip: skip.transpose()?,
            dilation,
        })
    }

    fn forward(&self, x: &Tensor, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let convolved = self.convolutions.iter().try_fold(x.clone(), |x, convolution| {
            let padded = x.pad_with_zeros(1, (TAPS - 1) * self.dilation, 0)?;
            let taps = (0..TAPS).map(|tap| padded.narrow(1, tap * self.dilation, x.dim(1)?)?.contiguous());
            dropout.apply(
                &convolution.forward(&concat_channels(&taps.collect::<candle_core::Result<Vec<_>>>()?)?)?,
                DROPOUT,
            )
        })?;
        Activation::Relu
            .apply(&(convolved + self.skip.as_ref().map_or(Ok(x.clone()), |skip| skip.forward(x))?)?)
    }
}

impl Sequence {
    pub(super) fn load(params: &Params, kind: ModelKind, inputs: &Inputs, width: usize) -> Result<Self> {
        let channels = inputs.channels.len();
        let body = if kind == ModelKind::Gru {
            Body::Recurrent([
                Gru::load(&params.at("gru"), 0, channels, width)?,
                Gru::load(&params.at("gru"), 1, width, width)?,
            ])
        } else {
            let widths = [channels, width / 2, width, width];
            let block = |index: usize| {
                Block::load(&params.at("blocks").at(index), widths[index], widths[index + 1], 1 << index)
            };
            Body::Convolutional((0..3).map(block).collect::<Result<_>>()?)
        };
        let branches = inputs.streams.iter().enumerate().map(|(index, &(_, columns))| {
            let params = params.at("branches").at(index);
            Ok(Branch {
                norm: InputNorm::load(&params.at("norm"), columns)?,
                map: Linear::load(&params.at("map"), columns, width)?.then_relu(),
                gru: Gru::load(&params.at("gru"), 0, width, width)?,
                gate_weight: params.get("gate_weight", (2 * width, width), Init::Constant(0.0))?,
                gate_bias: params.get("gate_bias", width, Init::Constant(-3.0))?,
            })
        });
        Ok(Self {
            norm: InputNorm::load(&params.at("norm"), channels)?,
            body,
            gate: inputs
                .streams
                .is_empty()
                .then(|| Linear::load(&params.at("gate"), width, width))
                .transpose()?,
            branches: branches.collect::<Result<_>>()?,
            hidden: Linear::load(&params.at("hidden"), width, width)?.then_relu(),
        })
    }

    /// `(B, width)`
    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let signals = self.norm.forward(&batch.parts[0])?;
        let state = match &self.body {
            Body::Recurrent([first, second]) => {
                last_step(&second.forward(&dropout.apply(&first.forward(&signals)?, DROPOUT)?)?)?
            }
            Body::Convolutional(blocks) => {
                mean_of_rows(&blocks.iter().try_fold(signals, |x, block| block.forward(&x, dropout))?)?
            }
        };
        let mut fused =
            self.gate.as_ref().map_or(Ok(state.clone()), |gate| &state * sigmoid(&gate.forward(&state)?)?)?;
        for (branch, stream) in self.branches.iter().zip(&batch.parts[1..]) {
            let mapped = dropout.apply(&branch.map.forward(&branch.norm.forward(stream)?)?, DROPOUT)?;
            let extra = last_step(&branch.gru.forward(&mapped)?)?;
            let gate = Tensor::cat(&[&state, &extra], 1)?
                .matmul(&branch.gate_weight)?
                .broadcast_add(&branch.gate_bias)?;
            fused = (fused + sigmoid(&gate)? * extra)?;
        }
        dropout.apply(&self.hidden.forward(&fused)?, DROPOUT)
    }
}
