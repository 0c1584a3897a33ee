//! What to train, and how.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Entry, Manifest};
use crate::learn::Schedule;
use crate::model::{Bundle, Role};
use crate::readiness::{Aggregation, Features, Fusion, Variant};
use crate::{Error, Model, Result};

/// Where training starts, and in which order the blocks learn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Regime {
    /// Everything together, from whichever of the model's blocks fit the variant.
    #[default]
    FineTune,
    /// Everything together, from random weights: the paper's T_all.
    Together,
    /// Each block alone from random weights, and then only the fusion: the paper's T_fusion.
    BlocksFirst,
}

impl fmt::Display for Regime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["fine-tune", "together", "blocks-first"][*self as usize])
    }
}

/// What is kept on one side of every split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SplitBy {
    /// Each driver. The figures then say how the model does on new people.
    #[default]
    Driver,
    /// Each recording. The figures then say nothing about new people.
    Clip,
}

impl fmt::Display for SplitBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["drivers", "clips"][*self as usize])
    }
}

/// The settings of a [`Session`](super::Session).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    /// `None` is [`Plan::usual_variant`].
    pub variant: Option<Variant>,
    /// Where training starts.
    pub regime: Regime,
    /// How long and how fast. Its seed also decides the splits.
    pub schedule: Schedule,
    /// What splits keep together.
    pub split_by: SplitBy,
    /// The share of drivers that is kept from training to measure the result on. It may be 0.
    pub test_share: f64,
    /// With two or more, every driver is measured by cross-validation in place of a test share, and
    /// the final model learns from them all.
    pub folds: usize,
    /// Whether the rarer label counts for more, so that both matter equally.
    pub class_weights: bool,
    /// The share of windows that lose some of their cameras, so that the result also serves rigs
    /// with fewer. As many lose the encoder's features, and half as many the wheel or the objects.
    /// The paper's inputs never lose anything.
    pub camera_dropout: f64,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            variant: None,
            regime: Regime::default(),
            // At the usual rate, unlearning the shipped weights can take more than all the epochs.
            schedule: Schedule { rate: 2e-3, ..Schedule::default() },
            split_by: SplitBy::default(),
            test_share: 0.2,
            folds: 0,
            class_weights: true,
            camera_dropout: 0.2,
        }
    }
}

impl Plan {
    /// Fails, before any frame is decoded, if the plan cannot work on this model and manifest.
    pub fn check(&self, model: &Model, manifest: &Manifest) -> Result<()> {
        self.check_settings(model)?;
        let drivers = manifest.entries.iter().map(Entry::driver_key).collect::<HashSet<_>>().len();
        if self.split_by == SplitBy::Driver && manifest.faults.is_empty() {
            self.check_groups(drivers)
        } else {
            Ok(())
        }
    }

    pub(super) fn check_settings(&self, model: &Model) -> Result<()> {
        if !(0.0..1.0).contains(&self.test_share)
            || !(0.0..1.0).contains(&self.camera_dropout)
            || self.folds == 1
        {
            return Err(Error::Invalid(
                "the test share and camera dropout go from 0 to under 1, and folds from 2".into(),
            ));
        }
        if self.variant.is_some_and(|variant| variant.aggregation().is_some()) && model.encoder().is_none() {
            return Err(Error::UnfitModel(
                "a Context Block needs an encoder; add one with `drivernet pack --encoder FILE`".into(),
            ));
        }
        self.schedule.check()
    }

    /// Whether this many drivers, or clips, can be split.
    pub(super) fn check_groups(&self, count: usize) -> Result<()> {
        let (needed, why) = match self.folds {
            2 => (4, "two for each fold"),
            3.. => (self.folds, "one for each fold"),
            _ if self.test_share > 0.0 => (3, "one each to learn from, to stop by and to test on"),
            _ => (2, "one to learn from and one to stop by"),
        };
        let too_few = || {
            Error::Invalid(format!(
                "too few {}: there are {count}, and at least {needed} are needed, {why}",
                self.split_by
            ))
        };
        (count >= needed).then_some(()).ok_or_else(too_few)
    }

    /// The bundle's own variant, with the paper's best Context Block and fusion added if it has an
    /// encoder that nothing reads.
    pub fn usual_variant(bundle: &Bundle) -> Variant {
        let own = bundle.readiness().map_or(Variant::Feature(Features::EXTENDED), |record| record.variant);
        match (own, bundle.network(Role::Encoder)) {
            (Variant::Feature(features), Some(_)) => {
                Variant::Fused(Aggregation::Conv1d, features, Fusion::Cf)
            }
            (_, None) => Variant::Feature(own.features().unwrap_or(Features::EXTENDED)),
            (_, Some(_)) => own,
        }
    }
}
