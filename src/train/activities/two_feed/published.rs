//! Fitting the two-feed recogniser's three networks from random weights, by the paper's recipe.

use candle_core::Tensor;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use super::Lesson;
use super::moments::Moments;
use crate::activity::{Feed, Stage, TwoFeed};
use crate::checkpoint::Tensors;
use crate::encoder::{ResNet3d, ResNet3dConfig};
use crate::learn::splits::Member;
use crate::learn::{self, Fall, Problem, cross_entropy, snapshot};
use crate::nn::{Loader, Variables};
use crate::train::{Activities, Plan, Progress};
use crate::{Model, Result};

const SCORING_BATCH: usize = 4;

struct Task<'a> {
    moments: &'a Moments,
    config: &'a ResNet3dConfig,
    lesson: &'a Lesson,
    network: ResNet3d,
    variables: &'a Variables,
    model: &'a Model,
}

impl Task<'_> {
    fn loss_of(
        &self,
        network: &ResNet3d,
        members: &[Member],
        rng: Option<&mut ChaCha8Rng>,
    ) -> Result<Tensor> {
        let clips = self.moments.clips(
            members.iter().map(|member| member.index),
            Feed::of(self.lesson.stage),
            rng,
            self.model.device(),
        )?;
        cross_entropy(
            &network.logits(&clips)?,
            &members.iter().map(|member| member.class).collect::<Vec<_>>(),
            &self.lesson.class_weights,
        )
    }
}

impl Problem for Task<'_> {
    const FALL: Fall = Fall::OnPlateau;

    fn samples(&self) -> usize {
        self.lesson.sides[0].len()
    }

    fn loss(&self, samples: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor> {
        self.loss_of(
            &self.network,
            &samples.iter().map(|&sample| self.lesson.sides[0][sample]).collect::<Vec<_>>(),
            Some(rng),
        )
    }

    fn validation_loss(&self) -> Result<f64> {
        // Frozen, so that its norms use their running statistics and learn nothing from these clips.
        let frozen = Loader::new(&snapshot(self.variables)?, self.model.device())
            .with_precision(self.model.precision())
            .build(|params| TwoFeed::load_stage(params, self.config, self.lesson.stage))?;
        let total = |members: &[Member]| {
            Ok(f64::from(self.loss_of(&frozen, members, None)?.to_scalar::<f32>()?) * members.len() as f64)
        };
        Ok(self.lesson.sides[1].chunks(SCORING_BATCH).map(total).sum::<Result<f64>>()?
            / self.lesson.sides[1].len() as f64)
    }
}

/// Each stage's state is saved after every epoch, so the same call carries on where a killed one stopped.
pub(super) fn train(
    data: &Activities,
    config: &ResNet3dConfig,
    members: &[Member],
    lessons: &[Lesson],
    plan: &Plan,
) -> Result<Tensors> {
    let (model, mut tensors, none) = (data.model, Tensors::new(), Tensors::new());
    let moments = &Moments::extract(&data.feeds(), members)?;
    let key = Sha256::digest(format!("{} {plan:?} {config:?} {members:?}", data.data.digest));
    let saved = |stage| data.data.cache.join(format!("training-{stage}-{key:.32x}.safetensors"));

    for lesson @ &Lesson { stage, .. } in lessons {
        let loader = Loader::new(&none, model.device())
            .with_precision(model.precision())
            .or_random(plan.schedule.seed)
            .training("");
        let network = TwoFeed::load_stage(&loader.root(), config, stage)?;
        let variables = &loader.variables();
        let task = Task { moments, config, lesson, network, variables, model };
        learn::fit(&task, variables, &plan.schedule, Some(&saved(stage)), |epoch| {
            (data.report)(Progress::Epoch(stage.to_string(), epoch));
            Ok(())
        })?;
        tensors.extend(snapshot(variables)?);
    }
    // One that stays behind only takes up room in the cache.
    Stage::ALL.into_iter().for_each(|stage| drop(std::fs::remove_file(saved(stage))));
    Ok(tensors)
}
