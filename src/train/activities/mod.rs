//! Training and measuring the recognisers of activities.

mod feeds;
mod light;
mod two_feed;

use std::collections::BTreeSet;

use super::{Dataset, Entry, Extraction, Manifest, Plan, Progress, Report};
use crate::activity::{Activity, Stage};
use crate::error::{BadRow, in_file};
use crate::learn::metrics::weighted_f1;
use crate::learn::splits::{self, Member};
use crate::model::{Architecture, Bundle, Network, Role};
use crate::opaque::opaque_debug;
use crate::{Error, Model, Result};

/// The paper stops by two of its fourteen participants.
const VALIDATION_SHARE: f64 = 0.15;

/// Which recogniser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recogniser {
    /// The small one that runs in the monitor.
    Light,
    /// The paper's.
    TwoFeed {
        /// The channels of each network's first stage, if it is to be trained. With the paper's 64,
        /// [`Regime::FineTune`](super::Regime::FineTune) starts from the model's encoder instead, if it has one.
        width: usize,
    },
}

/// Each moment's true activity, and the score of each activity there.
#[derive(Clone, Debug, Default)]
pub struct Recognition(pub Vec<(Activity, Vec<f32>)>);

impl Recognition {
    /// Pairs of truth and answer: for one stage, or for the whole recogniser.
    pub fn answers(&self, stage: Option<Stage>) -> Vec<(usize, usize)> {
        let answer = |(truth, scores): &(Activity, Vec<f32>)| match stage {
            Some(stage) => Some((stage.class_of(*truth)?, stage.answer(scores))),
            None => Some((*truth as usize, Activity::likeliest(scores)?.0 as usize)),
        };
        self.0.iter().filter_map(answer).collect()
    }

    /// The accuracy and the weighted F1, as in the paper's Table 1.
    pub fn figures(&self, stage: Option<Stage>) -> Option<[f64; 2]> {
        let answers = self.answers(stage);
        let right = answers.iter().filter(|(truth, answer)| truth == answer).count();
        Some([right as f64 / answers.len() as f64, weighted_f1(&answers)?])
    }

    /// The moments of the paper's six activities, with a choice among only those.
    #[must_use]
    pub fn as_in_paper(&self) -> Self {
        let six = self.0.iter().filter(|(truth, _)| (*truth as usize) < Activity::IN_PAPER);
        Self(
            six.map(|(truth, scores)| (*truth, scores.iter().take(Activity::IN_PAPER).copied().collect()))
                .collect(),
        )
    }
}

/// A manifest's moments of known activity, extracted for one recogniser.
pub struct Activities<'a> {
    model: &'a Model,
    recogniser: Recogniser,
    data: Dataset,
    /// Those of the dataset, and how their recordings are opened.
    entries: Vec<Entry>,
    settings: Extraction,
    members: Vec<Member>,
    report: Report<'a>,
}

opaque_debug!(Activities<'_>, recogniser);

impl<'a> Activities<'a> {
    /// Rows with no activity are left out, and so are those of one that the recogniser lacks.
    pub fn extract(
        manifest: &Manifest,
        model: &'a Model,
        recogniser: Recogniser,
        settings: &Extraction,
        report: Report<'a>,
    ) -> Result<Self> {
        let (mut labelled, mut classes) = (Manifest { entries: Vec::new(), ..manifest.clone() }, Vec::new());
        for entry in &manifest.entries {
            match entry.activity.as_deref().map(str::parse::<Activity>) {
                Some(Ok(activity))
                    if recogniser == Recogniser::Light || (activity as usize) < Activity::IN_PAPER =>
                {
                    labelled.entries.push(entry.clone());
                    classes.push(activity as usize);
                }
                Some(Err(error)) => {
                    labelled.faults.push(BadRow { line: entry.line, cause: error.to_string() })
                }
                _ => {}
            }
        }
        match manifest.entries.len() - classes.len() {
            _ if classes.is_empty() && labelled.faults.is_empty() => {
                return in_file(&manifest.path, || {
                    Err(Error::Invalid("no row has an activity that this recogniser knows".into()))
                });
            }
            count if count == 0 || !labelled.faults.is_empty() => {}
            count => report(Progress::Notice(format!(
                "{count} rows have no activity that this recogniser knows, and are left out"
            ))),
        }
        if recogniser != Recogniser::Light {
            labelled.faults.extend(labelled.entries.iter().filter_map(feeds::fault));
        }

        let data = Dataset::extract(&labelled, model, settings, report)?;
        let member =
            |(index, class): (usize, usize)| Member { index, group: data.samples[index].driver, class };
        let members = classes.into_iter().enumerate().map(member).collect();
        Ok(Self {
            model,
            recogniser,
            data,
            entries: labelled.entries,
            settings: settings.clone(),
            members,
            report,
        })
    }

    fn feeds(&self) -> feeds::Feeds<'_> {
        feeds::Feeds {
            entries: &self.entries,
            data: &self.data,
            settings: &self.settings,
            report: self.report,
        }
    }

    fn role(&self) -> Role {
        if self.recogniser == Recogniser::Light { Role::Activity } else { Role::TwoFeed }
    }

    /// The hashes of the recordings that a bundle's recogniser was fitted on.
    fn fitted_on<'b>(&self, bundle: &'b Bundle) -> Option<&'b BTreeSet<String>> {
        match &bundle.network(self.role())?.architecture {
            Architecture::LightRecogniser(clips) | Architecture::TwoFeed(_, clips) => Some(clips),
            _ => None,
        }
    }

    /// The model's networks with a new recogniser, and how that does on the drivers who were kept back.
    pub fn train(&self, plan: &Plan) -> Result<(Bundle, Option<Recognition>)> {
        plan.check_settings(self.model)?;
        plan.check_groups(splits::group_count(&self.members))?;
        let held = splits::hold_out(&self.members, plan.test_share, plan.schedule.seed)
            .filter(|_| plan.test_share > 0.0);
        let (rest, test) = held.unwrap_or((self.members.clone(), Vec::new()));
        let (training, validation) = splits::hold_out(&rest, VALIDATION_SHARE, plan.schedule.seed)
            .ok_or_else(|| {
                Error::Invalid("two drivers outside the test are needed, to learn from and to stop by".into())
            })?;

        let mut clips: BTreeSet<_> =
            rest.iter().flat_map(|member| self.data.clips_of(member.index)).cloned().collect();
        let origin = format!(
            "trained on {} moments of {} drivers in {}",
            rest.len(),
            splits::group_count(&rest),
            self.data.name
        );
        let sides = [&training[..], &validation];
        let network = match self.recogniser {
            Recogniser::TwoFeed { width } => two_feed::train(self, width, sides, plan, (clips, &origin))?,
            Recogniser::Light => {
                let earlier = self.fitted_on(self.model.bundle()).filter(|_| light::fine_tunes(plan));
                clips.extend(earlier.into_iter().flatten().cloned());
                Network::new(
                    Architecture::LightRecogniser(clips),
                    &light::train(self, sides, plan)?,
                    &origin,
                )?
            }
        };
        let mut bundle = self.model.bundle().clone();
        bundle.set(self.role(), network)?;
        let tested = (!test.is_empty()).then(|| self.recognise(&bundle, &test)).transpose()?;
        Ok((bundle, tested))
    }

    /// Measures the model's recogniser, on the recordings that it was not fitted on.
    pub fn evaluate(&self) -> Result<Recognition> {
        let fitted = self.fitted_on(self.model.bundle());
        let is_new = |member: &&Member| {
            !self.data.clips_of(member.index).any(|clip| fitted.is_some_and(|fitted| fitted.contains(clip)))
        };
        let members: Vec<_> = self.members.iter().filter(is_new).copied().collect();
        match self.members.len() - members.len() {
            0 => {}
            _ if members.is_empty() => {
                return Err(Error::Invalid(
                    "the recogniser was fitted on every one of these recordings".into(),
                ));
            }
            count => (self.report)(Progress::Notice(format!(
                "{count} moments are left out, because the recogniser was fitted on their recordings"
            ))),
        }
        self.recognise(self.model.bundle(), &members)
    }

    fn recognise(&self, bundle: &Bundle, members: &[Member]) -> Result<Recognition> {
        let scores = match self.recogniser {
            Recogniser::TwoFeed { .. } => two_feed::scores(self, bundle, members)?,
            Recogniser::Light => light::scores(self, bundle, members)?,
        };
        Ok(Recognition(members.iter().map(|member| Activity::ALL[member.class]).zip(scores).collect()))
    }
}
