//! Everything about a [`CabinNet`](super::CabinNet) but its weights.

use serde::{Deserialize, Serialize};

use super::{COARSEST_STRIDE, STRIDE};
use crate::kernels::{Activation, Groups};
use crate::nn::ConvSpec;
use crate::{Error, Result};

const MAX_UNITS: usize = 256;
const MAX_CHANNELS: usize = 2048;

/// The layers of a [`CabinNet`](super::CabinNet), as a bundle describes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CabinLayout {
    pub(super) backbone: Vec<BlockLayout>,
    /// The blocks of the backbone that end its strides of 32, 16 and 8.
    pub(super) taps: [usize; 3],
    pub(super) laterals: [BlockLayout; 3],
    pub(super) head: Vec<BlockLayout>,
    pub(super) mean: [f32; 3],
    pub(super) deviation: [f32; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct BlockLayout {
    pub units: Vec<UnitLayout>,
    /// Whether the block's input is added to its output.
    pub residual: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct UnitLayout {
    outputs: usize,
    size: usize,
    stride: usize,
    depthwise: bool,
    activation: Activation,
}

impl UnitLayout {
    pub(super) fn spec(self, inputs: usize) -> ConvSpec {
        let groups = if self.depthwise { Groups::Depthwise } else { Groups::Dense };
        ConvSpec { groups, ..ConvSpec::square(inputs, self.outputs, self.size, self.stride) }
            .then(self.activation)
    }

    fn can_be_built(&self) -> bool {
        (1..=MAX_CHANNELS).contains(&self.outputs)
            && [1, 3, 5, 7].contains(&self.size)
            && [1, 2].contains(&self.stride)
    }
}

fn stride(blocks: &[BlockLayout]) -> usize {
    blocks.iter().flat_map(|block| &block.units).fold(1, |stride, unit| stride.saturating_mul(unit.stride))
}

impl CabinLayout {
    /// Fails unless the last unit gives this many channels.
    pub(super) fn check_outputs(&self, needed: usize) -> Result<()> {
        let outputs = self.head.last().and_then(|block| block.units.last()).map_or(0, |unit| unit.outputs);
        let wrong =
            || Error::Invalid(format!("the network's head has {outputs} outputs, and needs {needed}"));
        (outputs == needed && needed > 0).then_some(()).ok_or_else(wrong)
    }

    pub(super) fn check(&self) -> Result<()> {
        let units =
            || self.backbone.iter().chain(&self.laterals).chain(&self.head).flat_map(|block| &block.units);
        let strides = self.taps.map(|tap| self.backbone.get(..=tap).map(stride));
        let fits = units().count() <= MAX_UNITS
            && units().all(UnitLayout::can_be_built)
            && strides == [COARSEST_STRIDE, 2 * STRIDE, STRIDE].map(Some)
            && [stride(&self.laterals), stride(&self.head)] == [1; 2];
        fits.then_some(()).ok_or_else(|| {
            Error::Invalid(format!(
                "a cabin network has up to {MAX_UNITS} layers of up to {MAX_CHANNELS} channels, read at strides \
                 of 32, 16 and 8; this has {} layers, read at {strides:?}",
                units().count()
            ))
        })
    }
}
