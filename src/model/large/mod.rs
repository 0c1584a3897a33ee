//! What the large model adds: SigLIP, which finds behaviours by their descriptions.

mod files;
#[cfg(feature = "large")]
mod hub;
mod prompts;
#[cfg(feature = "large")]
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use candle_core::Device;
use rayon::ThreadPool;

use self::files::WEIGHTS;
#[cfg(feature = "large")]
pub use self::hub::Hub;
use self::prompts::Prompts;
#[cfg(feature = "large")]
use self::text::embed;
use crate::checkpoint::LazyCheckpoint;
use crate::config::{Described, Description};
use crate::error::in_file;
use crate::frame::{Picture, Rect};
use crate::kernels::{self, Precision};
use crate::networks::{OnCrops, SigLip, SigLipConfig, logit, sigmoid};
use crate::nn::Loader;
use crate::perception::{Behaviour, SecondOpinion};
use crate::{Error, Result};

pub(crate) struct Large {
    pub tower: SigLip,
    prompts: Prompts,
    folder: PathBuf,
    /// The embedding of each sentence that a configuration has had.
    sentences: Mutex<BTreeMap<String, Vec<f32>>>,
    background: OnceLock<ThreadPool>,
}

impl Large {
    pub(super) fn open(folder: &Path, device: &Device, precision: Precision) -> Result<Self> {
        let path = WEIGHTS.in_folder(folder)?;
        let tower = in_file(&path, || {
            Loader::reading(&LazyCheckpoint::open(&path)?, device)
                .with_precision(precision)
                .build(|params| SigLip::load(&params.at("vision_model"), SigLipConfig::BASE))
        })?;
        let (sentences, background) = Default::default();
        Ok(Self { tower, prompts: Prompts::built_in()?, folder: folder.to_owned(), sentences, background })
    }

    pub(super) fn behaviours(&self) -> BTreeSet<Behaviour> {
        self.prompts.behaviours()
    }

    fn sentences(&self) -> MutexGuard<'_, BTreeMap<String, Vec<f32>>> {
        self.sentences.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads any sentences that are new.
    pub(super) fn learn(&self, described: &Described) -> Result<()> {
        // No lock is held meanwhile, which would stop every other monitor's looks.
        let all = described.iter().flat_map(Description::sentences);
        let new: Vec<_> = all.filter(|sentence| !self.sentences().contains_key(*sentence)).collect();
        if !new.is_empty() {
            let embeddings = embed(&self.folder, &new)?;
            self.sentences().extend(new.into_iter().map(String::from).zip(embeddings));
        }
        Ok(())
    }

    /// Judges the `close` crop by the built-in prompts, and the `wide` one by the described behaviours.
    pub(crate) fn judge(
        &self,
        picture: &Picture,
        [close, wide]: [Rect; 2],
        described: &Described,
    ) -> Result<SecondOpinion> {
        let seen = self.tower.on_crop(picture, close)?;
        let mut opinion = SecondOpinion {
            behaviours: self.prompts.scores(&seen),
            attention: self.prompts.attention(&seen),
        };
        if described.iter().next().is_none() {
            return Ok(opinion);
        }
        let (seen, known) = (self.tower.on_crop(picture, wide)?, self.sentences());
        for description in described.iter() {
            let mut own = description.sentences().filter_map(|sentence| known.get(sentence));
            let sentence = own.next().ok_or_else(|| Error::Invalid("a sentence was never read".into()))?;
            let log_odds = self.prompts.contrast(&seen, sentence, own.next());
            opinion
                .behaviours
                .insert(description.behaviour(), sigmoid(log_odds - logit(description.from_score)));
        }
        Ok(opinion)
    }

    /// Threads for looks that no tick waits for. They leave one core to the ticks.
    pub(crate) fn background(&self) -> Result<&ThreadPool> {
        if let Some(pool) = self.background.get() {
            return Ok(pool);
        }
        let pool = kernels::Path::current().pool(rayon::current_num_threads().saturating_sub(1).max(1))?;
        Ok(self.background.get_or_init(|| pool))
    }
}

#[cfg(not(feature = "large"))]
fn embed(_: &Path, _: &[&str]) -> Result<Vec<Vec<f32>>> {
    Err(Error::Unsupported("describing a behaviour needs the crate's feature `large`".into()))
}
