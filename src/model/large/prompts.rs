//! From SigLIP's embedding of a picture to a score for each behaviour, by its likeness to sentences.

use std::collections::{BTreeMap, BTreeSet};

use candle_core::Device;
use serde::Deserialize;

use crate::checkpoint::Checkpoint;
use crate::networks::{SigLipConfig, sigmoid};
use crate::nn::{Init, Loader};
use crate::perception::Behaviour;
use crate::{Error, Result};

/// From `weights/recipe/prompts.py`.
const STORED: &[u8] = include_bytes!("../../../weights/prompts.safetensors");

#[derive(Deserialize)]
pub(super) struct Prompts {
    /// What each prompt describes; `None` for something ordinary.
    behaviours: Vec<Option<Behaviour>>,
    /// How much each speaks for an attentive driver, or if it is negative, against.
    attention: Vec<f32>,
    /// From a cosine to a logit.
    scale: f32,
    /// In log-odds, where they are not 0.
    thresholds: BTreeMap<Behaviour, f32>,
    #[serde(skip)]
    embeddings: Vec<Vec<f32>>,
}

impl Prompts {
    pub(super) fn built_in() -> Result<Self> {
        let Checkpoint { tensors, metadata, .. } = Checkpoint::from_bytes(STORED)?;
        let about = metadata.get("prompts").map_or("", String::as_str);
        let prompts: Self = serde_json::from_str(about).map_err(Error::damaged)?;
        let shape = (prompts.behaviours.len(), SigLipConfig::BASE.width);
        let embeddings = Loader::new(&tensors, &Device::Cpu)
            .build(|params| params.get("embeddings", shape, Init::Constant(0.0)))?;
        Ok(Self { embeddings: embeddings.to_vec2()?, ..prompts })
    }

    pub(super) fn behaviours(&self) -> BTreeSet<Behaviour> {
        self.behaviours.iter().flatten().copied().collect()
    }

    fn odds(&self, picture: &[f32], sentence: &[f32]) -> f64 {
        f64::from(self.scale * sentence.iter().zip(picture).map(|(a, b)| a * b).sum::<f32>()).exp()
    }

    /// The log-odds of the prompts with a positive weight against those with a negative one.
    fn weigh(&self, picture: &[f32], weights: impl Iterator<Item = f32>) -> f32 {
        let mut sides = [0.0; 2];
        for (sentence, weight) in self.embeddings.iter().zip(weights) {
            sides[usize::from(weight < 0.0)] += f64::from(weight.abs()) * self.odds(picture, sentence);
        }
        (sides[0] / sides[1]).ln() as f32
    }

    /// Each built-in behaviour's prompts against all the others.
    pub(super) fn scores(&self, picture: &[f32]) -> BTreeMap<Behaviour, f32> {
        let score = |behaviour| {
            let weights = self.behaviours.iter().map(|&of| if of == Some(behaviour) { 1.0 } else { -1.0 });
            (
                behaviour,
                sigmoid(self.weigh(picture, weights) - self.thresholds.get(&behaviour).unwrap_or(&0.0)),
            )
        };
        self.behaviours().into_iter().map(score).collect()
    }

    /// How much more the driver looks attentive than distracted in any way.
    pub(super) fn attention(&self, picture: &[f32]) -> f32 {
        sigmoid(self.weigh(picture, self.attention.iter().copied()))
    }

    /// The log-odds of a user's sentence against their other one, or else against ordinary driving. The
    /// built-in behaviours have no say, so that a phone does not hide whatever else holds.
    pub(super) fn contrast(&self, picture: &[f32], sentence: &[f32], otherwise: Option<&Vec<f32>>) -> f32 {
        let ordinary = self.embeddings.iter().zip(&self.behaviours).filter(|(_, of)| of.is_none());
        let others = otherwise.map_or_else(
            || ordinary.map(|(other, _)| self.odds(picture, other)).sum(),
            |other| self.odds(picture, other),
        );
        (self.odds(picture, sentence) / others).ln() as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_that_is_just_like_a_prompt_shows_its_behaviour_and_no_other() {
        let prompts = Prompts::built_in().unwrap();
        assert_eq!(Vec::from_iter(prompts.behaviours()), Behaviour::BUILT_IN[..5]);
        for (picture, behaviour) in prompts.embeddings.iter().zip(&prompts.behaviours) {
            let seen = prompts.scores(picture).into_iter().filter(|&(_, score)| score > 0.5);
            assert_eq!(Vec::from_iter(seen.map(|(seen, _)| seen)), behaviour.as_slice());
        }
        for (picture, weight) in prompts.embeddings.iter().zip(&prompts.attention).filter(|it| *it.1 != 0.0) {
            assert_eq!(prompts.attention(picture) > 0.5, *weight > 0.0);
        }
    }
}
