//! The convolutions that YOLO's blocks are made of, as files store them fused or not.

use std::ops::Range;

use candle_core::Tensor;

use crate::Result;
use crate::kernels::{Activation, Geometry};
use crate::nn::{Conv, ConvSpec, ConvWeights, Init, Norm, Params};

const EPSILON: f64 = 1e-3;

/// Reads `conv`, and folds in `bn` unless the file already has.
pub(super) fn weights(spec: &ConvSpec, params: &Params) -> Result<Option<ConvWeights>> {
    let unfused = params.has("bn.weight") || params.has("bn.running_var");
    if unfused {
        // YOLO's authors count parameters after fusing, where a norm's two vectors are one bias.
        params.discount(spec.outputs);
    }
    ConvWeights::load(spec, &params.at("conv"), unfused.then(|| Norm(params.at("bn"), EPSILON)))
}

pub(super) fn unit(spec: ConvSpec, params: &Params) -> Result<Conv> {
    Conv::frozen(spec.residual_last(), weights(&spec, params)?, params.precision())
}

/// A unit of stride 1 with SiLU.
pub(super) fn silu(params: &Params, inputs: usize, outputs: usize, size: usize) -> Result<Conv> {
    unit(ConvSpec::square(inputs, outputs, size, 1).then(Activation::Silu), params)
}

/// One convolution for each set of a unit's output channels, which saves copying them apart.
pub(super) fn split<const N: usize>(
    spec: ConvSpec,
    params: &Params,
    parts: [Vec<Range<usize>>; N],
) -> Result<[Conv; N]> {
    let whole = weights(&spec, params)?;
    let mut convs = Vec::new();
    for ranges in parts {
        let rows = |tensor: &Tensor| {
            let rows = ranges.iter().map(|range| tensor.narrow(0, range.start, range.len()));
            Tensor::cat(&rows.collect::<candle_core::Result<Vec<_>>>()?, 0)
        };
        let part = whole.as_ref().map(|whole| {
            Ok::<_, crate::Error>(ConvWeights { weight: rows(&whole.weight)?, bias: rows(&whole.bias)? })
        });
        convs.push(Conv::frozen(spec, part.transpose()?, params.precision())?);
    }
    Ok(convs.try_into().unwrap_or_else(|_| unreachable!("there is one for each part")))
}

/// A pointwise unit with SiLU, as two halves.
pub(super) fn halves(params: &Params, inputs: usize, half: usize) -> Result<[Conv; 2]> {
    let spec = ConvSpec::square(inputs, 2 * half, 1, 1).then(Activation::Silu);
    split(spec, params, [0, half].map(|start| Vec::from_iter(Some(start..start + half))))
}

/// RepConv's branches, folded into its 3 x 3 one.
pub(super) fn rep_conv(spec: ConvSpec, params: &Params) -> Result<Conv> {
    if params.has("rbr_reparam.weight") {
        return Conv::frozen(
            spec,
            ConvWeights::load(&spec, &params.at("rbr_reparam"), None)?,
            params.precision(),
        );
    }
    let ConvSpec { inputs, outputs, .. } = spec;
    let branch = |spec: &ConvSpec, name: &str| {
        ConvWeights::load(spec, &params.at(name).at(0), Some(Norm(params.at(name).at(1), EPSILON)))
    };
    let (wide, mut point) =
        (branch(&spec, "rbr_dense")?, branch(&ConvSpec { geometry: Geometry::POINT, ..spec }, "rbr_1x1")?);
    params.discount(outputs * (inputs + 3));
    if params.has("rbr_identity.weight") && inputs == outputs {
        let identity = ConvWeights::of_norm(Norm(params.at("rbr_identity"), EPSILON), outputs)?;
        params.discount(2 * outputs);
        point = point.zip(identity).map(|(point, identity)| sum(&point, &identity)).transpose()?;
    }
    let folded = wide.zip(point).map(|(wide, point)| {
        let centred = point.weight.pad_with_zeros(2, 1, 1)?.pad_with_zeros(3, 1, 1)?;
        sum(&wide, &ConvWeights { weight: centred, ..point })
    });
    Conv::frozen(spec, folded.transpose()?, params.precision())
}

fn sum(a: &ConvWeights, b: &ConvWeights) -> Result<ConvWeights> {
    Ok(ConvWeights { weight: (&a.weight + &b.weight)?, bias: (&a.bias + &b.bias)? })
}

/// The pointwise convolution `m.{level}` with the addition `ia` before it and the scaling `im`
/// after it folded in.
pub(super) fn with_implicit_layers(spec: ConvSpec, head: &Params, level: usize) -> Result<Conv> {
    let implicit = |name: &str, channels, value| {
        head.at(name).at(level).get("implicit", (1, channels, 1, 1), Init::Constant(value))
    };
    let (added, scale) = (implicit("ia", spec.inputs, 0.0)?, implicit("im", spec.outputs, 1.0)?);
    let folded =
        ConvWeights::load(&spec, &head.at("m").at(level), None)?.map(|ConvWeights { weight, bias }| {
            let bias = (bias + weight.broadcast_mul(&added)?.flatten_from(1)?.sum(1)?)?;
            Ok::<_, crate::Error>(ConvWeights {
                weight: weight.broadcast_mul(&scale.transpose(0, 1)?)?,
                bias: (bias * scale.flatten_all()?)?,
            })
        });
    Conv::frozen(spec, folded.transpose()?, head.precision())
}
