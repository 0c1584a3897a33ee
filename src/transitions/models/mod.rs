//! BATON's baselines.

mod bottleneck;
mod forest;
mod layers;
mod sequence;
mod transformer;

use std::fmt;

use candle_core::{Device, Tensor};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::bottleneck::Bottleneck;
pub(super) use self::forest::{Columns, Forest};
use self::sequence::Sequence;
use self::transformer::Transformer;
use super::window::{Inputs, Scaler, Window};
use crate::kernels::computing_on;
use crate::nn::{Dropout, Init, Linear, Params};
use crate::{Error, Result};

/// A kind of model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelKind {
    /// Logistic regression on window statistics.
    Logistic,
    /// Gradient-boosted trees on window statistics: the paper's strongest.
    Trees,
    /// Two GRU layers.
    Gru,
    /// Dilated causal convolutions.
    Tcn,
    /// The cross-modal transformer.
    Transformer,
    /// The reliability-gated hierarchical bottleneck transformer with transition queries.
    RgHbtQ,
}

impl ModelKind {
    /// Every kind.
    pub const ALL: [Self; 6] =
        [Self::Logistic, Self::Trees, Self::Gru, Self::Tcn, Self::Transformer, Self::RgHbtQ];
}

impl fmt::Display for ModelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["logistic", "trees", "gru", "tcn", "transformer", "rg-hbt-q"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Shape {
    pub kind: ModelKind,
    pub width: usize,
}

/// Standardised windows.
pub(super) struct Batch {
    /// The signals, `(B, 250, channels)`, and then each stream, `(B, 10, its width)`.
    parts: Vec<Tensor>,
    /// For each part, 1 where a window has it and 0 where it is all zeros: `B` values.
    present: Vec<Vec<f32>>,
    /// `(B, statistics)`
    statistics: Tensor,
}

#[expect(clippy::large_enum_variant, reason = "a predictor has one")]
pub(super) enum Network {
    /// It starts from zero, where it has no opinion.
    Logistic {
        weight: Tensor,
        bias: Tensor,
    },
    Sequence(Sequence, Linear),
    Transformer(Transformer, Linear),
    Bottleneck(Bottleneck, Linear),
}

impl Network {
    pub(super) fn load(
        params: &Params,
        Shape { kind, width }: Shape,
        inputs: &Inputs,
        classes: usize,
    ) -> Result<Self> {
        if !(16..=2048).contains(&width) || !width.is_multiple_of(16) || inputs.streams.len() > 16 {
            let streams = inputs.streams.len();
            return Err(Error::Invalid(format!(
                "a width is a multiple of 16 up to 2048, with up to 16 streams; this is {width} with {streams}"
            )));
        }
        let output = || Linear::load(&params.at("output"), width, classes);
        Ok(match kind {
            ModelKind::Logistic | ModelKind::Trees => Self::Logistic {
                weight: params.get("weight", (classes, inputs.statistics()), Init::Constant(0.0))?,
                bias: params.get("bias", classes, Init::Constant(0.0))?,
            },
            ModelKind::Gru | ModelKind::Tcn => {
                Self::Sequence(Sequence::load(params, kind, inputs, width)?, output()?)
            }
            ModelKind::Transformer => Self::Transformer(Transformer::load(params, inputs, width)?, output()?),
            ModelKind::RgHbtQ => Self::Bottleneck(Bottleneck::load(params, inputs, width)?, output()?),
        })
    }

    pub(super) fn batch(
        &self,
        windows: &[Window],
        inputs: &Inputs,
        scalers: &[Scaler],
        device: &Device,
    ) -> Result<Batch> {
        let (mut parts, mut present) = (Vec::new(), Vec::new());
        for (index, width) in inputs.widths().enumerate().filter(|_| !matches!(self, Self::Logistic { .. })) {
            let has: Vec<_> = windows
                .iter()
                .map(|window| f32::from(window.0[index].iter().any(|&value| value != 0.0)))
                .collect();
            let values = windows.iter().zip(&has).flat_map(|(window, has)| {
                scalers[index].apply(&window.0[index]).map(move |value| value * has)
            });
            parts.push(Tensor::from_vec(values.collect(), (windows.len(), (), width), device)?);
            present.push(has);
        }
        let scaler = &scalers[scalers.len() - 1];
        let statistics = windows
            .par_iter()
            .flat_map_iter(|window| scaler.apply(&window.statistics(inputs)).collect::<Vec<_>>());
        Ok(Batch {
            parts,
            present,
            statistics: Tensor::from_vec(statistics.collect(), (windows.len(), ()), device)?,
        })
    }

    /// Logits, `(B, classes)`.
    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> Result<Tensor> {
        Ok(computing_on(batch.statistics.device(), || match self {
            Self::Logistic { weight, bias } => batch.statistics.matmul(&weight.t()?)?.broadcast_add(bias),
            Self::Sequence(network, output) => output.forward(&network.forward(batch, dropout)?),
            Self::Transformer(network, output) => output.forward(&network.forward(batch, dropout)?),
            Self::Bottleneck(network, output) => output.forward(&network.forward(batch, dropout)?),
        })?)
    }
}
