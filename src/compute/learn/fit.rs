//! The training loop: seeded, stopped early, and able to carry on after being killed.

use std::path::Path;

use candle_core::{Device, Tensor};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::AdamW;
use crate::checkpoint::{self, Checkpoint, Tensors};
use crate::kernels::{exclusively, working_for};
use crate::nn::Variables;
use crate::{Error, Result};

const KEY: &str = "drivernet-training";

/// How long and how fast to train.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// The most passes over the data.
    pub epochs: usize,
    /// Training stops after this many passes with no better validation loss.
    pub patience: usize,
    /// Samples in a step.
    pub batch_size: usize,
    /// The highest learning rate. It warms up to this, and then [falls](Fall).
    pub rate: f64,
    /// AdamW's weight decay.
    pub decay: f64,
    /// Decides the order of the samples and everything else that is random.
    pub seed: u64,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { epochs: 60, patience: 15, batch_size: 32, rate: 1e-3, decay: 0.01, seed: 0 }
    }
}

impl Schedule {
    pub(crate) fn check(&self) -> Result<()> {
        let usable = self.epochs > 0
            && self.batch_size > 0
            && self.rate > 0.0
            && self.rate <= 1.0
            && (0.0..=1.0).contains(&self.decay);
        let rule = "the epochs and the batch size must be over 0, the learning rate over 0 and at most 1, and the decay from 0 to 1";
        usable.then_some(()).ok_or_else(|| Error::Invalid(rule.into()))
    }

    fn rate_at(&self, step: usize, total: usize, fall: Fall, plateaus: u16) -> f64 {
        let warm_up = (total / 20).clamp(1, 200);
        let fall = match fall {
            Fall::Cosine => (1.0 + (std::f64::consts::PI * step as f64 / total as f64).cos()) / 2.0,
            Fall::OnPlateau => 0.1f64.powi(plateaus.into()),
        };
        self.rate * fall * ((step + 1) as f64 / warm_up as f64).min(1.0)
    }
}

/// How the learning rate falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fall {
    /// Along a cosine, to zero at the last epoch.
    Cosine,
    /// To a tenth, after every five epochs with no better validation loss.
    OnPlateau,
}

const PLATEAU: usize = 5;

/// Something to learn.
pub trait Problem: Sync {
    /// How the rate falls.
    const FALL: Fall = Fall::Cosine;
    /// Gradients that are longer than this, all taken together, are scaled down to it.
    const MAX_GRADIENT_NORM: Option<f32> = None;

    /// How many training samples there are.
    fn samples(&self) -> usize;
    /// The loss on some of them, with gradients. All randomness must come from `rng`.
    fn loss(&self, samples: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor>;
    /// The loss on data that is not trained on.
    fn validation_loss(&self) -> Result<f64>;
}

/// One pass over the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Epoch {
    /// Counted from 1.
    pub number: usize,
    /// The mean over its steps.
    pub training_loss: f64,
    /// After it.
    pub validation_loss: f64,
}

/// How far training went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fitted {
    /// The epochs that were run.
    pub epochs: usize,
    /// The one whose weights were kept; 0 if none improved on the start.
    pub best_epoch: usize,
    /// Its validation loss.
    pub best_loss: f64,
    /// How often the validation loss has stopped improving.
    pub plateaus: u16,
}

/// Trains `variables`, and leaves them as they were after the best epoch.
///
/// The state is kept at `resume` after each epoch, and taken up from there if the file exists.
/// `on_epoch` is called once an epoch is saved; an error from it stops training.
pub fn fit(
    problem: &impl Problem,
    variables: &Variables,
    schedule: &Schedule,
    resume: Option<&Path>,
    mut on_epoch: impl FnMut(Epoch) -> Result<()>,
) -> Result<Fitted> {
    schedule.check()?;
    if problem.samples() == 0 {
        return Err(Error::Invalid("there is nothing to learn from".into()));
    }
    let mut run = Run {
        variables,
        optimiser: AdamW::new(variables.clone(), schedule.decay)?,
        best: snapshot(variables)?,
        fitted: Fitted { epochs: 0, best_epoch: 0, best_loss: problem.validation_loss()?, plateaus: 0 },
    };
    let device = variables.values().next().map_or(&Device::Cpu, |variable| variable.device());
    let steps = problem.samples().div_ceil(schedule.batch_size);
    if let Some(resume) = resume.filter(|resume| resume.exists()) {
        run.restore(&Checkpoint::open(resume)?, steps)?;
    }

    while run.fitted.epochs < schedule.epochs
        && run.fitted.epochs - run.fitted.best_epoch < schedule.patience.max(1)
    {
        let number = run.fitted.epochs + 1;
        let training_loss =
            working_for(device, || epoch(problem, &mut run.optimiser, schedule, &run.fitted))?;
        let validation_loss = problem.validation_loss()?;
        if !(training_loss + validation_loss).is_finite() {
            return Err(Error::Invalid(format!(
                "training diverged in epoch {number}; use a rate under {}",
                schedule.rate
            )));
        }
        run.fitted.epochs = number;
        if validation_loss < run.fitted.best_loss {
            (run.fitted.best_epoch, run.fitted.best_loss, run.best) =
                (number, validation_loss, snapshot(variables)?);
        } else if (number - run.fitted.best_epoch).is_multiple_of(PLATEAU) {
            run.fitted.plateaus = run.fitted.plateaus.saturating_add(1);
        }
        resume.map_or(Ok(()), |resume| run.save(resume))?;
        on_epoch(Epoch { number, training_loss, validation_loss })?;
    }
    assign(variables, &run.best, "")?;
    Ok(run.fitted)
}

fn epoch<P: Problem>(
    problem: &P,
    optimiser: &mut AdamW,
    schedule: &Schedule,
    before: &Fitted,
) -> Result<f64> {
    // A stream of its own for each epoch makes a resumed run equal to an unbroken one.
    let mut rng = ChaCha8Rng::seed_from_u64(schedule.seed);
    rng.set_stream(before.epochs as u64 + 1);
    let mut order: Vec<_> = (0..problem.samples()).collect();
    order.shuffle(&mut rng);

    let steps = order.len().div_ceil(schedule.batch_size);
    let mut total = 0.0;
    for step in 0..steps {
        // Even batches, so that the last is not a noisy remainder.
        let loss =
            problem.loss(&order[step * order.len() / steps..(step + 1) * order.len() / steps], &mut rng)?;
        let rate = schedule.rate_at(
            optimiser.steps,
            steps.saturating_mul(schedule.epochs),
            P::FALL,
            before.plateaus,
        );
        total += exclusively(loss.device(), || -> Result<f64> {
            let mut gradients = loss.backward()?;
            P::MAX_GRADIENT_NORM.map_or(Ok(()), |most| optimiser.clip(&mut gradients, most))?;
            optimiser.step(&gradients, rate)?;
            Ok(loss.to_scalar::<f32>()?.into())
        })?;
    }
    Ok(total / steps as f64)
}

struct Run<'a> {
    variables: &'a Variables,
    optimiser: AdamW,
    best: Tensors,
    fitted: Fitted,
}

impl Run<'_> {
    fn save(&self, resume: &Path) -> Result<()> {
        let parts = [
            ("now/", snapshot(self.variables)?),
            ("best/", self.best.clone()),
            ("moments/", snapshot(&self.optimiser.moments)?),
        ];
        let tensors = parts.into_iter().flat_map(|(part, tensors)| {
            tensors.into_iter().map(move |(name, tensor)| (format!("{part}{name}"), tensor))
        });
        checkpoint::write(
            resume,
            &tensors.collect(),
            (KEY, serde_json::to_string(&self.fitted).map_err(std::io::Error::from)?),
        )
    }

    fn restore(&mut self, saved: &Checkpoint, steps_per_epoch: usize) -> Result<()> {
        self.fitted = serde_json::from_str(saved.metadata.get(KEY).map_or("", String::as_str))
            .map_err(Error::damaged)?;
        self.optimiser.steps = self.fitted.epochs.saturating_mul(steps_per_epoch);
        assign(self.variables, &saved.tensors, "best/")?;
        self.best = snapshot(self.variables)?;
        assign(self.variables, &saved.tensors, "now/")?;
        assign(&self.optimiser.moments, &saved.tensors, "moments/")
    }
}

/// Copies of the variables' values, on the CPU.
pub fn snapshot(variables: &Variables) -> Result<Tensors> {
    variables
        .iter()
        .map(|(name, variable)| {
            Ok((name.clone(), variable.as_detached_tensor().copy()?.to_device(&Device::Cpu)?))
        })
        .collect()
}

fn assign(variables: &Variables, tensors: &Tensors, prefix: &str) -> Result<()> {
    variables.iter().try_for_each(|(name, variable)| {
        let tensor = tensors
            .get(&format!("{prefix}{name}"))
            .ok_or_else(|| Error::Damaged(format!("the saved state lacks {name}")))?;
        Ok(variable.set(&tensor.to_device(variable.device())?)?)
    })
}
