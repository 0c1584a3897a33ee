//! SigLIP's vision tower (Zhai et al., 2023), under the tensor names of `transformers`.

use candle_core::{Device, Tensor};

use super::crops::{Map, OnCrops};
use crate::Result;
use crate::frame::{Normalisation, Picture, Rect};
use crate::kernels::{Activation, Geometry, add, attend, computing_on, layer_norm_with, to_f32};
use crate::nn::{Conv, ConvSpec, ConvWeights, Init, Params};
use crate::opaque::opaque_debug;

const PATCH: usize = 16;
const EPSILON: f32 = 1e-6;
const PIXELS: Normalisation = Normalisation { bgr: false, mean: [127.5; 3], deviation: [127.5; 3], fill: 0 };

/// The sizes of a [`SigLip`].
#[derive(Clone, Copy, Debug)]
pub struct SigLipConfig {
    /// Of the square picture, in pixels.
    pub side: usize,
    /// Of each token, and of the embedding.
    pub width: usize,
    /// Of attention.
    pub heads: usize,
    /// Of attention and perceptron.
    pub layers: usize,
}

impl SigLipConfig {
    /// `google/siglip-base-patch16-224`
    pub const BASE: Self = Self { side: 224, width: 768, heads: 12, layers: 12 };
}

/// Turns a picture into an embedding that can be compared with those of sentences.
pub struct SigLip {
    config: SigLipConfig,
    patches: Conv,
    positions: Tensor,
    layers: Vec<Layer>,
    /// What the pooling head asks of the tokens, already projected.
    probe: Tensor,
    /// With no query.
    pooling: [Conv; 3],
    last: Perceptron,
}

opaque_debug!(SigLip, config);

/// A linear layer's tensors, or a layer norm's. `None` once anything in the network has failed to fit.
type Affine = Option<ConvWeights>;

fn affine(params: &Params, prefix: &str, shape: &[usize]) -> Result<Affine> {
    let init = match shape {
        [_, inputs] => Init::Uniform((3.0 / *inputs as f32).sqrt()),
        _ => Init::Uniform(1.5),
    };
    let weight = params.get(&format!("{prefix}weight"), shape, init)?;
    let bias = params.get(&format!("{prefix}bias"), shape[0], Init::Uniform(0.1))?;
    Ok(params.all_fit().then_some(ConvWeights { weight, bias }))
}

/// A linear layer that also does the scale and shift of the norm before it.
fn after_norm(norm: &Affine, linear: Affine) -> Result<Affine> {
    let (Some(norm), Some(ConvWeights { weight, bias })) = (norm, linear) else { return Ok(None) };
    let shift = weight.matmul(&norm.bias.unsqueeze(1)?)?.squeeze(1)?;
    Ok(Some(ConvWeights { weight: weight.broadcast_mul(&norm.weight)?, bias: (bias + shift)? }))
}

/// As a pointwise convolution, whose weights are packed and whose residual and activation are fused.
fn packed(linear: Affine, activation: Activation, params: &Params) -> Result<Conv> {
    let (outputs, inputs) = linear.as_ref().map_or(Ok((1, 1)), |linear| linear.weight.dims2())?;
    Conv::frozen(ConvSpec::square(inputs, outputs, 1, 1).then(activation), linear, params.precision())
}

fn normalised(x: &Tensor) -> candle_core::Result<Tensor> {
    layer_norm_with(&to_f32(x)?, EPSILON)
}

/// A norm, two linear layers and a residual.
struct Perceptron([Conv; 2]);

impl Perceptron {
    fn load(params: &Params, norm: &str, width: usize) -> Result<Self> {
        let widen = affine(params, "mlp.fc1.", &[4 * width, width])?;
        let widen = packed(after_norm(&affine(params, norm, &[width])?, widen)?, Activation::Gelu, params)?;
        let narrow = affine(params, "mlp.fc2.", &[width, 4 * width])?;
        Ok(Self([widen, packed(narrow, Activation::Identity, params)?]))
    }

    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        Conv::forward_all(&self.0, &normalised(x)?, Some(x))
    }
}

struct Layer {
    /// Query, key, value and output.
    attention: [Conv; 4],
    perceptron: Perceptron,
}

impl Layer {
    fn load(params: &Params, width: usize) -> Result<Self> {
        let norm = affine(params, "layer_norm1.", &[width])?;
        let projection = |name: &str| {
            let linear = affine(params, &format!("self_attn.{name}_proj."), &[width, width])?;
            let linear = if name == "out" { linear } else { after_norm(&norm, linear)? };
            packed(linear, Activation::Identity, params)
        };
        Ok(Self {
            attention: [projection("q")?, projection("k")?, projection("v")?, projection("out")?],
            perceptron: Perceptron::load(params, "layer_norm2.", width)?,
        })
    }

    fn forward(&self, x: &Tensor, heads: usize) -> candle_core::Result<Tensor> {
        let ([query, key, value, output], tokens) = (&self.attention, normalised(x)?);
        let mixed =
            attend(&query.forward(&tokens)?, &key.forward(&tokens)?, &value.forward(&tokens)?, heads)?;
        self.perceptron.forward(&output.forward_adding(&mixed, Some(x))?)
    }
}

impl SigLip {
    /// Reads what is under `vision_model`.
    pub fn load(params: &Params, config: SigLipConfig) -> Result<Self> {
        let SigLipConfig { side, width, layers, .. } = config;
        let (embeddings, head) = (params.at("embeddings"), params.at("head"));
        let spec = ConvSpec { geometry: Geometry::tiles(PATCH), ..ConvSpec::square(3, width, PATCH, PATCH) };
        let places = ((side / PATCH).pow(2), width);
        let layer = |index| Layer::load(&params.at("encoder.layers").at(index), width);

        let norm = affine(params, "post_layernorm.", &[width])?;
        let probe = head.get("probe", (1, 1, width), Init::Uniform(1.0))?;
        let joined = affine(&head, "attention.in_proj_", &[3 * width, width])?;
        let part = |index: usize| -> Result<Affine> {
            let Some(ConvWeights { weight, bias }) = &joined else { return Ok(None) };
            let [weight, bias] = [weight, bias].map(|all| all.narrow(0, index * width, width));
            Ok(Some(ConvWeights { weight: weight?, bias: bias? }))
        };
        let plain = |linear| packed(linear, Activation::Identity, params);
        Ok(Self {
            config,
            patches: Conv::load(spec, &embeddings.at("patch_embedding"), None)?,
            positions: embeddings.get("position_embedding.weight", places, Init::Uniform(1.0))?,
            layers: (0..layers).map(layer).collect::<Result<_>>()?,
            probe: if joined.is_some() { plain(part(0)?)?.forward(&probe)? } else { probe },
            pooling: [
                plain(after_norm(&norm, part(1)?)?)?,
                plain(after_norm(&norm, part(2)?)?)?,
                plain(affine(&head, "attention.out_proj.", &[width, width])?)?,
            ],
            last: Perceptron::load(&head, "layernorm.", width)?,
        })
    }

    /// From RGB between -1 and 1, `(N, side, side, 3)`, to embeddings, `(N, width)`.
    pub fn forward(&self, pictures: &Tensor) -> Result<Tensor> {
        computing_on(self.device(), || {
            let (count, heads) = (pictures.dim(0)?, self.config.heads);
            let patches = self.patches.forward(pictures)?.flatten(1, 2)?;
            let x = add(&patches, &self.positions.to_dtype(patches.dtype())?.repeat((count, 1, 1))?)?;
            let x = self.layers.iter().try_fold(x, |x, layer| layer.forward(&x, heads))?;
            let ([key, value, output], tokens) = (&self.pooling, normalised(&x)?);
            let probes = self.probe.repeat((count, 1, 1))?;
            let pooled = attend(&probes, &key.forward(&tokens)?, &value.forward(&tokens)?, heads)?;
            Ok(to_f32(&self.last.forward(&output.forward(&pooled)?)?.squeeze(1)?)?)
        })
    }

    /// The embedding of a whole picture, squashed to a square, with a length of 1.
    pub fn embed(&self, picture: &Picture) -> Result<Vec<f32>> {
        self.on_crop(picture, picture.bounds())
    }
}

/// The same direction with a length of 1.
pub(crate) fn unit(embedding: &[f32]) -> Vec<f32> {
    let length = embedding.iter().map(|value| value * value).sum::<f32>().sqrt();
    embedding.iter().map(|value| value / length).collect()
}

impl OnCrops for SigLip {
    /// It is squashed to a square.
    type Crop = Rect;
    type Found = Vec<f32>;

    fn device(&self) -> &Device {
        self.positions.device()
    }

    fn inputs(&self, picture: &Picture, crop: &Rect) -> Result<Vec<Tensor>> {
        Ok(vec![picture.squashed(crop, self.config.side, &PIXELS)?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.forward(&inputs[0])?])
    }

    fn decode(&self, _: &Picture, _: &Rect, outputs: &[Map]) -> Vec<f32> {
        unit(&outputs[0].values)
    }
}
