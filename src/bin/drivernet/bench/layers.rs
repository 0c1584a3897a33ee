//! One small layer of each kind, for `bench --check`. Sizes are odd, to reach every tail.

use drivernet::Result;
use drivernet::checkpoint::Tensors;
use drivernet::frame::{Normalisation, Placement};
use drivernet::kernels::{Activation, Geometry, Groups, max_pool};
use drivernet::nn::{Attention, Conv, ConvSpec, Gru, LayerNorm, Linear, Norm, Params};
use drivernet::{Frame, PixelFormat, Tensor};

use super::{Target, Work};

const MAP: [usize; 4] = [2, 19, 23, 24];
const TOKENS: [usize; 3] = [3, 16, 24];

type Layer = Box<dyn Fn(&Tensor) -> candle_core::Result<Tensor> + Send>;

#[derive(Clone, Copy)]
pub enum Kind {
    Conv(ConvSpec),
    MaxPool,
    Attention,
    Gru,
    Linear,
    LayerNorm,
}

/// Each with its name.
pub fn kinds() -> Vec<(&'static str, Kind)> {
    let (square, channels) = (|size, stride| ConvSpec::square(MAP[3], 37, size, stride), MAP[3]);
    let cube =
        |stride| ConvSpec { axes: 3, geometry: Geometry::centred([3; 3], [stride; 3]), ..square(3, 1) };
    let wide = ConvSpec { groups: Groups::Depthwise, ..ConvSpec::square(channels, channels, 5, 2) };
    vec![
        ("conv 3x3x3", Kind::Conv(cube(1).then(Activation::Silu))),
        ("conv 3x3x3/2", Kind::Conv(cube(2))),
        ("conv stem", Kind::Conv(ConvSpec::square(3, 16, 7, 2).then(Activation::Relu))),
        ("conv 3x3", Kind::Conv(square(3, 1).then(Activation::Silu).residual_last())),
        ("conv 1x1", Kind::Conv(square(1, 1).then(Activation::LeakyRelu(0.1)))),
        ("depthwise 3x3", Kind::Conv(ConvSpec::depthwise(channels, 1).then(Activation::Relu6))),
        ("depthwise 5x5/2", Kind::Conv(wide)),
        ("max-pool", Kind::MaxPool),
        ("attention", Kind::Attention),
        ("gru", Kind::Gru),
        ("linear", Kind::Linear),
        ("layer norm", Kind::LayerNorm),
    ]
}

impl Kind {
    /// Whether its gradients change smoothly, so that rounding cannot flip one.
    pub fn is_smooth(self) -> bool {
        !matches!(self, Self::Conv(spec) if !matches!(spec.fusion.activation, Activation::Identity | Activation::Silu))
    }

    pub(super) fn forward(self, target: &Target) -> Result<Work> {
        let (layer, input) =
            (self.load(&target.loader(&Tensors::new()).root(), target)?, target.noise(&self.input())?);
        Ok(Box::new(move || Ok(vec![layer(&input)?])))
    }

    /// The gradients of its input and of each of its weights.
    pub(super) fn backward(self, target: &Target) -> Result<Work> {
        let start = Tensors::from([("input".to_owned(), target.noise(&self.input())?)]);
        let loader = target.loader(&start).training("");
        let input = loader.root().get("input", self.input(), drivernet::nn::Init::Constant(0.0))?;
        let (layer, variables) = (self.load(&loader.root(), target)?, loader.variables());
        let weights = target.noise(layer(&input)?.dims())?.sin()?;
        Ok(Box::new(move || {
            let gradients = (layer(&input)? * &weights)?.mean_all()?.backward()?;
            Ok(variables.values().filter_map(|variable| gradients.get(variable).cloned()).collect())
        }))
    }

    fn input(self) -> Vec<usize> {
        match self {
            Self::Conv(spec) => [&MAP[..1], &[5, MAP[1], MAP[2]][3 - spec.axes..], &[spec.inputs]].concat(),
            Self::MaxPool => MAP.into(),
            _ => TOKENS.into(),
        }
    }

    fn load(self, params: &Params, target: &Target) -> Result<Layer> {
        fn boxed<L: Send + 'static>(
            layer: L,
            forward: fn(&L, &Tensor) -> candle_core::Result<Tensor>,
        ) -> Layer {
            Box::new(move |x| forward(&layer, x))
        }
        let width = TOKENS[2];
        Ok(match self {
            Self::Conv(spec) => {
                let conv = Conv::load(spec, &params.at("conv"), Some(Norm(params.at("norm"), 1e-5)))?;
                let residual = target.noise(conv.forward(&target.noise(&self.input())?)?.dims())?;
                Box::new(move |x| conv.forward_adding(x, Some(&residual)))
            }
            Self::MaxPool => Box::new(|x| max_pool(x, Geometry::square(3, 2))),
            Self::Attention => boxed(Attention::load(params, width, 4)?, |layer, x| layer.forward(x, x)),
            Self::Gru => boxed(Gru::load(params, 0, width, 37)?, Gru::forward),
            Self::Linear => boxed(Linear::load(params, width, 37)?, Linear::forward),
            Self::LayerNorm => boxed(LayerNorm::load(params, width)?, LayerNorm::forward),
        })
    }
}

/// A crop that reaches outside its picture.
pub(super) fn resample(target: &Target) -> Result<Work> {
    let bytes: Vec<_> = (0..3 * 97 * 61).map(|index: usize| (index * index % 251) as u8).collect();
    let picture = Frame::new(&bytes, PixelFormat::Rgb, (97, 61), Default::default())?.to_picture();
    let placement = Placement::padded([-9.5, 4.2, 80.0, 70.0].into(), 64, 32).centred();
    let (pixels, device) = (Normalisation { bgr: true, ..drivernet::encoder::PIXELS }, target.device.clone());
    Ok(Box::new(move || Ok(vec![picture.to_tensor(&placement, &pixels, &device)?])))
}
