//! From a data set and a plan to a trained bundle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::evaluate::outcomes;
use super::stage::{Learnt, Split, Stage};
use super::{Dataset, Evaluation, Plan, Progress, Regime, Report, SplitBy};
use crate::checkpoint::Tensors;
use crate::learn::splits::{self, Member};
use crate::model::{Architecture, Bundle, Network, Readiness, Role};
use crate::monitor::replay::can_be_scored;
use crate::opaque::opaque_debug;
use crate::readiness::Variant;
use crate::window::Window;
use crate::{Error, Model, Result};

/// The share of the training drivers that decides when to stop, and calibrates.
const VALIDATION_SHARE: f64 = 0.15;

/// The result of [`Session::train`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Trained {
    /// The model's networks, with the new Driver-Net.
    pub bundle: Bundle,
    /// On drivers that neither training, early stopping nor calibration saw. `None` if the plan
    /// kept none back.
    pub evaluation: Option<Evaluation>,
}

/// Training on one data set.
///
/// Its state is saved in the data set's cache after every epoch, so the same call carries on where
/// a killed one stopped, with the same result.
pub struct Session<'a> {
    pub(super) model: &'a Model,
    pub(super) data: &'a Dataset,
    pub(super) plan: Plan,
    pub(super) report: Report<'a>,
    saved: Mutex<Vec<PathBuf>>,
}

opaque_debug!(Session<'_>, plan);

impl<'a> Session<'a> {
    /// `data` must have been extracted with `model`.
    pub fn new(model: &'a Model, data: &'a Dataset, plan: Plan, report: Report<'a>) -> Self {
        Self { model, data, plan, report, saved: Mutex::default() }
    }

    /// Trains a Driver-Net, and measures it.
    pub fn train(self) -> Result<Trained> {
        let (members, Plan { test_share, folds, schedule, .. }) = (self.members(), self.plan);
        let variant = self.plan.variant.unwrap_or_else(|| Plan::usual_variant(self.model.bundle()));
        self.plan.check_settings(self.model)?;
        self.plan.check_groups(splits::group_count(&members))?;
        let measure = |bundle: &Bundle, test: &[Member]| {
            outcomes(
                &self.scorer_only(bundle)?,
                self.data,
                test.iter().map(|member| member.index),
                crate::Config::DEFAULT,
            )
        };

        let (bundle, tested) = if folds > 0 {
            let mut tested = Vec::new();
            for (rest, fold) in splits::folds(&members, folds, schedule.seed).unwrap_or_default() {
                tested.extend(measure(&self.bundle(&rest, variant)?, &fold)?);
            }
            (self.bundle(&members, variant)?, Some(tested))
        } else if let Some((rest, test)) =
            splits::hold_out(&members, test_share, schedule.seed).filter(|_| test_share > 0.0)
        {
            let bundle = self.bundle(&rest, variant)?;
            let tested = measure(&bundle, &test)?;
            (bundle, Some(tested))
        } else {
            (self.bundle(&members, variant)?, None)
        };
        let evaluation = tested.map(Evaluation::of);
        self.finish();
        Ok(Trained { bundle, evaluation })
    }

    /// Every window, in its group.
    pub(super) fn members(&self) -> Vec<Member> {
        if self.plan.split_by == SplitBy::Clip {
            (self.report)(Progress::Notice("split by clip, the same drivers are on both sides: the figures overstate what new drivers will get".into()));
        }
        // Windows that share any recording, by content, are one clip.
        let mut first_user = BTreeMap::new();
        let mut groups: Vec<usize> = (0..self.data.len()).collect();
        let root = |groups: &[usize], mut index: usize| {
            while groups[index] != index {
                index = groups[index];
            }
            index
        };
        for index in 0..self.data.len() {
            for clip in self.data.clips_of(index) {
                let (a, b) = (root(&groups, index), root(&groups, *first_user.entry(clip).or_insert(index)));
                groups[a.max(b)] = a.min(b);
            }
        }
        let member = |(index, sample): (usize, &super::dataset::Sample)| {
            let group =
                if self.plan.split_by == SplitBy::Driver { sample.driver } else { root(&groups, index) };
            Member { index, group, class: sample.ready.into() }
        };
        self.data.samples.iter().enumerate().map(member).collect()
    }

    /// Leaves out windows that no score would count for, and divides the rest.
    pub(super) fn split(&self, members: &[Member]) -> Result<Split> {
        let usable = members
            .par_iter()
            .map(|&member| Ok(can_be_scored(&self.data.window(member.index)?).then_some(member)));
        let usable: Vec<_> = usable.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        if usable.len() < members.len() {
            let left_out = members.len() - usable.len();
            (self.report)(Progress::Notice(format!(
                "{left_out} of {} windows are not learnt from: they lose sight of the driver, or have too few frames",
                members.len()
            )));
        }
        let sides = splits::hold_out(&usable, VALIDATION_SHARE, self.plan.schedule.seed);
        let (training, validation) = sides.ok_or_else(|| {
            Error::Invalid(format!(
                "too few {} outside the test are in view: two are needed, to learn from and to stop by",
                self.plan.split_by
            ))
        })?;
        if splits::class_count(&training) < 2 {
            return Err(Error::Invalid(
                "the windows to learn from all have the same label; both ready and not_ready are needed"
                    .into(),
            ));
        }
        Ok(Split { training, validation })
    }

    fn stage<'s>(&'s self, split: &'s Split, variant: Variant) -> Stage<'s> {
        Stage { data: self.data, split, plan: &self.plan, variant, device: self.model.device() }
    }

    /// Trains the tensors whose names begin with `trainable`, with the state saved under a name
    /// that everything which bears on the result goes into.
    pub(super) fn fit(
        &self,
        split: &Split,
        variant: Variant,
        start: &Tensors,
        trainable: &str,
    ) -> Result<Learnt> {
        let is_encoded = |member: &Member| {
            let encoded = |window: Window| {
                window
                    .tracks
                    .iter()
                    .any(|(_, track)| track.at(window.end).is_some_and(|(_, encoding)| !encoding.is_empty()))
            };
            self.data.window(member.index).is_ok_and(encoded)
        };
        if variant.features().is_none() && !split.training.iter().any(is_encoded) {
            return Err(Error::Invalid(
                "a Context Block alone needs pictures, and these are only observations".into(),
            ));
        }
        let mut key = Sha256::new_with_prefix(format!(
            "{} {:?} {variant:?} {trainable} {:?} {:?}",
            self.data.digest, self.plan, split.training, split.validation
        ));
        start.values().for_each(|tensor| key.update(safetensors::View::data(&tensor)));
        let path = self.data.cache.join(format!("training-{:.32x}.safetensors", key.finalize()));
        if path.exists() {
            (self.report)(Progress::Notice(format!(
                "carrying on with {variant} from where an earlier run stopped"
            )));
        }
        self.saved.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        self.stage(split, variant).fit(start, trainable, &path, self.report)
    }

    /// Trains only the fusion of two blocks that were trained alone.
    pub(super) fn fit_fusion(&self, split: &Split, variant: Variant, blocks: [&Learnt; 2]) -> Result<Learnt> {
        self.fit(split, variant, &blocks.iter().flat_map(|block| block.tensors.clone()).collect(), "fusion.")
    }

    pub(super) fn fit_by(&self, regime: Regime, split: &Split, variant: Variant) -> Result<Learnt> {
        let from_random = |variant| self.fit(split, variant, &Tensors::new(), "");
        match (regime, variant) {
            (Regime::FineTune, _) => self.fit(split, variant, &self.reusable(variant), ""),
            (Regime::BlocksFirst, Variant::Fused(aggregation, features, _)) => self.fit_fusion(
                split,
                variant,
                [&from_random(Variant::Context(aggregation))?, &from_random(Variant::Feature(features))?],
            ),
            _ => from_random(variant),
        }
    }

    fn encoder_digest(&self) -> Option<String> {
        self.model.bundle().network(Role::Encoder).map(Network::digest)
    }

    /// Those of the model's tensors that mean the same in `variant`.
    fn reusable(&self, variant: Variant) -> Tensors {
        let bundle = self.model.bundle();
        let Some((record, network)) = bundle.readiness().zip(bundle.network(Role::Readiness)) else {
            return Tensors::new();
        };
        let context =
            record.variant.aggregation() == variant.aggregation() && record.encoder == self.encoder_digest();
        let feature = record.variant.features() == variant.features();
        let fits = |name: &str| match name.split(['.', '_']).next() {
            Some("context") => context,
            Some("feature") => feature,
            _ => context && record.variant == variant,
        };
        network
            .tensors
            .iter()
            .filter(|(name, _)| fits(name))
            .map(|(name, tensor)| (name.clone(), tensor.clone()))
            .collect()
    }

    /// The recordings that the model had already been fitted on, if training starts from it.
    pub(super) fn inherited_clips(&self, regime: Regime, variant: Variant) -> BTreeSet<String> {
        let inherits = regime == Regime::FineTune && !self.reusable(variant).is_empty();
        self.model
            .bundle()
            .readiness()
            .filter(|_| inherits)
            .map(|record| record.fitted_on.clone())
            .unwrap_or_default()
    }

    fn bundle(&self, members: &[Member], variant: Variant) -> Result<Bundle> {
        let (split, regime) = (self.split(members)?, self.plan.regime);
        let fine_tunes = regime == Regime::FineTune && !self.reusable(variant).is_empty();
        if regime == Regime::FineTune && !fine_tunes {
            (self.report)(Progress::Notice(format!(
                "none of the model's blocks fits {variant}, so it starts from random weights"
            )));
        }
        let learnt = self.fit_by(regime, &split, variant)?;

        let mut record = Readiness::new(
            variant,
            variant.aggregation().and(self.encoder_digest()),
            self.stage(&split, variant).rigs(),
        );
        record.calibration = learnt.calibration;
        record.fitted_on = self.inherited_clips(regime, variant);
        record.fitted_on.extend(members.iter().flat_map(|member| self.data.clips_of(member.index)).cloned());

        let mut bundle = self.model.bundle().clone();
        let drivers = members
            .iter()
            .map(|member| self.data.samples[member.index].driver)
            .collect::<BTreeSet<_>>()
            .len();
        let own = format!("{} windows of {drivers} drivers in {}", members.len(), self.data.name);
        let origin = match bundle.network(Role::Readiness).filter(|_| fine_tunes) {
            Some(earlier) => format!("{}; fine-tuned on {own}", earlier.origin),
            None => format!("trained on {own}"),
        };
        if record.encoder.is_none() {
            bundle.remove(Role::Encoder);
        }
        bundle
            .set(Role::Readiness, Network::new(Architecture::DriverNet(record), &learnt.tensors, &origin)?)?;
        Ok(bundle)
    }

    /// Scoring extracted windows needs no detector, so none is built.
    fn scorer_only(&self, bundle: &Bundle) -> Result<Model> {
        let mut bundle = bundle.clone();
        [Role::Pose, Role::Face, Role::Head, Role::Eyes, Role::Hands, Role::Wheel, Role::Objects]
            .into_iter()
            .for_each(|role| bundle.remove(role));
        Model::new(bundle, self.model.device())
    }

    /// Removes the saved states.
    pub(super) fn finish(&self) {
        for path in self.saved.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            // One that stays behind only takes up room in the cache.
            std::fs::remove_file(path).ok();
        }
    }
}
