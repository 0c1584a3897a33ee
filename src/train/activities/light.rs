//! Fitting the light recogniser to windows.

use candle_core::Tensor;
use rand_chacha::ChaCha8Rng;

use super::Activities;
use crate::activity::{Activity, LightRecogniser};
use crate::checkpoint::Tensors;
use crate::learn::splits::Member;
use crate::learn::{self, Problem, balanced_weights, cross_entropy, snapshot};
use crate::model::{Bundle, Role};
use crate::nn::Loader;
use crate::readiness::{Features, Inputs, Variant};
use crate::train::stage::{SCORING_BATCH, impoverish, windows};
use crate::train::{Plan, Progress, Regime};
use crate::window::{Window, streams};
use crate::{Error, Result};

struct Task<'a> {
    data: &'a Activities<'a>,
    sides: [&'a [Member]; 2],
    plan: &'a Plan,
    network: LightRecogniser,
    class_weights: Vec<f32>,
}

impl Task<'_> {
    fn loss_of(&self, members: &[Member], windows: &[Window]) -> Result<Tensor> {
        let scores = self.network.forward(&streams(windows, Inputs::Extended, self.data.model.device())?)?;
        cross_entropy(
            &scores,
            &members.iter().map(|member| member.class).collect::<Vec<_>>(),
            &self.class_weights,
        )
    }
}

impl Problem for Task<'_> {
    fn samples(&self) -> usize {
        self.sides[0].len()
    }

    fn loss(&self, samples: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let members: Vec<_> = samples.iter().map(|&sample| self.sides[0][sample]).collect();
        let mut windows = windows(&self.data.data, &members)?;
        windows.iter_mut().for_each(|window| {
            impoverish(window, Variant::Feature(Features::EXTENDED), self.plan.camera_dropout, rng)
        });
        self.loss_of(&members, &windows)
    }

    fn validation_loss(&self) -> Result<f64> {
        let total = |members: &[Member]| {
            let loss = self.loss_of(members, &windows(&self.data.data, members)?)?.to_scalar::<f32>()?;
            Ok(f64::from(loss) * members.len() as f64)
        };
        Ok(self.sides[1].chunks(SCORING_BATCH).map(total).sum::<Result<f64>>()? / self.sides[1].len() as f64)
    }
}

pub(super) fn fine_tunes(plan: &Plan) -> bool {
    plan.regime == Regime::FineTune
}

/// `sides` are the moments to learn from, and those to stop by.
pub(super) fn train(data: &Activities, sides: [&[Member]; 2], plan: &Plan) -> Result<Tensors> {
    let earlier = data.model.bundle().network(Role::Activity).filter(|_| fine_tunes(plan));
    let start = earlier.map(|network| network.tensors.clone()).unwrap_or_default();
    let loader = Loader::new(&start, data.model.device()).or_random(plan.schedule.seed).training("");
    let classes = sides[0].iter().filter(|_| plan.class_weights).map(|member| member.class);
    // One of each is added, so that an activity which only validation has gets a weight too.
    let class_weights = balanced_weights(classes.chain(0..Activity::ALL.len()), Activity::ALL.len());
    let task = Task { data, sides, plan, network: LightRecogniser::load(&loader.root())?, class_weights };
    let variables = loader.variables();
    learn::fit(&task, &variables, &plan.schedule, None, |epoch| {
        (data.report)(Progress::Epoch("activities".into(), epoch));
        Ok(())
    })?;
    snapshot(&variables)
}

pub(super) fn scores(data: &Activities, bundle: &Bundle, members: &[Member]) -> Result<Vec<Vec<f32>>> {
    let lacks = || {
        Error::UnfitModel(
            "this model does not recognise activities; `drivernet train --activities light` teaches it"
                .into(),
        )
    };
    let device = data.model.device();
    let network = Loader::new(&bundle.network(Role::Activity).ok_or_else(lacks)?.tensors, device)
        .build(LightRecogniser::load)?;
    let batch = |members| {
        Ok(network
            .forward(&streams(&windows(&data.data, members)?, Inputs::Extended, device)?)?
            .exp()?
            .to_vec2()?)
    };
    Ok(members.chunks(SCORING_BATCH).map(batch).collect::<Result<Vec<_>>>()?.concat())
}
