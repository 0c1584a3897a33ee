//! A trained model, with everything that using it again needs.

use std::collections::BTreeSet;
use std::path::Path;

use candle_core::Device;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::corpus::Placed;
use super::models::{Forest, Network, Shape};
use super::window::{Inputs, Scaler, Window};
use super::{Channel, Corpus, Measures, ModelKind, Protocol, RouteName, Sample};
use crate::checkpoint::{self, Checkpoint, Tensors};
use crate::error::in_file;
use crate::nn::{Dropout, Loader, likeliest};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

const KEY: &str = "drivernet-transitions";
/// The second added the window's length, which the first always has as five seconds.
const FORMAT: u32 = 2;
const BATCH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Description {
    pub format: u32,
    pub protocol: Protocol,
    pub inputs: Inputs,
    /// The channels that every route in training had, so that the model has never met their absence.
    pub needs: BTreeSet<Channel>,
    pub fitted_on: BTreeSet<String>,
    pub threshold: f32,
    pub learnt: Learnt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Learnt {
    Forest(Forest),
    /// With a scaler for the signals, each stream, and the statistics.
    Network(Shape, Vec<Scaler>),
}

/// Predicts transitions or actions from the last seconds of signals.
pub struct Predictor {
    pub(super) description: Description,
    tensors: Tensors,
    network: Option<Network>,
    device: Device,
}

opaque_debug!(Predictor);

/// What a predictor made of one window.
#[derive(Clone, Debug)]
pub struct Prediction<'a> {
    /// Where it is from.
    pub route: &'a RouteName,
    /// When, and its label.
    pub sample: Sample,
    /// Of each class. Training weighs rare classes up, so these rank windows but are not frequencies.
    pub probabilities: Vec<f32>,
}

impl Prediction<'_> {
    /// The probability of an event.
    pub fn score(&self) -> f32 {
        self.probabilities.get(1).copied().unwrap_or(0.0)
    }

    /// The likeliest class.
    pub fn class(&self) -> usize {
        likeliest(&self.probabilities)
    }
}

impl Description {
    pub(super) fn new(protocol: Protocol, inputs: Inputs, learnt: Learnt) -> Self {
        Self {
            format: FORMAT,
            protocol,
            inputs,
            needs: BTreeSet::new(),
            fitted_on: BTreeSet::new(),
            threshold: 0.5,
            learnt,
        }
    }
}

impl Predictor {
    pub(super) fn new(description: Description, tensors: Tensors, device: &Device) -> Result<Self> {
        let Description { protocol, inputs, learnt, .. } = &description;
        protocol.check()?;
        let kind = if let Learnt::Network(shape, _) = learnt { shape.kind } else { ModelKind::Trees };
        kind.window_s(Some(inputs.window_s))?;
        let allowed: Vec<_> =
            protocol.channels().filter(|channel| inputs.channels.contains(channel)).collect();
        let sound = inputs.channels == allowed && inputs.widths().all(|width| (1..=1 << 16).contains(&width));
        let network = match learnt {
            Learnt::Forest(forest) if sound && forest.fits(inputs.statistics(), protocol.task.classes()) => {
                None
            }
            Learnt::Network(shape, scalers)
                if sound
                    && scalers
                        .iter()
                        .map(|scaler| scaler.0.len())
                        .eq(inputs.widths().chain([inputs.statistics()])) =>
            {
                Some(
                    Loader::new(&tensors, device)
                        .build(|params| Network::load(params, *shape, inputs, protocol.task.classes()))?,
                )
            }
            _ => return Err(Error::Damaged("its model does not fit its inputs".into())),
        };
        Ok(Self { description, tensors, network, device: device.clone() })
    }

    /// Reads a predictor's file.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let Checkpoint { tensors, metadata, .. } = Checkpoint::open(&path)?;
        in_file(path.as_ref(), || {
            let wrong = || Error::WrongKind {
                expected: "a predictor from `drivernet transitions train`",
                found: "other weights".into(),
            };
            let description: serde_json::Value =
                serde_json::from_str(metadata.get(KEY).ok_or_else(wrong)?).map_err(Error::damaged)?;
            if !(1..=FORMAT).any(|known| description["format"] == known) {
                let format = &description["format"];
                return Err(Error::Unsupported(format!(
                    "this predictor has format {format}, and this version of drivernet reads 1 to {FORMAT}"
                )));
            }
            Self::new(serde_json::from_value(description).map_err(Error::damaged)?, tensors, device)
        })
    }

    /// Writes it as one safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let description = serde_json::to_string(&self.description).map_err(std::io::Error::from)?;
        checkpoint::write(path.as_ref(), &self.tensors, (KEY, description))
    }

    /// What it predicts.
    pub fn protocol(&self) -> Protocol {
        self.description.protocol
    }

    /// How many seconds it looks back.
    pub fn window_s(&self) -> usize {
        self.description.inputs.window_s
    }

    /// The signals that it reads.
    pub fn channels(&self) -> &[Channel] {
        &self.description.inputs.channels
    }

    /// The names of the extra streams that it reads.
    pub fn streams(&self) -> impl Iterator<Item = &str> {
        self.description.inputs.streams.iter().map(|(name, _)| name.as_str())
    }

    /// The score with the best F1 on its validation routes. A window fires at this or over.
    pub fn threshold(&self) -> f32 {
        self.description.threshold
    }

    /// The keys of its training and validation routes.
    pub fn fitted_on(&self) -> &BTreeSet<String> {
        &self.description.fitted_on
    }

    pub(super) fn probabilities(&self, windows: &[Window]) -> Result<Vec<Vec<f32>>> {
        let Description { inputs, learnt, .. } = &self.description;
        match (learnt, &self.network) {
            (Learnt::Network(_, scalers), Some(network)) => {
                let logits = network
                    .forward(&network.batch(windows, inputs, scalers, &self.device)?, &mut Dropout::Off)?;
                Ok(candle_nn::ops::softmax(&logits.main, 1)?.to_vec2()?)
            }
            (Learnt::Forest(forest), _) => Ok(windows
                .par_iter()
                .map(|window| forest.probabilities(&window.statistics(inputs)))
                .collect()),
            _ => Err(Error::Damaged("its network is missing".into())),
        }
    }

    pub(super) fn predict_samples<'a>(
        &self,
        corpus: &'a Corpus,
        samples: &[Placed],
    ) -> Result<Vec<Prediction<'a>>> {
        let mut predictions = Vec::with_capacity(samples.len());
        for samples in samples.chunks(BATCH) {
            let windows = samples.par_iter().map(|&sample| corpus.window(sample, &self.description.inputs));
            let probabilities = self.probabilities(&windows.collect::<Result<Vec<_>>>()?)?;
            predictions.extend(samples.iter().zip(probabilities).map(|(&(route, sample), probabilities)| {
                Prediction { route: &corpus.stored[route].name, sample, probabilities }
            }));
        }
        Ok(predictions)
    }

    /// Every sample of the routes with these keys. It refuses a route that lacks a signal which all
    /// its training routes had, as zeros in its place would give a wrong answer.
    pub fn predict<'a>(&self, corpus: &'a Corpus, keys: &BTreeSet<String>) -> Result<Vec<Prediction<'a>>> {
        let Description { protocol, inputs, needs, .. } = &self.description;
        if (corpus.protocol, &corpus.streams) != (*protocol, &inputs.streams) {
            return Err(Error::UnfitModel(format!(
                "this predictor is for {protocol:?} with the streams {:?}, not {:?} with {:?}",
                inputs.streams, corpus.protocol, corpus.streams
            )));
        }
        for route in corpus.stored.iter().filter(|route| keys.contains(&route.name.key)) {
            if let Some(channel) = needs.difference(&route.channels).next() {
                return Err(Error::UnfitModel(format!(
                    "the route {:?} has no {channel}, which this predictor needs",
                    route.name.key
                )));
            }
        }
        self.predict_samples(corpus, &corpus.samples(keys))
    }

    /// Measures it on those of these routes that it was not fitted on.
    pub fn evaluate(&self, corpus: &Corpus, keys: &BTreeSet<String>) -> Result<Measures> {
        let predictions = self.predict(corpus, &(keys - self.fitted_on()))?;
        if predictions.is_empty() {
            return Err(Error::Invalid(
                "no route that this predictor was not fitted on has a sample to measure".into(),
            ));
        }
        Ok(Measures::of(&predictions, self.protocol(), self.threshold()))
    }
}
