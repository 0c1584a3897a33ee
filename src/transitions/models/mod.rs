//! BATON's baselines.

mod bottleneck;
mod cross;
mod driver_input;
mod forest;
mod groups;
mod layers;
mod long_context;
mod sequence;
mod transformer;

use std::fmt;

use candle_core::{Device, Tensor};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::bottleneck::Bottleneck;
use self::driver_input::DriverInput;
pub(super) use self::forest::{Columns, Forest};
use self::long_context::LongContext;
use self::sequence::Sequence;
use self::transformer::Transformer;
use super::Channel;
use super::channels::Group;
use super::window::{Inputs, SHORT_S, Scaler, Window, rows_per_second};
use crate::kernels::computing_on;
use crate::nn::{Dropout, Init, Linear, Params};
use crate::{Error, Result};

const MAX_WINDOW_S: usize = 120;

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
    /// The same guided by the driver's input, and without driver monitoring.
    DiRgHbtQ,
    /// Long-context attention, over a token for each second.
    Lcat,
}

impl ModelKind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::Logistic,
        Self::Trees,
        Self::Gru,
        Self::Tcn,
        Self::Transformer,
        Self::RgHbtQ,
        Self::DiRgHbtQ,
        Self::Lcat,
    ];

    /// The seconds that it reads: those that are `asked` for, or else its usual ones.
    pub fn window_s(self, asked: Option<usize>) -> Result<usize> {
        let seconds = asked.unwrap_or(if self == Self::Lcat { 60 } else { SHORT_S });
        let (longest, rule) = match self {
            Self::Logistic | Self::Trees | Self::Lcat => {
                (MAX_WINDOW_S, format!("from {SHORT_S} to {MAX_WINDOW_S} s"))
            }
            _ => (SHORT_S, format!("{SHORT_S} s; longer ones are for logistic, trees and lcat")),
        };
        let wrong = || Error::Invalid(format!("the window is {seconds} s, and that of {self} is {rule}"));
        (SHORT_S..=longest).contains(&seconds).then_some(seconds).ok_or_else(wrong)
    }

    pub(super) fn reads(self, channel: Channel) -> bool {
        self != Self::DiRgHbtQ || channel.group() != Group::DriverMonitoring
    }
}

impl fmt::Display for ModelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(
            ["logistic", "trees", "gru", "tcn", "transformer", "rg-hbt-q", "di-rg-hbt-q", "lcat"]
                [*self as usize],
        )
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Shape {
    pub kind: ModelKind,
    pub width: usize,
}

/// Standardised windows.
pub(super) struct Batch {
    /// The signals and then each stream, `(B, rows, columns)`. A short window starts with zeros.
    parts: Vec<Tensor>,
    /// For each part, 1 where a window has it and 0 where it is all zeros: `B` values.
    present: Vec<Vec<f32>>,
    /// `(B, statistics)`
    statistics: Tensor,
}

/// Each is `(B, classes)`.
pub(super) struct Logits {
    pub main: Tensor,
    /// From parts of the network alone. Only training reads them.
    pub auxiliary: Vec<Tensor>,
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
    DriverInput(DriverInput),
    LongContext(LongContext, Linear),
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
            ModelKind::DiRgHbtQ => Self::DriverInput(DriverInput::load(params, inputs, width, classes)?),
            ModelKind::Lcat => Self::LongContext(LongContext::load(params, inputs, width)?, output()?),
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
            let len = inputs.window_s * rows_per_second(index) * width;
            let mut values = vec![0.0; windows.len() * len];
            for ((own, window), _) in
                values.chunks_mut(len).zip(windows).zip(&has).filter(|(_, has)| **has > 0.0)
            {
                let rows = &window.0[index];
                own[len - rows.len()..]
                    .iter_mut()
                    .zip(scalers[index].apply(rows))
                    .for_each(|(own, value)| *own = value);
            }
            parts.push(Tensor::from_vec(values, (windows.len(), (), width), device)?);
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

    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> Result<Logits> {
        Ok(computing_on(batch.statistics.device(), || {
            let main = match self {
                Self::Logistic { weight, bias } => batch.statistics.matmul(&weight.t()?)?.broadcast_add(bias),
                Self::Sequence(network, output) => output.forward(&network.forward(batch, dropout)?),
                Self::Transformer(network, output) => output.forward(&network.forward(batch, dropout)?),
                Self::Bottleneck(network, output) => output.forward(&network.forward(batch, dropout)?),
                Self::LongContext(network, output) => output.forward(&network.forward(batch, dropout)?),
                Self::DriverInput(network) => return network.forward(batch, dropout),
            };
            main.map(|main| Logits { main, auxiliary: Vec::new() })
        })?)
    }
}
