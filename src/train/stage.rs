//! Fitting one Driver-Net to one split.

use std::collections::BTreeSet;
use std::path::Path;

use candle_core::{Device, Tensor};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Dataset, Plan, Progress, Report};
use crate::checkpoint::{Tensors, step_name};
use crate::learn::splits::Member;
use crate::learn::{
    self, Problem, balanced_log_loss, balanced_weights, cross_entropy, fit_calibration, snapshot,
};
use crate::model::Calibration;
use crate::nn::{Dropout, Loader};
use crate::readiness::{DriverNet, Inputs, Variant};
use crate::window::{Window, batch};
use crate::{Result, View};

/// Windows in a batch when nothing is learnt.
pub(super) const SCORING_BATCH: usize = 128;

/// The windows to learn from, and those that decide when to stop and how to calibrate.
pub(super) struct Split {
    pub training: Vec<Member>,
    pub validation: Vec<Member>,
}

pub(super) struct Stage<'a> {
    pub data: &'a Dataset,
    pub split: &'a Split,
    pub plan: &'a Plan,
    pub variant: Variant,
    pub device: &'a Device,
}

/// A trained network.
#[derive(Clone)]
pub(super) struct Learnt {
    pub tensors: Tensors,
    pub calibration: Calibration,
}

impl Stage<'_> {
    /// Starts from `start` as far as it goes, and changes the tensors whose names begin with `trainable`.
    pub(super) fn fit(
        &self,
        start: &Tensors,
        trainable: &str,
        resume: &Path,
        report: Report,
    ) -> Result<Learnt> {
        let loader = Loader::new(start, self.device).or_random(self.plan.schedule.seed).training(trainable);
        let learning = DriverNet::load(&loader.root(), self.variant)?;
        let (variables, mut tensors) = (loader.variables(), loader.finish()?);
        // What was stored as bytes is learnt as numbers, which have no step.
        variables.keys().for_each(|name| drop(tensors.remove(&step_name(name))));
        // The same memory without gradients, so that validation builds no graph.
        tensors
            .extend(variables.iter().map(|(name, variable)| (name.clone(), variable.as_detached_tensor())));
        let scoring =
            Loader::new(&tensors, self.device).build(|params| DriverNet::load(params, self.variant))?;

        let classes = self.split.training.iter().map(|member| member.class);
        let class_weights = if self.plan.class_weights { balanced_weights(classes, 2) } else { vec![1.0; 2] };
        let task = Task { stage: self, learning, scoring, class_weights };
        learn::fit(&task, &variables, &self.plan.schedule, Some(resume), |epoch| {
            report(Progress::Epoch(self.variant.to_string(), epoch));
            Ok(())
        })?;

        let calibration = Calibration(fit_calibration(
            &log_odds(self.data, &task.scoring, &self.split.validation, self.device)?,
            &truths(&self.split.validation),
        ));
        tensors.extend(snapshot(&variables)?);
        Ok(Learnt { tensors, calibration })
    }

    fn drops_cameras(&self) -> bool {
        self.plan.camera_dropout > 0.0
            && self.variant.features().is_none_or(|features| features.inputs == Inputs::Extended)
    }

    /// The sets of cameras that the network gets to see.
    pub(super) fn rigs(&self) -> BTreeSet<BTreeSet<View>> {
        let whole: BTreeSet<BTreeSet<_>> = self
            .split
            .training
            .iter()
            .map(|member| self.data.samples[member.index].clips.views().collect())
            .collect();
        let parts = whole.iter().filter(|_| self.drops_cameras()).flat_map(smaller_rigs).collect::<Vec<_>>();
        whole.into_iter().chain(parts).collect()
    }
}

/// Every set of some but not all of these cameras.
fn smaller_rigs(views: &BTreeSet<View>) -> Vec<BTreeSet<View>> {
    let subset = |mask: usize| {
        views.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1).map(|(_, &view)| view).collect()
    };
    (1..(1usize << views.len()) - 1).map(subset).collect()
}

/// Takes cameras from a window with the chance `share`, and as often the encoder's features. With
/// half that chance it takes the wheel, or the objects. So the network leans on none of them alone.
pub(super) fn impoverish(window: &mut Window, variant: Variant, share: f64, rng: &mut ChaCha8Rng) {
    let choices = smaller_rigs(&window.tracks.views().collect());
    if let Some(kept) = choices.choose(rng).filter(|_| rng.random::<f64>() < share) {
        View::ALL.into_iter().filter(|view| !kept.contains(view)).for_each(|view| window.tracks[view] = None);
    }
    let [context, wheel, objects] =
        [share, share / 2.0, share / 2.0].map(|share| rng.random::<f64>() < share);
    for (observation, encoding) in window.tracks.iter_mut().flat_map(|(_, track)| track.live_mut()) {
        if context && matches!(variant, Variant::Fused(..)) {
            encoding.clear();
        }
        if wheel {
            observation.wheel = None;
            observation.hands.iter_mut().for_each(|hand| hand.on_wheel = None);
        }
        if objects {
            (observation.searched, observation.objects) = (false, Vec::new());
            observation.behaviours.clear();
        }
    }
}

pub(super) fn windows(data: &Dataset, members: &[Member]) -> Result<Vec<Window>> {
    members.par_iter().map(|member| data.window(member.index)).collect()
}

pub(super) fn truths(members: &[Member]) -> Vec<bool> {
    members.iter().map(|member| member.class == 1).collect()
}

/// The network's own output, with no guard and no calibration.
pub(super) fn log_odds(
    data: &Dataset,
    network: &DriverNet,
    members: &[Member],
    device: &Device,
) -> Result<Vec<f32>> {
    let batches = members
        .chunks(SCORING_BATCH)
        .map(|members| network.log_odds(&batch(&windows(data, members)?, network.variant(), device)?));
    Ok(batches.collect::<Result<Vec<_>>>()?.concat())
}

struct Task<'a> {
    stage: &'a Stage<'a>,
    learning: DriverNet,
    scoring: DriverNet,
    class_weights: Vec<f32>,
}

impl Problem for Task<'_> {
    fn samples(&self) -> usize {
        self.stage.split.training.len()
    }

    fn loss(&self, samples: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let Stage { data, split, plan, variant, device } = *self.stage;
        let members: Vec<_> = samples.iter().map(|&sample| split.training[sample]).collect();
        let mut windows = windows(data, &members)?;
        for window in windows.iter_mut().filter(|_| self.stage.drops_cameras()) {
            impoverish(window, variant, plan.camera_dropout, rng);
        }
        let logits = self.learning.forward(&batch(&windows, variant, device)?, &mut Dropout::On(rng))?;
        cross_entropy(
            &logits,
            &members.iter().map(|member| member.class).collect::<Vec<_>>(),
            &self.class_weights,
        )
    }

    fn validation_loss(&self) -> Result<f64> {
        let Stage { data, split, device, .. } = *self.stage;
        Ok(balanced_log_loss(
            &log_odds(data, &self.scoring, &split.validation, device)?,
            &truths(&split.validation),
        ))
    }
}
