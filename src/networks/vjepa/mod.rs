//! V-JEPA 2's encoder: a vision transformer over tubes of video, under the names of `transformers`.

mod config;
mod rotary;

use std::path::Path;

use candle_core::{Device, Tensor};

use self::config::Config;
use self::rotary::Rotary;
use crate::Result;
use crate::checkpoint::LazyCheckpoint;
use crate::error::in_file;
use crate::frame::{Normalisation, Picture, Placement};
use crate::kernels::{Activation, attend, computing_on, layer_norm_with, linear};
use crate::nn::{Init, Linear, Loader, Params};

/// The statistics of ImageNet.
const PIXELS: Normalisation = Normalisation {
    bgr: false,
    mean: [0.485 * 255.0, 0.456 * 255.0, 0.406 * 255.0],
    deviation: [0.229 * 255.0, 0.224 * 255.0, 0.225 * 255.0],
    fill: 0,
};

pub(crate) struct Vjepa {
    config: Config,
    /// The weight and bias that make a token of each tube.
    embedding: (Tensor, Tensor),
    layers: Vec<Layer>,
    norm: Norm,
}

/// A layer norm with the configuration's own epsilon.
struct Norm(Tensor, Tensor, f32);

impl Norm {
    fn load(params: &Params, config: &Config) -> Result<Self> {
        let get = |name, value| params.get(name, config.hidden_size, Init::Constant(value));
        Ok(Self(get("weight", 1.0)?, get("bias", 0.0)?, config.layer_norm_eps))
    }

    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        layer_norm_with(x, self.2)?.broadcast_mul(&self.0)?.broadcast_add(&self.1)
    }
}

struct Layer {
    norms: [Norm; 2],
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    perceptron: [Linear; 2],
}

impl Layer {
    fn load(params: &Params, config: &Config) -> Result<Self> {
        let (width, hidden) = (config.hidden_size, config.hidden_features());
        let projection = |name| Linear::load(&params.at("attention").at(name), width, width);
        Ok(Self {
            norms: [Norm::load(&params.at("norm1"), config)?, Norm::load(&params.at("norm2"), config)?],
            query: projection("query")?,
            key: projection("key")?,
            value: projection("value")?,
            output: projection("proj")?,
            perceptron: [
                Linear::load(&params.at("mlp.fc1"), width, hidden)?,
                Linear::load(&params.at("mlp.fc2"), hidden, width)?,
            ],
        })
    }

    fn forward(&self, x: &Tensor, rotary: &Rotary, heads: usize) -> candle_core::Result<Tensor> {
        let normed = self.norms[0].forward(x)?;
        let [queries, keys] = [&self.query, &self.key].map(|map| rotary.apply(&map.forward(&normed)?));
        let x =
            (x + self.output.forward(&attend(&queries?, &keys?, &self.value.forward(&normed)?, heads)?)?)?;
        let hidden = self.perceptron[0].forward(&self.norms[1].forward(&x)?)?.gelu_erf()?;
        x + self.perceptron[1].forward(&hidden)?
    }
}

impl Vjepa {
    /// Reads a folder's `config.json` and `model.safetensors`. The predictor's weights are not used.
    pub(crate) fn open(folder: &Path, device: &Device) -> Result<Self> {
        let (config, path) = (Config::open(&folder.join("config.json"))?, folder.join("model.safetensors"));
        let file = in_file(&path, || LazyCheckpoint::open(&path))?;
        let loader = Loader::reading(&file, device);
        in_file(&path, || loader.build(|params| Self::load(&params.at("encoder"), config)))
    }

    fn load(params: &Params, config: Config) -> Result<Self> {
        let Config { hidden_size, tubelet_size, patch_size, .. } = config;
        let embedding = params.at("embeddings.patch_embeddings.proj");
        let shape = (hidden_size, 3, tubelet_size, patch_size, patch_size);
        let layer = |index| Layer::load(&params.at("layer").at(index), &config);
        Ok(Self {
            embedding: (
                embedding.get("weight", shape, Init::Uniform(0.02))?,
                embedding.get("bias", hidden_size, Init::Constant(0.0))?,
            ),
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            norm: Norm::load(&params.at("layernorm"), &config)?,
            config,
        })
    }

    pub(crate) fn width(&self) -> usize {
        self.config.hidden_size
    }

    /// A picture as one frame, `(1, 1, side, side, 3)`. BATON squashes it to the network's size, and
    /// the published preparation then enlarges that by 8 / 7 and keeps the middle.
    pub(crate) fn prepare(&self, picture: &Picture) -> Result<Tensor> {
        let side = self.config.crop_size;
        let (square, enlarged) = (picture.shrunk(side, side), side * 8 / 7);
        let [first, last] = [0, enlarged].map(|edge| edge as f32 - ((enlarged - side) / 2) as f32);
        let placement = Placement {
            source: square.bounds(),
            target: [first, first, last, last].into(),
            size: (side, side),
        };
        Ok(square.to_tensor(&placement, &PIXELS, self.embedding.0.device())?.unsqueeze(0)?)
    }

    /// From `(1, frames, side, side, 3)` to the last layer's tokens, `(1, tokens, width)`.
    pub(crate) fn forward(&self, clip: &Tensor) -> Result<Tensor> {
        let Config { tubelet_size: tube, patch_size: patch, num_attention_heads: heads, .. } = self.config;
        let (steps, grid) = (clip.dim(1)? / tube, self.config.crop_size / patch);
        Ok(computing_on(clip.device(), || {
            let tubes = clip.reshape(&[steps, tube, grid, patch, grid, patch, 3])?;
            let tubes = tubes.permute([0, 2, 4, 6, 1, 3, 5])?.reshape((1, steps * grid * grid, ()))?;
            let (weight, bias) = &self.embedding;
            let tokens = linear(&tubes, &weight.flatten_from(1)?, Some(bias), Activation::Identity)?;
            let rotary = Rotary::new(steps, grid, heads, self.width() / heads, clip.device())?;
            self.norm
                .forward(&self.layers.iter().try_fold(tokens, |x, layer| layer.forward(&x, &rotary, heads))?)
        })?)
    }
}
