//! The networks that this project trains for the cabin: one small architecture, which finds joints
//! with one head and boxes with another.

mod boxes;
mod joints;
mod layout;

use candle_core::{Device, Tensor};

pub(crate) use self::boxes::CabinDetector;
pub(crate) use self::joints::CabinPose;
use self::layout::BlockLayout;
pub use self::layout::CabinLayout;
use crate::Result;
use crate::frame::{Normalisation, Picture, Placement};
use crate::kernels::{computing_on, to_f32};
use crate::nn::{Conv, ConvSpec, Params, upsample};
use crate::opaque::opaque_debug;

/// The pixels of the input that one cell of the output covers, each way.
const STRIDE: usize = 8;
/// The sides of an input are multiples of this.
const COARSEST_STRIDE: usize = 32;

/// A MobileNet whose last three scales are merged into one map.
pub struct CabinNet {
    backbone: Vec<Block>,
    /// The coarsest first, each with the block that it reads.
    laterals: Vec<(usize, Block)>,
    merges: Vec<Conv>,
    head: Vec<Block>,
    pixels: Normalisation,
    device: Device,
}

opaque_debug!(CabinNet);

struct Block {
    units: Vec<Conv>,
    residual: bool,
    outputs: usize,
}

impl Block {
    fn load(params: &Params, layout: &BlockLayout, mut channels: usize) -> Result<Self> {
        let mut units = Vec::new();
        for (index, unit) in layout.units.iter().enumerate() {
            let spec = unit.spec(channels);
            units.push(Conv::load(spec, &params.at(index), None)?);
            channels = spec.outputs;
        }
        Ok(Self { units, residual: layout.residual, outputs: channels })
    }

    fn load_chain(params: &Params, layouts: &[BlockLayout], inputs: usize) -> Result<Vec<Self>> {
        let mut blocks: Vec<Self> = Vec::new();
        for (index, layout) in layouts.iter().enumerate() {
            blocks.push(Self::load(
                &params.at(index),
                layout,
                blocks.last().map_or(inputs, |last| last.outputs),
            )?);
        }
        Ok(blocks)
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        Ok(Conv::forward_all(&self.units, input, self.residual.then_some(input))?)
    }
}

impl CabinNet {
    /// Reads `backbone`, `laterals`, `merges` and `head`.
    pub fn load(params: &Params, layout: &CabinLayout) -> Result<Self> {
        layout.check()?;
        let backbone = Block::load_chain(&params.at("backbone"), &layout.backbone, 3)?;
        let laterals =
            layout.taps.iter().zip(&layout.laterals).enumerate().map(|(index, (&tap, lateral))| {
                Ok((tap, Block::load(&params.at("laterals").at(index), lateral, backbone[tap].outputs)?))
            });
        let laterals = laterals.collect::<Result<Vec<_>>>()?;
        let width = laterals[0].1.outputs;
        let merge = |index| Conv::load(ConvSpec::depthwise(width, 1), &params.at("merges").at(index), None);
        Ok(Self {
            merges: (0..laterals.len() - 1).map(merge).collect::<Result<_>>()?,
            head: Block::load_chain(&params.at("head"), &layout.head, width)?,
            backbone,
            laterals,
            pixels: Normalisation { bgr: false, mean: layout.mean, deviation: layout.deviation, fill: 0 },
            device: params.device().clone(),
        })
    }

    /// How its input is normalised.
    pub fn pixels(&self) -> &Normalisation {
        &self.pixels
    }

    /// From normalised RGB, `(N, H, W, 3)` with sides that are multiples of 32, to `(N, H / 8, W / 8, C)`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        computing_on(&self.device, || {
            let (mut x, mut levels) = (input.clone(), Vec::new());
            for (index, block) in self.backbone.iter().enumerate() {
                x = block.forward(&x)?;
                if let Some((_, lateral)) = self.laterals.iter().find(|&&(tap, _)| tap == index) {
                    levels.push(lateral.forward(&x)?);
                }
            }
            let mut merged = levels.pop().unwrap_or(x);
            for (merge, finer) in self.merges.iter().zip(levels.iter().rev()) {
                merged = merge.forward_adding(&upsample(&merged)?, Some(finer))?;
            }
            Ok(to_f32(&self.head.iter().try_fold(merged, |x, block| block.forward(&x))?)?)
        })
    }

    fn input(&self, picture: &Picture, placement: &Placement) -> Result<Vec<Tensor>> {
        Ok(vec![picture.resampled(placement, &self.pixels)?])
    }
}
