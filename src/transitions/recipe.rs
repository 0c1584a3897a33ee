//! Fitting a model to a corpus.

use std::collections::BTreeSet;

use candle_core::{Device, Tensor};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::corpus::Placed;
use super::models::{Columns, Forest, Network, Shape};
use super::predictor::{Description, Learnt};
use super::window::{Inputs, Moments, Scaler, Window};
use super::{Corpus, ModelKind, Prediction, Predictor, Progress, Report, Split, Task};
use crate::checkpoint::Tensors;
use crate::learn::metrics::{auroc, average_precision, best_f1_threshold, macro_f1};
use crate::learn::{self, Problem, Schedule, balanced_weights, cross_entropy, snapshot};
use crate::nn::{Dropout, Loader};
use crate::{Error, Result};

const MAX_CLASS_WEIGHT: f32 = 10.0;
const AUXILIARY_WEIGHT: f64 = 0.1;
/// Means and deviations come from up to this many windows, evenly spread.
const SCALER_WINDOWS: usize = 50_000;

/// A model, and how to train it.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// Which.
    pub kind: ModelKind,
    /// Of a network: a multiple of 16. BATON's is 256.
    pub width: usize,
    /// How many seconds it looks back; `None` is its kind's usual. See [`ModelKind::window_s`].
    pub window_s: Option<usize>,
    /// For a network. Trees take only its seed.
    pub schedule: Schedule,
    /// Where a network is trained.
    pub device: Device,
}

impl Default for Recipe {
    fn default() -> Self {
        let schedule =
            Schedule { epochs: 30, patience: 7, batch_size: 64, rate: 1e-3, decay: 1e-4, seed: 42 };
        Self { kind: ModelKind::Trees, width: 256, window_s: None, schedule, device: Device::Cpu }
    }
}

impl Recipe {
    /// Learns from the split's training routes, and stops and sets its threshold by the validation ones.
    pub fn train(&self, corpus: &Corpus, split: &Split, report: Report) -> Result<Predictor> {
        let window_s = self.kind.window_s(self.window_s)?;
        let [training, validation] = [&split.training, &split.validation].map(|keys| corpus.samples(keys));
        for (samples, side) in [(&training, "training"), (&validation, "validation")] {
            if samples.iter().map(|(_, sample)| sample.class).collect::<BTreeSet<_>>().len() < 2 {
                let (count, task) = (samples.len(), corpus.protocol.task);
                return Err(Error::Invalid(format!(
                    "the {side} routes have {count} samples of the {task} task, and need some of two labels"
                )));
            }
        }
        let routes = || {
            corpus
                .stored
                .iter()
                .filter(|route| split.training.contains(&route.name.key) && !route.samples.is_empty())
        };
        let channels = corpus
            .protocol
            .channels()
            .filter(|&channel| self.kind.reads(channel))
            .filter(|channel| routes().any(|route| route.channels.contains(channel)));
        let inputs = Inputs { channels: channels.collect(), streams: corpus.streams.clone(), window_s };
        if inputs.channels.is_empty() {
            return Err(Error::Invalid("the routes have no signal that this task may read".into()));
        }
        let needs = inputs
            .channels
            .iter()
            .copied()
            .filter(|channel| routes().all(|route| route.channels.contains(channel)))
            .collect();

        let data = Data { corpus, inputs: &inputs, training: &training, validation: &validation };
        let (learnt, tensors) = if self.kind == ModelKind::Trees {
            (self.grow(&data)?, Tensors::new())
        } else {
            self.fit(&data, report)?
        };
        let description = Description::new(corpus.protocol, inputs, learnt);
        let description =
            Description { needs, fitted_on: &split.training | &split.validation, ..description };
        let mut predictor = Predictor::new(description, tensors, &self.device)?;
        let predictions = predictor.predict_samples(corpus, &validation)?;
        predictor.description.threshold = best_f1_threshold(&scored(&predictions)).unwrap_or(0.5);
        Ok(predictor)
    }

    fn grow(&self, data: &Data) -> Result<Learnt> {
        let columns = |samples: &[Placed]| -> Result<Columns> {
            let mut columns = Columns::new(
                samples.iter().map(|(_, sample)| sample.class).collect(),
                data.inputs.statistics(),
            );
            for (chunk, samples) in samples.chunks(4096).enumerate() {
                let rows = samples
                    .par_iter()
                    .map(|&sample| Ok(data.corpus.window(sample, data.inputs)?.statistics(data.inputs)));
                rows.collect::<Result<Vec<_>>>()?
                    .iter()
                    .enumerate()
                    .for_each(|(row, values)| columns.set(4096 * chunk + row, values));
            }
            Ok(columns)
        };
        let classes = data.corpus.protocol.task.classes();
        Ok(Learnt::Forest(Forest::grow(
            &columns(data.training)?,
            &columns(data.validation)?,
            classes,
            self.schedule.seed,
        )?))
    }

    fn fit(&self, data: &Data, report: Report) -> Result<(Learnt, Tensors)> {
        let (shape, protocol, none) =
            (Shape { kind: self.kind, width: self.width }, data.corpus.protocol, Tensors::new());
        let loader = Loader::new(&none, &self.device).or_random(self.schedule.seed).training("");
        let network = Network::load(&loader.root(), shape, data.inputs, protocol.task.classes())?;
        let (variables, scalers) = (loader.variables(), data.scalers()?);
        let learnt = Learnt::Network(shape, scalers.clone());
        // The same memory without gradients, so that validation builds no graph.
        let shared =
            variables.iter().map(|(name, variable)| (name.clone(), variable.as_detached_tensor())).collect();
        let scoring = Predictor::new(
            Description::new(protocol, data.inputs.clone(), learnt.clone()),
            shared,
            &self.device,
        )?;

        let balanced =
            balanced_weights(data.training.iter().map(|(_, sample)| sample.class), protocol.task.classes());
        let (least, most) = (
            balanced.iter().copied().fold(f32::MAX, f32::min),
            if self.kind == ModelKind::Logistic { f32::MAX } else { MAX_CLASS_WEIGHT },
        );
        let class_weights = balanced.iter().map(|weight| (weight / least).min(most)).collect();
        let task =
            Fitting { data, kind: self.kind, network, scoring, scalers, class_weights, device: &self.device };
        learn::fit(&task, &variables, &self.schedule, None, |epoch| {
            report(Progress::Epoch(epoch));
            Ok(())
        })?;
        Ok((learnt, snapshot(&variables)?))
    }
}

/// Each window's score, and whether an event follows it.
fn scored(predictions: &[Prediction]) -> Vec<(f32, bool)> {
    predictions.iter().map(|window| (window.score(), window.sample.class == 1)).collect()
}

struct Data<'a> {
    corpus: &'a Corpus,
    inputs: &'a Inputs,
    training: &'a [Placed],
    validation: &'a [Placed],
}

impl Data<'_> {
    fn scalers(&self) -> Result<Vec<Scaler>> {
        let mut moments: Vec<_> =
            self.inputs.widths().chain([self.inputs.statistics()]).map(Moments::new).collect();
        for &sample in self.training.iter().step_by(self.training.len().div_ceil(SCALER_WINDOWS)) {
            let window = self.corpus.window(sample, self.inputs)?;
            let statistics = window.statistics(self.inputs);
            moments
                .iter_mut()
                .zip(window.0.iter().chain([&statistics]))
                .for_each(|(moments, rows)| moments.add(rows));
        }
        Ok(moments.iter().map(Moments::scaler).collect())
    }
}

struct Fitting<'a> {
    data: &'a Data<'a>,
    kind: ModelKind,
    network: Network,
    scoring: Predictor,
    scalers: Vec<Scaler>,
    class_weights: Vec<f32>,
    device: &'a Device,
}

impl Problem for Fitting<'_> {
    const MAX_GRADIENT_NORM: Option<f32> = Some(1.0);

    fn samples(&self) -> usize {
        self.data.training.len()
    }

    fn loss(&self, samples: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let Data { corpus, inputs, training, .. } = *self.data;
        let windows: Vec<Window> =
            samples.par_iter().map(|&index| corpus.window(training[index], inputs)).collect::<Result<_>>()?;
        let logits = self.network.forward(
            &self.network.batch(&windows, inputs, &self.scalers, self.device)?,
            &mut Dropout::On(rng),
        )?;
        let classes: Vec<_> = samples.iter().map(|&index| training[index].1.class).collect();
        let loss = |logits| cross_entropy(logits, &classes, &self.class_weights);
        logits
            .auxiliary
            .iter()
            .try_fold(loss(&logits.main)?, |sum, own| Ok((sum + loss(own)? * AUXILIARY_WEIGHT)?))
    }

    fn validation_loss(&self) -> Result<f64> {
        let predictions = self.scoring.predict_samples(self.data.corpus, self.data.validation)?;
        let merit = match self.data.corpus.protocol.task {
            Task::Action => macro_f1(
                &predictions.iter().map(|window| (window.sample.class, window.class())).collect::<Vec<_>>(),
            ),
            _ if self.kind == ModelKind::DiRgHbtQ => average_precision(&scored(&predictions)),
            _ => auroc(&scored(&predictions)),
        };
        Ok(-merit.unwrap_or(0.0))
    }
}
