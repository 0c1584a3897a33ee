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

    /// The logarithm of the summed odds of some sentences.
    fn log_odds<'a>(&self, picture: &[f32], sentences: impl IntoIterator<Item = &'a Vec<f32>>) -> f32 {
        let cosine = |sentence: &Vec<f32>| sentence.iter().zip(picture).map(|(a, b)| a * b).sum::<f32>();
        sentences.into_iter().map(|sentence| f64::from(self.scale * cosine(sentence)).exp()).sum::<f64>().ln()
            as f32
    }

    /// Each built-in behaviour's prompts against all the others.
    pub(super) fn scores(&self, picture: &[f32]) -> BTreeMap<Behaviour, f32> {
        let score = |behaviour| {
            let (own, others): (Vec<_>, Vec<_>) =
                self.behaviours.iter().zip(&self.embeddings).partition(|(of, _)| **of == Some(behaviour));
            let [own, others] =
                [own, others].map(|some| self.log_odds(picture, some.into_iter().map(|it| it.1)));
            (behaviour, sigmoid(own - others - self.thresholds.get(&behaviour).unwrap_or(&0.0)))
        };
        self.behaviours().into_iter().map(score).collect()
    }

    /// The log-odds of a user's sentence against their other one, or else against every built-in prompt.
    pub(super) fn contrast(&self, picture: &[f32], sentence: &Vec<f32>, otherwise: Option<&Vec<f32>>) -> f32 {
        let others = otherwise.map_or(&self.embeddings[..], std::slice::from_ref);
        self.log_odds(picture, [sentence]) - self.log_odds(picture, others)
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
    }
}
