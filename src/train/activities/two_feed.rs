//! Fitting the two-feed recogniser's three classifiers, one after another, by the paper's recipe.

use candle_core::Tensor;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use super::Activities;
use super::feeds::Feeds;
use crate::activity::{Activity, Feed, Stage, TwoFeed};
use crate::checkpoint::Tensors;
use crate::encoder::{ResNet3d, ResNet3dConfig};
use crate::learn::splits::{Member, class_count};
use crate::learn::{self, Fall, Problem, balanced_weights, cross_entropy, snapshot};
use crate::model::Bundle;
use crate::nn::{Loader, Variables};
use crate::train::{Plan, Progress};
use crate::{Error, Model, Result};

const SCORING_BATCH: usize = 4;

struct Task<'a> {
    feeds: &'a Feeds,
    config: &'a ResNet3dConfig,
    stage: Stage,
    /// With the stage's own classes.
    sides: [Vec<Member>; 2],
    class_weights: Vec<f32>,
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
        let clips = self.feeds.clips(
            members.iter().map(|member| member.index),
            Feed::of(self.stage),
            rng,
            self.model.device(),
        )?;
        cross_entropy(
            &network.logits(&clips)?,
            &members.iter().map(|member| member.class).collect::<Vec<_>>(),
            &self.class_weights,
        )
    }
}

impl Problem for Task<'_> {
    const FALL: Fall = Fall::OnPlateau;

    fn samples(&self) -> usize {
        self.sides[0].len()
    }

    fn loss(&self, samples: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor> {
        self.loss_of(
            &self.network,
            &samples.iter().map(|&sample| self.sides[0][sample]).collect::<Vec<_>>(),
            Some(rng),
        )
    }

    fn validation_loss(&self) -> Result<f64> {
        // Frozen, so that its norms use their running statistics and learn nothing from these clips.
        let frozen = Loader::new(&snapshot(self.variables)?, self.model.device())
            .with_precision(self.model.precision())
            .build(|params| TwoFeed::load_stage(params, self.config, self.stage))?;
        let total = |members: &[Member]| {
            Ok(f64::from(self.loss_of(&frozen, members, None)?.to_scalar::<f32>()?) * members.len() as f64)
        };
        Ok(self.sides[1].chunks(SCORING_BATCH).map(total).sum::<Result<f64>>()? / self.sides[1].len() as f64)
    }
}

/// `sides` are the moments to learn from, and those to stop by. Each stage's state is saved after
/// every epoch, so the same call carries on where a killed one stopped.
pub(super) fn train(
    data: &Activities,
    feeds: &Feeds,
    config: &ResNet3dConfig,
    sides: [&[Member]; 2],
    plan: &Plan,
) -> Result<Tensors> {
    let (model, mut tensors, none) = (data.model, Tensors::new(), Tensors::new());
    let own_sides = Stage::ALL.map(|stage| {
        let own =
            |member: &Member| Some(Member { class: stage.class_of(Activity::ALL[member.class])?, ..*member });
        (stage, sides.map(|side| side.iter().filter_map(own).collect::<Vec<_>>()))
    });
    if let Some((stage, _)) = own_sides
        .iter()
        .find(|(_, [training, validation])| class_count(training) < 2 || validation.is_empty())
    {
        return Err(Error::Invalid(format!(
            "the {stage} classifier needs moments of two of its activities to learn from, and some to stop by"
        )));
    }
    let key = Sha256::digest(format!("{} {plan:?} {config:?} {sides:?}", data.data.digest));
    let saved = |stage| data.data.cache.join(format!("training-{stage}-{key:.32x}.safetensors"));

    for (stage, sides) in own_sides {
        let loader = Loader::new(&none, model.device())
            .with_precision(model.precision())
            .or_random(plan.schedule.seed)
            .training("");
        let (network, classes) =
            (TwoFeed::load_stage(&loader.root(), config, stage)?, stage.classes(Activity::IN_PAPER));
        let labels = sides[0].iter().filter(|_| plan.class_weights).map(|member| member.class);
        let (class_weights, variables) =
            (balanced_weights(labels.chain(0..classes), classes), &loader.variables());
        let task = Task { feeds, config, stage, sides, class_weights, network, variables, model };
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

pub(super) fn scores(
    bundle: &Bundle,
    feeds: &Feeds,
    members: &[Member],
    model: &Model,
) -> Result<Vec<Vec<f32>>> {
    let device = model.device();
    let network = TwoFeed::with_precision(bundle, device, model.precision())?;
    let batch = |members: &[Member]| {
        let [head, hands] = [Feed::Head, Feed::Hands]
            .map(|feed| feeds.clips(members.iter().map(|member| member.index), feed, None, device));
        Ok(network.scores(&head?, &hands?)?.to_vec2()?)
    };
    Ok(members.chunks(SCORING_BATCH).map(batch).collect::<Result<Vec<_>>>()?.concat())
}
