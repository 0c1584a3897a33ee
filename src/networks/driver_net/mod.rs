//! Driver-Net (arXiv 2507.04139), from the encoder's and the detectors' output on.

mod config;
mod context;
mod feature;
mod fusion;

use candle_core::{Device, Tensor};

pub use self::config::{Aggregation, Features, Fusion, Inputs, Stream, Variant};
pub use self::context::ContextBlock;
pub use self::feature::FeatureBlock;
pub use self::fusion::FusionBlock;
use crate::checkpoint::Tensors;
use crate::kernels::computing_on;
use crate::nn::{Dropout, Linear, Loader, Params};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

/// The ticks in a window: the paper's N.
pub const WINDOW: usize = 16;
/// The features that the encoder and each block give for a tick.
pub const WIDTH: usize = 256;
const HEADS: usize = 4;
/// Not ready, then ready.
const CLASSES: usize = 2;

/// A batch of windows, as far as a variant reads them.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The encoder's features for the front, side and shoulder camera, `(B, N, 3, 256)`. Those of
    /// an absent camera are zeros.
    pub encodings: Option<Tensor>,
    /// Body, head and hands, each `(B, N, its width)`.
    pub streams: Option<[Tensor; 3]>,
}

/// The network that scores a window.
pub struct DriverNet {
    variant: Variant,
    blocks: Blocks,
    device: Device,
}

opaque_debug!(DriverNet, variant);

#[expect(clippy::large_enum_variant, reason = "a network has one")]
enum Blocks {
    Context(ContextBlock, Linear),
    Feature(FeatureBlock, Linear),
    Fused(ContextBlock, FeatureBlock, FusionBlock),
}

impl DriverNet {
    /// Reads `context`, `feature` and `fusion`, or one block and its `context_head` or `feature_head`.
    pub fn load(params: &Params, variant: Variant) -> Result<Self> {
        let context = |aggregation| ContextBlock::load(&params.at("context"), aggregation);
        let feature = |features| FeatureBlock::load(&params.at("feature"), features);
        let head = |name| Linear::load(&params.at(name), WINDOW * WIDTH, CLASSES);
        let blocks = match variant {
            Variant::Context(aggregation) => Blocks::Context(context(aggregation)?, head("context_head")?),
            Variant::Feature(features) => Blocks::Feature(feature(features)?, head("feature_head")?),
            Variant::Fused(aggregation, features, fusion) => Blocks::Fused(
                context(aggregation)?,
                feature(features)?,
                FusionBlock::load(&params.at("fusion"), fusion)?,
            ),
        };
        Ok(Self { variant, blocks, device: params.device().clone() })
    }

    /// How many learnt values a variant has.
    pub fn parameters(variant: Variant) -> Result<usize> {
        let none = Tensors::new();
        let loader = Loader::new(&none, &Device::Cpu).or_random(0);
        Self::load(&loader.root(), variant)?;
        Ok(loader.parameters())
    }

    /// The network's structure.
    pub fn variant(&self) -> Variant {
        self.variant
    }

    /// The logits of not ready and of ready at each window's last tick, `(B, 2)`.
    pub fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> Result<Tensor> {
        let lacks = |what| Error::Invalid(format!("{} needs {what}, which the batch lacks", self.variant));
        let encodings = || batch.encodings.as_ref().ok_or_else(|| lacks("the encoder's features"));
        let streams = || batch.streams.as_ref().ok_or_else(|| lacks("the body, head and hands"));
        computing_on(&self.device, || match &self.blocks {
            Blocks::Context(block, head) => Ok(head.forward(&block.forward(encodings()?)?.flatten_from(1)?)?),
            Blocks::Feature(block, head) => Ok(head.forward(&block.forward(streams()?)?.flatten_from(1)?)?),
            Blocks::Fused(context, feature, fusion) => {
                fusion.forward(&context.forward(encodings()?)?, &feature.forward(streams()?)?, dropout)
            }
        })
    }

    /// The log odds of ready for each window.
    pub fn log_odds(&self, batch: &Batch) -> Result<Vec<f32>> {
        let logits = self.forward(batch, &mut Dropout::Off)?.to_vec2::<f32>()?;
        Ok(logits.iter().map(|logits| logits[1] - logits[0]).collect())
    }
}
