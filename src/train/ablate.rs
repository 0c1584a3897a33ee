//! The paper's Tables I to IV, on the user's data.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::stage::{Learnt, Split, log_odds, truths};
use super::{Plan, Progress, Regime, Session, cache};
use crate::learn::metrics::{Confusion, Spread, median};
use crate::learn::splits::{self, Member};
use crate::nn::Loader;
use crate::readiness::{Aggregation, DriverNet, Stream, Variant};
use crate::window::batch;
use crate::{Result, View};

const FOLDS: usize = 5;

/// One variant under one regime, over the folds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AblationRow {
    /// `I` to `IV`, or `extra` for the model itself, fine-tuned.
    pub table: &'static str,
    /// What was trained.
    pub variant: Variant,
    /// How.
    pub regime: Regime,
    /// Its learnt values, without the encoder's.
    pub parameters: usize,
    /// Accuracy, macro precision and macro recall. `None` if no fold had a window to measure.
    pub measures: [Option<Spread>; 3],
    /// The median time to score one window, without the encoder and the detectors.
    pub latency_ms: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Table {
    Context,
    Features,
    Fusions,
    Regimes,
    Extra,
}

/// One row's result on one fold.
#[derive(Serialize, Deserialize)]
struct Trial {
    row: (Table, Variant, Regime),
    confusion: Confusion,
    latency_ms: f64,
}

/// Where the paper takes each of its inputs from.
fn camera_of(stream: Stream) -> View {
    match stream {
        Stream::Body => View::Side,
        Stream::Head => View::Front,
        Stream::Hands => View::Shoulder,
    }
}

impl Session<'_> {
    /// Cross-validates every variant from random weights, on the paper's inputs and the same folds,
    /// and scores them without guards. The plan's variant and regime are not used.
    ///
    /// A model with no encoder gives only Table II and the extra row. Table II has no row for a
    /// stream whose camera is not in the data.
    pub fn ablate(self) -> Result<Vec<AblationRow>> {
        if self.model.encoder().is_none() {
            (self.report)(Progress::Notice("the model has no encoder, so Tables I, III and IV are left out; `drivernet pack --encoder FILE` adds one".into()));
        }
        for stream in Stream::ALL.into_iter().filter(|&stream| !self.has_camera_for(stream)) {
            let view = camera_of(stream);
            (self.report)(Progress::Notice(format!(
                "the data has no {view} camera, so Table II has no row for the {stream} alone"
            )));
        }
        let (members, plan) = (
            self.members(),
            Plan { folds: if self.plan.folds > 0 { self.plan.folds } else { FOLDS }, ..self.plan },
        );
        plan.check_settings(self.model)?;
        plan.check_groups(splits::group_count(&members))?;
        let folds = splits::folds(&members, plan.folds, plan.schedule.seed).unwrap_or_default();
        let key = Sha256::digest(format!("{} {plan:?} {}", self.data.digest, self.model.digest()));
        let saved = |index: usize| self.data.cache.join(format!("fold-{index}-{key:.32x}"));
        let mut results = Vec::new();
        for (index, (rest, fold)) in folds.iter().enumerate() {
            (self.report)(Progress::Notice(format!("fold {} of {}", index + 1, folds.len())));
            let run = || {
                let trials = self.trials(&self.split(rest)?, fold)?;
                // Hundreds of states would fill the cache, so only a finished fold's results are kept.
                cache::store(&saved(index), &trials).map(|()| trials)
            };
            results.push(cache::load(&saved(index)).map_or_else(run, Ok)?);
            self.finish();
        }
        // One that stays behind only takes up room in the cache.
        (0..folds.len()).for_each(|index| drop(std::fs::remove_file(saved(index))));

        let row = |index: usize| {
            let trials = || results.iter().map(|trials: &Vec<Trial>| &trials[index]);
            let (table, variant, regime) = results[0][index].row;
            let measures = [Confusion::accuracy, Confusion::macro_precision, Confusion::macro_recall];
            Ok(AblationRow {
                table: ["I", "II", "III", "IV", "extra"][table as usize],
                variant,
                regime,
                parameters: DriverNet::parameters(variant)?,
                measures: measures
                    .map(|measure| Spread::of(trials().filter_map(|trial| measure(&trial.confusion)))),
                latency_ms: median(trials().map(|trial| trial.latency_ms).collect()).unwrap_or_default(),
            })
        };
        (0..results[0].len()).map(row).collect()
    }

    fn has_camera_for(&self, stream: Stream) -> bool {
        self.data.samples.iter().any(|sample| sample.clips[camera_of(stream)].is_some())
    }

    fn trials(&self, split: &Split, fold: &[Member]) -> Result<Vec<Trial>> {
        let possible = |variant: &Variant| {
            let only = variant.features().and_then(|features| features.only);
            (variant.aggregation().is_none() || self.model.encoder().is_some())
                && only.is_none_or(|stream| self.has_camera_for(stream))
        };
        let (mut trials, mut blocks) = (Vec::new(), Vec::new());
        let tables = Variant::table_1()
            .map(|variant| (Table::Context, variant))
            .chain(Variant::table_2().map(|variant| (Table::Features, variant)));
        for (table, variant) in tables.filter(|(_, variant)| possible(variant)) {
            let learnt = self.fit_by(Regime::Together, split, variant)?;
            trials.push(self.trial((table, variant, Regime::Together), &learnt, fold)?);
            blocks.push((variant, learnt));
        }

        let block = |wanted: Option<Variant>| {
            blocks.iter().find(|(variant, _)| Some(*variant) == wanted).map(|(_, learnt)| learnt)
        };
        let mut table_4 = Vec::new();
        for variant in Variant::table_3() {
            let (context, feature) = (
                block(variant.aggregation().map(Variant::Context)),
                block(variant.features().map(Variant::Feature)),
            );
            let Some((context, feature)) = context.zip(feature) else { continue };
            let staged = self.trial(
                (Table::Fusions, variant, Regime::BlocksFirst),
                &self.fit_fusion(split, variant, [context, feature])?,
                fold,
            )?;
            table_4.push(self.trial(
                (Table::Regimes, variant, Regime::Together),
                &self.fit_by(Regime::Together, split, variant)?,
                fold,
            )?);
            // The paper's Table IV sets the two regimes side by side for this aggregation.
            table_4.extend(
                (variant.aggregation() == Some(Aggregation::Conv1d))
                    .then_some(Trial { row: (Table::Regimes, variant, Regime::BlocksFirst), ..staged }),
            );
            trials.push(staged);
        }
        trials.extend(table_4);

        let variant = Plan::usual_variant(self.model.bundle());
        let seen = self.inherited_clips(Regime::FineTune, variant);
        let unseen: Vec<_> = fold
            .iter()
            .filter(|member| !self.data.clips_of(member.index).any(|clip| seen.contains(clip)))
            .copied()
            .collect();
        trials.push(self.trial(
            (Table::Extra, variant, Regime::FineTune),
            &self.fit_by(Regime::FineTune, split, variant)?,
            &unseen,
        )?);
        Ok(trials)
    }

    fn trial(&self, row: (Table, Variant, Regime), learnt: &Learnt, fold: &[Member]) -> Result<Trial> {
        let (variant, device) = (row.1, self.model.device());
        let network =
            Loader::new(&learnt.tensors, device).build(|params| DriverNet::load(params, variant))?;
        let predictions =
            log_odds(self.data, &network, fold, device)?.into_iter().map(|log_odds| log_odds >= 0.0);

        let one = batch(&[self.data.window(0)?], variant, device)?;
        let time = |_| {
            let start = Instant::now();
            network.log_odds(&one).map(|_| start.elapsed().as_secs_f64() * 1e3)
        };
        let latency_ms = median((0..21).map(time).collect::<Result<_>>()?).unwrap_or_default();
        Ok(Trial { row, confusion: Confusion::count(truths(fold).into_iter().zip(predictions)), latency_ms })
    }
}
