//! The unit that every convolutional network here is written in: convolution, batch norm,
//! residual and activation.

use candle_core::{DType, Tensor, bail};

use super::norm::BatchNorm;
use super::{Init, Params};
use crate::Result;
use crate::kernels::{
    Activation, Fusion, Geometry, Groups, PackedConv, Precision, Residual, concat_channels,
    conv_with_gradients, scale_rows,
};
use crate::opaque::opaque_debug;

/// The shape of a [`Conv`].
#[derive(Clone, Copy, Debug)]
pub struct ConvSpec {
    /// Input channels.
    pub inputs: usize,
    /// Output channels.
    pub outputs: usize,
    /// How many of the geometry's axes the stored weights have, counted from the last.
    pub axes: usize,
    /// The window.
    pub geometry: Geometry,
    /// Dense or depthwise.
    pub groups: Groups,
    /// What follows the norm.
    pub fusion: Fusion,
}

impl ConvSpec {
    /// A dense, padded, square 2D convolution with no activation.
    pub fn square(inputs: usize, outputs: usize, size: usize, stride: usize) -> Self {
        Self {
            inputs,
            outputs,
            axes: 2,
            geometry: Geometry::square(size, stride),
            groups: Groups::Dense,
            fusion: Fusion::default(),
        }
    }

    /// A depthwise, padded 3 x 3 convolution with no activation.
    pub fn depthwise(channels: usize, stride: usize) -> Self {
        Self { groups: Groups::Depthwise, ..Self::square(channels, channels, 3, stride) }
    }

    /// The same with an activation.
    #[must_use]
    pub fn then(mut self, activation: Activation) -> Self {
        self.fusion.activation = activation;
        self
    }

    /// The same, adding any residual after the activation rather than before.
    #[must_use]
    pub fn residual_last(mut self) -> Self {
        self.fusion.residual = Residual::AfterActivation;
        self
    }

    fn weight_shape(&self) -> Vec<usize> {
        let inputs = if self.groups == Groups::Dense { self.inputs } else { 1 };
        [&[self.outputs, inputs], &self.geometry.kernel[3 - self.axes..]].concat()
    }
}

/// Where a batch norm's tensors are, and its epsilon.
#[derive(Debug)]
pub struct Norm<'a>(pub Params<'a>, pub f64);

/// A convolution's tensors with any batch norm folded in.
#[derive(Debug)]
pub struct ConvWeights {
    /// `(out, in, [[T,] H,] W)`
    pub weight: Tensor,
    /// `(out)`
    pub bias: Tensor,
}

impl ConvWeights {
    /// Reads and folds the tensors. `None` once anything in the network has failed to fit.
    pub fn load(spec: &ConvSpec, params: &Params, norm: Option<Norm>) -> Result<Option<Self>> {
        let unfolded = Unfolded::load(spec, params, norm)?;
        params.all_fit().then(|| unfolded.fold()).transpose()
    }

    /// A norm by itself, as a pointwise 2D convolution.
    pub fn of_norm(Norm(params, epsilon): Norm, channels: usize) -> Result<Option<Self>> {
        let norm = Some(BatchNorm::load(&params, channels, epsilon)?);
        let identity =
            || Tensor::eye(channels, DType::F32, params.device())?.reshape((channels, channels, 1, 1));
        params.all_fit().then(|| Unfolded { weight: identity()?, bias: None, norm }.fold()).transpose()
    }
}

struct Unfolded {
    weight: Tensor,
    bias: Option<Tensor>,
    norm: Option<BatchNorm>,
}

impl Unfolded {
    fn load(spec: &ConvSpec, params: &Params, norm: Option<Norm>) -> Result<Self> {
        let shape = spec.weight_shape();
        let fan_in: f32 = shape[1..].iter().map(|&len| len as f32).product();
        // Kaiming's, which keeps the variance through a ReLU.
        let weight = params.get("weight", shape, Init::Uniform((6.0 / fan_in).sqrt()))?;
        let biased = norm.is_none() || params.has("bias");
        Ok(Self {
            weight,
            bias: biased.then(|| params.get("bias", spec.outputs, Init::Constant(0.0))).transpose()?,
            norm: norm
                .map(|Norm(params, epsilon)| BatchNorm::load(&params, spec.outputs, epsilon))
                .transpose()?,
        })
    }

    fn fold(self) -> Result<ConvWeights> {
        let Self { weight, bias, norm } = self;
        let outputs = weight.dim(0)?;
        let bias = bias.map_or_else(|| Tensor::zeros(outputs, weight.dtype(), weight.device()), Ok)?;
        let Some(norm) = norm else { return Ok(ConvWeights { weight, bias }) };
        let (scale, shift) = norm.as_affine()?;
        Ok(ConvWeights { weight: scale_rows(&weight, &scale)?, bias: ((bias * scale)? + shift)? })
    }
}

/// A convolution with its norm, residual and activation, on `(N, [[T,] H,] W, C)`.
///
/// Loaded for inference it is folded, packed and fused, and refuses an input that tracks gradients.
/// Loaded for training it passes gradients, and its norm uses and records the batch's statistics.
pub struct Conv(State);

opaque_debug!(Conv);

enum State {
    Frozen(PackedConv),
    Trainable(ConvSpec, Precision, Box<Unfolded>),
    /// Part of a network whose loading is about to fail.
    Unloaded,
}

impl Conv {
    /// Reads `weight`, `bias` unless a norm makes it needless, and the norm.
    pub fn load(spec: ConvSpec, params: &Params, norm: Option<Norm>) -> Result<Self> {
        if params.is_trainable() {
            return Ok(Self(State::Trainable(
                spec,
                params.precision(),
                Box::new(Unfolded::load(&spec, params, norm)?),
            )));
        }
        Self::frozen(spec, ConvWeights::load(&spec, params, norm)?, params.precision())
    }

    /// Packs the result of [`ConvWeights::load`], perhaps after more was folded into it.
    pub fn frozen(spec: ConvSpec, weights: Option<ConvWeights>, precision: Precision) -> Result<Self> {
        let Some(ConvWeights { weight, bias }) = weights else { return Ok(Self(State::Unloaded)) };
        let (weight, bias) = (weight.to_dtype(precision.dtype())?, bias.to_dtype(precision.dtype())?);
        let conv = PackedConv::new(&weight, &bias, spec.geometry, spec.groups, spec.fusion)?;
        Ok(Self(State::Frozen(if precision == Precision::Int8 { conv.narrowed() } else { conv })))
    }

    /// Reads `weight`, `bias`, and the `slope` of each channel's PReLU. It is for inference only.
    pub(crate) fn load_with_prelu(spec: ConvSpec, params: &Params) -> Result<Self> {
        let slopes = params.get("slope", spec.outputs, Init::Constant(0.25))?;
        Ok(match Self::frozen(spec, ConvWeights::load(&spec, params, None)?, params.precision())?.0 {
            State::Frozen(conv) => Self(State::Frozen(conv.with_slopes(&slopes)?)),
            other => Self(other),
        })
    }

    /// Applies the unit.
    pub fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        self.forward_adding(x, None)
    }

    /// Applies the unit to tensors as if they were joined along their channels.
    pub fn forward_joined(&self, parts: &[Tensor]) -> candle_core::Result<Tensor> {
        match self.packed() {
            Some(conv) => conv.forward_joined(parts),
            None => self.forward(&concat_channels(parts)?),
        }
    }

    /// Applies the unit to `x`, `(N, H, W, C)`, times each sample's `gates`, `(N, 1, 1, C)`.
    pub(crate) fn forward_gated(
        &self,
        x: &Tensor,
        gates: &Tensor,
        residual: Option<&Tensor>,
    ) -> candle_core::Result<Tensor> {
        match self.packed() {
            Some(conv) => conv.forward_gated(x, gates, residual),
            None => self.forward_adding(&x.broadcast_mul(gates)?, residual),
        }
    }

    /// Applies units one after another, the last with a residual. Some neighbours then share a pass.
    pub fn forward_all(units: &[Self], x: &Tensor, residual: Option<&Tensor>) -> candle_core::Result<Tensor> {
        let packed: Option<Vec<_>> = units.iter().map(Self::packed).collect();
        if let Some([first, later @ ..]) = packed.as_deref() {
            return first.forward_then(later, x, residual);
        }
        let Some((last, earlier)) = units.split_last() else { return Ok(x.clone()) };
        last.forward_adding(&earlier.iter().try_fold(x.clone(), |x, unit| unit.forward(&x))?, residual)
    }

    fn packed(&self) -> Option<&PackedConv> {
        match &self.0 {
            State::Frozen(conv) => Some(conv),
            _ => None,
        }
    }

    /// Applies the unit with a residual, which has the output's shape.
    pub fn forward_adding(&self, x: &Tensor, residual: Option<&Tensor>) -> candle_core::Result<Tensor> {
        match &self.0 {
            State::Frozen(conv) => conv.forward(x, residual),
            State::Trainable(spec, precision, tensors) => {
                let convolve =
                    |x: &Tensor, weight: &Tensor| conv_with_gradients(x, weight, spec.geometry, spec.groups);
                let mut sums = precision.product([x, &tensors.weight], convolve)?;
                if let Some(bias) = &tensors.bias {
                    sums = sums.broadcast_add(bias)?;
                }
                match &tensors.norm {
                    Some(norm) => norm.forward_training(&sums, residual, spec.fusion),
                    None => spec.fusion.apply(&sums, residual),
                }
            }
            State::Unloaded => bail!("this network's tensors did not fit it"),
        }
    }
}
