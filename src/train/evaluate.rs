//! How well a model's decisions, guards included, match the labels.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::Dataset;
use crate::learn::metrics::{Confusion, auroc, bootstrap, calibration_error};
use crate::monitor::replay;
use crate::{Config, Decision, Error, Model, Result, State};

/// The decision for one labelled window.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its line in the manifest.
    pub line: u64,
    /// Its driver.
    pub driver: String,
    /// Its label.
    pub label: State,
    /// The network's probability of ready, before any guard.
    pub score: Option<f32>,
    /// What a monitor would have decided there, without the observations and the driver's state.
    #[serde(flatten)]
    pub decision: Decision,
}

impl Outcome {
    fn is_ready(&self) -> bool {
        self.label == State::Ready
    }
}

/// A measure from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    /// `None` if the data cannot give it, as when one label never occurs.
    pub value: Option<f64>,
    /// Its 95 % interval by bootstrap over drivers; `None` with a single driver.
    pub interval: Option<[f64; 2]>,
}

/// Decisions beside their labels. Wherever there are two classes, `unknown` counts as not ready.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// Every window that was measured, by line.
    pub outcomes: Vec<Outcome>,
    /// How many were left out because the model was fitted on their recordings.
    pub left_out: usize,
}

/// Decides every window of a data set that the model was not fitted on.
pub fn evaluate(model: &Model, data: &Dataset) -> Result<Evaluation> {
    evaluate_with(model, data, Config::DEFAULT)
}

/// The same with other settings for the driver's state and the guards. What the cameras saw stays as it was extracted.
pub fn evaluate_with(model: &Model, data: &Dataset, config: Config) -> Result<Evaluation> {
    let evaluation = Evaluation::of(outcomes(model, data, 0..data.len(), config.checked()?)?);
    if evaluation.outcomes.is_empty() {
        return Err(Error::Invalid(format!(
            "the model was fitted on all {} windows of {}, so none is left to measure it on",
            data.len(),
            data.name
        )));
    }
    Ok(evaluation)
}

/// `None` for each window that the model was fitted on.
pub(super) fn outcomes(
    model: &Model,
    data: &Dataset,
    indices: impl Iterator<Item = usize>,
    config: Config,
) -> Result<Vec<Option<Outcome>>> {
    let fitted = |clip| model.bundle().readiness().is_some_and(|record| record.fitted_on.contains(clip));
    let indices: Vec<_> =
        indices.map(|index| Some(index).filter(|&index| !data.clips_of(index).any(fitted))).collect();
    let outcome = |index: usize| {
        let (sample, window) = (&data.samples[index], data.window(index)?);
        model.scorer(window.tracks.views())?;
        let decision = replay::decide(model, &window, config)?;
        let (score, decision) =
            (decision.driver.score.value, Decision { driver: Default::default(), ..decision });
        let label = if sample.ready { State::Ready } else { State::NotReady };
        Ok(Outcome { line: sample.line, driver: data.drivers[sample.driver].clone(), label, score, decision })
    };
    indices.into_par_iter().map(|index| index.map(outcome).transpose()).collect()
}

/// What the measures need of one driver's outcomes.
struct Tally {
    confusion: Confusion,
    /// Of the windows that have a score.
    scored: Vec<(f32, bool)>,
    unknown: usize,
}

impl Evaluation {
    pub(super) fn of(outcomes: Vec<Option<Outcome>>) -> Self {
        let left_out = outcomes.iter().filter(|outcome| outcome.is_none()).count();
        let mut outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        outcomes.sort_by_key(|outcome| outcome.line);
        Self { outcomes, left_out }
    }

    /// Each driver's own evaluation.
    pub fn by_driver(&self) -> BTreeMap<&str, Self> {
        let mut drivers = BTreeMap::new();
        for outcome in &self.outcomes {
            drivers
                .entry(outcome.driver.as_str())
                .or_insert(Self { outcomes: Vec::new(), left_out: 0 })
                .outcomes
                .push(outcome.clone());
        }
        drivers
    }

    /// How many windows with this label got this state.
    pub fn count(&self, label: State, state: State) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.label == label && outcome.decision.state == state)
            .count()
    }

    fn tally(&self) -> Tally {
        let scored: Vec<_> = self
            .outcomes
            .iter()
            .filter_map(|outcome| Some((outcome.decision.readiness?, outcome.is_ready())))
            .collect();
        let confusion = Confusion::count(
            self.outcomes.iter().map(|outcome| (outcome.is_ready(), outcome.decision.state == State::Ready)),
        );
        Tally { confusion, unknown: self.outcomes.len() - scored.len(), scored }
    }

    /// Every measure with its name: `accuracy`, macro `precision` and `recall`, `false_ready` (the
    /// share of not-ready windows that were called ready), `unknown` (the share of all), and over
    /// the windows that have a score, `auroc` and `calibration_error`.
    pub fn figures(&self) -> Vec<(&'static str, Figure)> {
        type Measure = fn(&[&Tally]) -> Option<f64>;
        fn confusion(tallies: &[&Tally]) -> Confusion {
            tallies.iter().map(|tally| tally.confusion).sum()
        }
        fn scored(tallies: &[&Tally]) -> Vec<(f32, bool)> {
            tallies.iter().flat_map(|tally| &tally.scored).copied().collect()
        }
        fn unknown(tallies: &[&Tally]) -> Option<f64> {
            let (unknown, all) = tallies.iter().fold((0, 0), |(unknown, all), tally| {
                (unknown + tally.unknown, all + tally.unknown + tally.scored.len())
            });
            (all > 0).then(|| unknown as f64 / all as f64)
        }
        let measures: [(_, Measure); 7] = [
            ("accuracy", |tallies| confusion(tallies).accuracy()),
            ("precision", |tallies| confusion(tallies).macro_precision()),
            ("recall", |tallies| confusion(tallies).macro_recall()),
            ("false_ready", |tallies| confusion(tallies).false_positive_rate()),
            ("unknown", unknown),
            ("auroc", |tallies| auroc(&scored(tallies))),
            ("calibration_error", |tallies| calibration_error(&scored(tallies))),
        ];
        let tallies: Vec<_> = self.by_driver().values().map(Self::tally).collect();
        let figure = |(name, measure): (_, Measure)| {
            (
                name,
                Figure { value: measure(&Vec::from_iter(&tallies)), interval: bootstrap(&tallies, measure) },
            )
        };
        measures.into_par_iter().map(figure).collect()
    }

    /// One of [`Evaluation::figures`], without its interval.
    pub fn accuracy(&self) -> Option<f64> {
        self.tally().confusion.accuracy()
    }
}
