//! BATON (arXiv 2604.07263): when will a driver hand the car over to the automation, or take it back?
//!
//! Where the paper and its code differ, this follows the code, which made the published labels.
//!
//! ```no_run
//! use drivernet::transitions::{Corpus, Protocol, Recipe, Sources, Split, SplitKind, find_routes};
//!
//! let routes = find_routes("routes".as_ref())?;
//! let corpus = Corpus::build(&routes, Protocol::default(), &Sources::new("cache"), &|_| ())?;
//! let split = Split::make(corpus.routes(), SplitKind::CrossDriver)?;
//! let predictor = Recipe::default().train(&corpus, &split, &|_| ())?;
//! println!("{:?}", predictor.evaluate(&corpus, &split.test)?);
//! # Ok::<(), drivernet::Error>(())
//! ```

mod actions;
mod cabin;
mod channels;
mod corpus;
mod events;
mod features;
mod footage;
mod live;
mod measures;
mod models;
mod predictor;
mod recipe;
mod route;
mod samples;
mod series;
mod splits;
mod tables;
mod trigger;
mod video_encoder;
mod window;
#[cfg(feature = "large")]
mod zero_shot;

pub use self::actions::Action;
pub use self::channels::Channel;
pub use self::corpus::{Corpus, Sources};
pub use self::events::{Event, Transition};
pub use self::features::FeatureStream;
pub use self::footage::Video;
pub use self::live::LivePredictor;
pub use self::measures::{Measure, Measures};
pub use self::models::ModelKind;
pub use self::predictor::{Prediction, Predictor};
pub use self::recipe::Recipe;
pub use self::route::{Route, RouteFile, RouteName, find_routes, for_each_route};
pub use self::samples::{Protocol, Sample, Task};
pub use self::splits::{Split, SplitKind};
#[doc(hidden)]
pub use self::tables::table_names;
pub use self::tables::{read_samples, write_tables};
pub use self::trigger::Trigger;
pub use self::video_encoder::VideoEncoder;
#[cfg(feature = "large")]
pub use self::zero_shot::{Server, ZeroShot};
use crate::Error;
use crate::learn::Epoch;

/// How far a long job has come.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress {
    /// One more route has been read.
    Route,
    /// A route could not be read. The rest carry on.
    BadRoute(Error),
    /// A network has been through the data once more. Its validation loss is minus the AUROC, the
    /// AUPRC or the macro F1, whichever it is chosen by.
    Epoch(Epoch),
    /// One more of the samples for a vision-language model has been dealt with.
    Asked {
        /// So far.
        done: usize,
        /// In all.
        total: usize,
    },
    /// Something that the user should know.
    Notice(String),
}

/// Is told of progress, from any thread.
pub type Report<'a> = &'a (dyn Fn(Progress) + Sync);
