//! A file that a manifest names: a recording, or observations that were made elsewhere.

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::Extraction;
use crate::error::in_file;
use crate::perception::Observation;
use crate::video::{Recording, split_track};
use crate::{Error, Result, file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Still,
    /// With the time of its last frame.
    Video(Duration),
    /// With the time of its last line.
    Observations(Duration),
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    pub kind: Kind,
}

impl Source {
    /// Checks that the file can be read, without decoding video.
    pub(super) fn open(path: &Path, settings: &Extraction) -> Result<Self> {
        let kind = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
            Kind::Observations(read_observations(path)?.last().map_or(Duration::ZERO, |&(time, _)| time))
        } else {
            let recording = settings.recording(path)?;
            match (recording.still(), recording.last_time()) {
                (Some(_), _) => Kind::Still,
                (None, Some(last)) => Kind::Video(last),
                (None, None) => Kind::Video(last_time(recording)?),
            }
        };
        Ok(Self { path: path.to_owned(), kind })
    }
}

/// Reads through a recording that has no index, and wants none of its frames.
fn last_time(recording: Recording) -> Result<Duration> {
    let last = Rc::new(Cell::new(Duration::ZERO));
    let seen = last.clone();
    let mut faults = recording.shots(move |time| {
        seen.set(time);
        false
    });
    faults.next().transpose().map(|_| last.get())
}

/// A hash of a file's contents and the track that is chosen, or of the names and contents of a
/// folder's files.
pub fn content_hash(path: &Path) -> Result<String> {
    in_file(path, || {
        let (path, track) = split_track(path);
        let mut hash = Sha256::new_with_prefix(track.map(|number| format!("#{number}")).unwrap_or_default());
        for entry in walkdir::WalkDir::new(path).max_depth(1).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(std::io::Error::from)?;
            if entry.depth() > 0 {
                hash.update(entry.file_name().as_encoded_bytes());
            }
            if entry.file_type().is_file() {
                std::io::copy(&mut File::open(entry.path())?, &mut hash)?;
            }
        }
        Ok(format!("{:x}", hash.finalize()))
    })
}

#[derive(Deserialize)]
struct Line {
    time_s: f64,
    observation: Observation,
}

/// Lines of `{"time_s": ..., "observation": {...}}`, in order of time.
pub(super) fn read_observations(path: &Path) -> Result<Vec<(Duration, Observation)>> {
    in_file(path, || {
        let text = file::read_text(path, "observations as JSON lines", 1 << 30)?;
        let mut observations: Vec<(Duration, Observation)> = Vec::new();
        for line in serde_json::Deserializer::from_str(&text).into_iter::<Line>() {
            let Line { time_s, observation } = line.map_err(|error| Error::Invalid(error.to_string()))?;
            let in_order = |time: &Duration| observations.last().is_none_or(|(last, _)| last <= time);
            let time = Duration::try_from_secs_f64(time_s).ok().filter(in_order);
            observations.push((
                time.ok_or_else(|| Error::Invalid(format!("time_s {time_s} is negative or out of order")))?,
                observation,
            ));
        }
        Ok(observations)
    })
}
