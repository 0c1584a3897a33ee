//! Training, evaluating and ablating Driver-Net on labelled recordings.
//!
//! ```no_run
//! use drivernet::train::{Dataset, Extraction, Manifest, Plan, Session};
//! use drivernet::{Model, Rig};
//!
//! let model = Model::embedded()?;
//! let manifest = Manifest::open("clips.csv", &Rig::default())?;
//! let data = Dataset::extract(&manifest, &model, &Extraction::new("cache"), &|_| ())?;
//! let trained = Session::new(&model, &data, Plan::default(), &|_| ()).train()?;
//! trained.bundle.save("ours.safetensors")?;
//! # Ok::<(), drivernet::Error>(())
//! ```

mod ablate;
mod activities;
pub(crate) mod cache;
mod dataset;
mod dmd;
mod evaluate;
mod extract;
mod manifest;
mod plan;
mod session;
mod source;
mod spool;
mod stage;

pub use self::ablate::AblationRow;
pub use self::activities::{Activities, Recogniser, Recognition};
pub use self::dataset::{Dataset, Extraction};
pub use self::dmd::DmdMapping;
pub use self::evaluate::{Evaluation, Figure, Outcome, evaluate, evaluate_with};
pub use self::manifest::{Entry, Manifest};
pub use self::plan::{Plan, Regime, SplitBy};
pub use self::session::{Session, Trained};
pub use self::source::content_hash;
pub(crate) use self::spool::{Spool, in_turns};
use crate::learn::Epoch;

/// How far a long job has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// One window of one camera counts as one.
    Extracted {
        /// So far.
        done: usize,
        /// In all.
        total: usize,
    },
    /// The network of this name has been through the data once more.
    Epoch(String, Epoch),
    /// Something that the user should know.
    Notice(String),
}

/// Is told of progress, from any thread.
pub type Report<'a> = &'a (dyn Fn(Progress) + Sync);
