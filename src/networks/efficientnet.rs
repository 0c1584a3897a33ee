//! EfficientNet-B0 to its sixth stage, with attention pooling: the classifier of what a driver is doing.

use candle_core::{DType, Device, Tensor};

use super::crops::{Map, OnCrops};
use crate::Result;
use crate::frame::{Normalisation, Picture, Rect};
use crate::kernels::{Activation, Geometry, Groups, attend, computing_on, to_f32};
use crate::nn::{Conv, ConvSpec, Linear, Norm, Params, mean_of_rows};
use crate::opaque::opaque_debug;

const SIDE: usize = 256;
const PIXELS: Normalisation = Normalisation {
    bgr: false,
    mean: [123.675, 116.28, 103.53],
    deviation: [58.395, 57.12, 57.375],
    fill: 0,
};
const STEM: usize = 32;
/// Each stage's blocks, outputs, window and stride.
const STAGES: [[usize; 4]; 6] =
    [[1, 16, 3, 1], [2, 24, 3, 2], [2, 40, 5, 2], [3, 80, 3, 2], [3, 112, 5, 1], [4, 192, 5, 2]];
const EXPANSION: usize = 6;
const WIDTH: usize = 512;
const HEADS: usize = 8;

/// Gives a logit for each of its classes.
pub struct EfficientNet {
    stem: Conv,
    blocks: Vec<Block>,
    neck: Conv,
    attention: Linear,
    /// The query of every head.
    one: Tensor,
    classes: Linear,
    device: Device,
}

opaque_debug!(EfficientNet);

fn unit(mut spec: ConvSpec, params: &Params, conv: &str, norm: &str) -> Result<Conv> {
    if spec.geometry.stride[2] == 2 {
        spec.geometry = Geometry::halving_as_tensorflow(spec.geometry.kernel[2]);
    }
    Conv::load(spec, &params.at(conv), Some(Norm(params.at(norm), 1e-3)))
}

/// An inverted residual with squeeze and excitation.
struct Block {
    /// The expansion, if there is one, and the depthwise convolution.
    spatial: Vec<Conv>,
    squeeze: [Conv; 2],
    project: Conv,
    residual: bool,
}

impl Block {
    fn load(
        params: &Params,
        inputs: usize,
        [outputs, size, stride]: [usize; 3],
        expands: bool,
    ) -> Result<Self> {
        let pointwise = |inputs, outputs| ConvSpec::square(inputs, outputs, 1, 1);
        let (hidden, [norm, project, last_norm]) = if expands {
            (EXPANSION * inputs, ["bn2", "conv_pwl", "bn3"])
        } else {
            (inputs, ["bn1", "conv_pw", "bn2"])
        };
        let expand =
            expands.then(|| unit(pointwise(inputs, hidden).then(Activation::Silu), params, "conv_pw", "bn1"));
        let depthwise =
            ConvSpec { groups: Groups::Depthwise, ..ConvSpec::square(hidden, hidden, size, stride) };
        let depthwise = unit(depthwise.then(Activation::Silu), params, "conv_dw", norm);
        Ok(Self {
            spatial: expand.into_iter().chain([depthwise]).collect::<Result<_>>()?,
            squeeze: [
                Conv::load(
                    pointwise(hidden, inputs / 4).then(Activation::Silu),
                    &params.at("se.conv_reduce"),
                    None,
                )?,
                Conv::load(
                    pointwise(inputs / 4, hidden).then(Activation::Sigmoid),
                    &params.at("se.conv_expand"),
                    None,
                )?,
            ],
            project: unit(pointwise(hidden, outputs), params, project, last_norm)?,
            residual: stride == 1 && inputs == outputs,
        })
    }

    fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let x = Conv::forward_all(&self.spatial, input, None)?;
        let means = mean_of_rows(&x.flatten(1, 2)?)?.reshape((x.dim(0)?, 1, 1, ()))?;
        let gates = Conv::forward_all(&self.squeeze, &means, None)?;
        self.project.forward_gated(&x, &gates, self.residual.then_some(input))
    }
}

impl EfficientNet {
    /// Reads `body` under timm's names, `neck`, `attention` and `classes`.
    pub fn load(params: &Params, classes: usize) -> Result<Self> {
        let (body, mut blocks, mut inputs) = (params.at("body"), Vec::new(), STEM);
        for (stage, [count, outputs, size, stride]) in STAGES.into_iter().enumerate() {
            for block in 0..count {
                let shape = [outputs, size, if block == 0 { stride } else { 1 }];
                blocks.push(Block::load(&body.at("blocks").at(stage).at(block), inputs, shape, stage > 0)?);
                inputs = outputs;
            }
        }
        let neck = ConvSpec::square(inputs, WIDTH, 1, 1).then(Activation::Relu);
        Ok(Self {
            stem: unit(ConvSpec::square(3, STEM, 3, 2).then(Activation::Silu), &body, "conv_stem", "bn1")?,
            blocks,
            neck: Conv::load(neck, &params.at("neck.0"), Some(Norm(params.at("neck.1"), 1e-5)))?,
            attention: Linear::load_pointwise(&params.at("attention"), WIDTH, HEADS)?,
            one: Tensor::ones(1, DType::F32, params.device())?,
            classes: Linear::load(&params.at("classes"), WIDTH, classes)?,
            device: params.device().clone(),
        })
    }

    /// From RGB normalised as for ImageNet, `(N, 256, 256, 3)`, to logits, `(N, classes)`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        computing_on(&self.device, || {
            let x = self.stem.forward(input)?;
            let x = self.blocks.iter().try_fold(x, |x, block| block.forward(&x))?;
            let features = to_f32(&self.neck.forward(&x)?.flatten(1, 2)?)?;
            // Each head weighs the places by its own logit, and pools its own share of the channels.
            let ones = self.one.broadcast_as((features.dim(0)?, 1, HEADS))?;
            let pooled = attend(&ones, &self.attention.forward(&features)?, &features, HEADS)?;
            Ok(self.classes.forward(&pooled.squeeze(1)?)?)
        })
    }
}

impl OnCrops for EfficientNet {
    /// It is squashed to a square.
    type Crop = Rect;
    type Found = Vec<f32>;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, picture: &Picture, crop: &Rect) -> Result<Vec<Tensor>> {
        Ok(vec![picture.squashed(crop, SIDE, &PIXELS)?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.forward(&inputs[0])?])
    }

    fn decode(&self, _: &Picture, _: &Rect, outputs: &[Map]) -> Vec<f32> {
        outputs[0].values.clone()
    }
}
