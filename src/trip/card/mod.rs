//! From the files of a memory card to trips: which show the driver, in what order, and which follow on.

mod chains;
mod channels;
mod names;
mod seam;
mod segment;
mod signals;
mod survey;
mod timeline;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::segment::Segment;
use self::signals::Log;
pub use self::survey::files_in;
pub use self::timeline::{Place, Timeline};
use crate::video::Recording;
use crate::{Model, Result, Rig};

/// Opens a recording, by whatever means the program has.
pub type Open = Arc<dyn Fn(&Path) -> Result<Recording> + Send + Sync>;

/// What some files hold.
#[derive(Debug)]
pub struct Card {
    /// In order of their starts, and then those with none.
    pub trips: Vec<Trip>,
    /// In order of their names.
    pub left_out: Vec<LeftOut>,
}

/// Segments that follow on from each other.
#[derive(Clone, Debug)]
pub struct Trip {
    /// In order. There is at least one.
    segments: Vec<Segment>,
    /// Those beside its files that may be about it.
    logs: Vec<Arc<Log>>,
}

/// A file that is in no trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Its path.
    pub file: String,
    /// Why.
    pub reason: String,
    /// Whether it should have been in one, but could not be read.
    pub is_fault: bool,
}

impl LeftOut {
    fn new(path: &Path, reason: impl ToString, is_fault: bool) -> Self {
        Self { file: path.display().to_string(), reason: reason.to_string(), is_fault }
    }
}

impl Card {
    /// Looks into every file, on every core, and calls `surveyed` after each. It stops if that fails.
    pub fn read(
        files: &[PathBuf],
        (model, rig): (&Model, Rig),
        open: &Open,
        surveyed: impl Fn() -> Result<()> + Sync,
    ) -> Result<Self> {
        let survey::Survey { mut segments, logs, mut left_out } = survey::survey(files, open, surveyed)?;
        segment::choose_clocks(&mut segments);
        let logs = signals::with_owners(logs, &segments);
        let segments = channels::of_driver(segments, (model, rig), open, &mut left_out)?;
        let chains = chains::link(segments, open, &mut left_out);
        let mut trips: Vec<_> =
            chains.into_iter().map(|segments| Trip { segments, logs: Vec::new() }).collect();
        signals::share_out(&logs, &mut trips, &mut left_out);
        left_out.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(Self { trips, left_out })
    }
}

impl Trip {
    /// In order. There is at least one.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Its recordings, and the logs beside them.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.segments.iter().map(|segment| &segment.path).chain(self.logs.iter().map(|log| &log.path))
    }
}
