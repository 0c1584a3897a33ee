//! A manifest's windows, extracted once and kept on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::cache::Cache;
use super::extract::Extractor;
use super::source::{Kind, Source, content_hash};
use super::{Entry, Manifest, Progress, Report, Spool, in_turns};
use crate::camera::Tick;
use crate::error::{BadRow, in_file};
use crate::opaque::opaque_debug;
use crate::readiness::WINDOW;
use crate::video::Recording;
use crate::window::{Track, Window};
use crate::{Error, Model, PerView, Result, Rig, View, video};

/// Hexadecimal digits of a recording's hash that a bundle keeps.
const CLIP_DIGITS: usize = 12;

/// Settings for [`Dataset::extract`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Extraction {
    /// Where observations and encoder features are kept between runs. It may be deleted at any time.
    pub cache: PathBuf,
    /// The frames a second of any recording that does not state them, such as a folder of pictures.
    pub folder_rate: f64,
    /// Opens a recording at that rate. A program may know more ways to than the library does.
    #[doc(hidden)]
    pub open: fn(&Path, f64) -> Result<Recording>,
}

impl Extraction {
    /// With this cache folder.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self {
            cache: cache.into(),
            folder_rate: video::FOLDER_RATE,
            open: |path, rate| Recording::open_at_rate(path, rate),
        }
    }

    pub(super) fn recording(&self, path: &Path) -> Result<Recording> {
        (self.open)(path, self.folder_rate)
    }
}

/// One labelled window, without its contents.
pub(super) struct Sample {
    pub line: u64,
    /// An index into [`Dataset::drivers`].
    pub driver: usize,
    pub ready: bool,
    /// Indices into [`Dataset::clips`].
    pub clips: PerView<usize>,
    pub end: Tick,
    pub rig: Rig,
    /// Where each camera's track is in the spool, and its length.
    tracks: PerView<(u64, usize)>,
}

/// Labelled windows. Their contents stay on disk, so memory holds only a short record of each.
pub struct Dataset {
    pub(super) samples: Vec<Sample>,
    pub(super) drivers: Vec<String>,
    /// The start of each recording's hash.
    pub(super) clips: Vec<String>,
    /// The manifest's file name.
    pub(super) name: String,
    pub(super) cache: PathBuf,
    /// Changes whenever any window or label does.
    pub(super) digest: String,
    spool: Spool,
}

opaque_debug!(Dataset, name);

impl Dataset {
    /// Checks every row and file of a manifest, and then runs the model's detectors and encoder on
    /// whatever the cache does not have yet.
    pub fn extract(
        manifest: &Manifest,
        model: &Model,
        settings: &Extraction,
        report: Report,
    ) -> Result<Self> {
        let (sources, mut samples, drivers) = in_file(&manifest.path, || check(manifest, settings))?;
        if sources.iter().any(|source| !matches!(source.kind, Kind::Observations(_))) {
            model.check_detectors()?;
        }
        let contents: Vec<_> =
            sources.par_iter().map(|source| content_hash(&source.path)).collect::<Result<_>>()?;
        in_file(&manifest.path, || refuse_shared_recordings(&samples, &contents, &sources))?;
        let cache = Cache::open(&settings.cache, model, settings.folder_rate)?;

        let mut digest = Sha256::new();
        // One job for each way that a recording is used, with its samples by their last tick.
        let mut jobs: BTreeMap<PathBuf, (Extractor, BTreeMap<Tick, Vec<usize>>)> = BTreeMap::new();
        for (index, sample) in samples.iter().enumerate() {
            for (view, &clip) in sample.clips.iter() {
                let extractor = Extractor {
                    model,
                    cache: &cache,
                    settings,
                    source: &sources[clip],
                    content: &contents[clip],
                    rig: sample.rig,
                    view,
                };
                let key = cache.path(&contents[clip], &sample.rig, view, Tick(0));
                digest.update(format!(
                    "{:?} {:?} {} {} {:?}",
                    key.file_name(),
                    sample.end,
                    sample.driver,
                    sample.ready,
                    sample.rig
                ));
                jobs.entry(key)
                    .or_insert((extractor, BTreeMap::new()))
                    .1
                    .entry(sample.end)
                    .or_default()
                    .push(index);
            }
        }

        let total = jobs.values().map(|(_, ends)| ends.len()).sum();
        let (spool, written) = (Spool::new(&cache.folder)?, Mutex::new((&mut samples, 0)));
        in_turns(jobs.into_values(), |(extractor, ends)| {
            extractor.extract(&ends.keys().copied().collect(), &mut |end, track| {
                let bytes = postcard::to_stdvec(&track).map_err(std::io::Error::other)?;
                let start = spool.append(&bytes)?;
                let (samples, done) = &mut *written.lock().unwrap_or_else(PoisonError::into_inner);
                ends[&end]
                    .iter()
                    .for_each(|&index| samples[index].tracks[extractor.view] = Some((start, bytes.len())));
                *done += 1;
                report(Progress::Extracted { done: *done, total });
                Ok(())
            })
        })?;

        Ok(Self {
            spool,
            samples,
            drivers,
            clips: contents.iter().map(|content| content[..CLIP_DIGITS].to_owned()).collect(),
            name: manifest.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            cache: cache.folder,
            digest: format!("{:x}", digest.finalize()),
        })
    }

    /// The number of windows.
    pub fn len(&self) -> usize {
        self.samples.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Reads the window of the manifest's `index`th entry.
    pub fn window(&self, index: usize) -> Result<Window> {
        let sample = self
            .samples
            .get(index)
            .ok_or_else(|| Error::Invalid(format!("there is no window {index} among {}", self.len())))?;
        let read = |(view, &(start, len)): (View, &(u64, usize))| -> Result<(View, Track)> {
            Ok((view, postcard::from_bytes(&self.spool.read(start, len)?).map_err(Error::damaged)?))
        };
        let tracks = sample.tracks.iter().map(read).collect::<Result<_>>()?;
        Ok(Window { end: sample.end, rig: sample.rig, tracks }.with_best_looks())
    }

    /// The hashes of a sample's recordings.
    pub(super) fn clips_of(&self, index: usize) -> impl Iterator<Item = &String> {
        self.samples[index].clips.iter().map(|(_, &clip)| &self.clips[clip])
    }
}

/// Opens every file, and finds where each window ends. Any fault fails with all the others.
fn check(manifest: &Manifest, settings: &Extraction) -> Result<(Vec<Source>, Vec<Sample>, Vec<String>)> {
    let paths: BTreeSet<&Path> = manifest
        .entries
        .iter()
        .flat_map(|entry| entry.cameras.iter().map(|(_, path)| path.as_path()))
        .collect();
    let paths = Vec::from_iter(paths);
    let sources: Vec<_> = paths.par_iter().map(|path| Source::open(path, settings)).collect();

    let (mut samples, mut faults) = (Vec::new(), manifest.faults.clone());
    let mut misplaced = BTreeMap::new();
    let (mut drivers, mut driver_indices) = (Vec::new(), BTreeMap::new());
    for entry in &manifest.entries {
        let clips: PerView<_> = entry
            .cameras
            .iter()
            .map(|(view, path)| (view, paths.partition_point(|&other| other < path.as_path())))
            .collect();
        let causes = clips.iter().filter_map(|(_, &clip)| sources[clip].as_ref().err().map(Error::to_string));
        faults.extend(causes.map(|cause| BadRow { line: entry.line, cause }));

        let kinds: PerView<_> = clips
            .iter()
            .filter_map(|(view, &clip)| Some((view, sources[clip].as_ref().ok()?.kind)))
            .collect();
        let mut rig = entry.rig.with_views(clips.views());
        rig.cameras.iter_mut().for_each(|(view, camera)| camera.still = kinds[view] == Some(Kind::Still));
        let driver = *driver_indices.entry(entry.driver_key()).or_insert_with(|| {
            drivers.push(entry.driver.clone());
            drivers.len() - 1
        });
        match last_tick(entry, &rig, &kinds) {
            Ok(end) => samples.push(Sample {
                line: entry.line,
                driver,
                ready: entry.ready,
                clips,
                end,
                rig,
                tracks: PerView::default(),
            }),
            // Of an interval's moments, the last is the one that its row names.
            Err(cause) => drop(misplaced.insert(entry.line, cause)),
        }
    }
    faults.extend(misplaced.into_iter().map(|(line, cause)| BadRow { line, cause }));
    faults.sort_by_key(|fault| fault.line);
    let mut told = BTreeSet::new();
    faults.retain(|fault| told.insert((fault.line, fault.cause.clone())));
    if faults.is_empty() {
        Ok((sources.into_iter().collect::<Result<_>>()?, samples, drivers))
    } else {
        Err(Error::Rows(faults))
    }
}

fn last_tick(entry: &Entry, rig: &Rig, kinds: &PerView<Kind>) -> std::result::Result<Tick, String> {
    let first_whole = Tick(WINDOW as u64 - 1);
    let last_of = |(view, kind): (View, &Kind)| match *kind {
        Kind::Still => None,
        Kind::Video(last) | Kind::Observations(last) => {
            Some(rig.cameras[view]?.tick(last).unwrap_or_default())
        }
    };
    let Some(last) = kinds.iter().filter_map(last_of).min() else { return Ok(first_whole) };
    let end = entry.time.map_or(last, Tick::of);
    // A clip's stated length is a frame past its last one.
    if end > last.next() {
        return Err(format!(
            "the label is at {:.2} s, but a recording ends at {:.1} s",
            entry.time.unwrap_or_default().as_secs_f64(),
            last.time().as_secs_f64()
        ));
    }
    if end.min(last) < first_whole {
        return Err(format!(
            "the label is at {:.1} s, and a window needs 1.5 s of recording before it",
            end.time().as_secs_f64()
        ));
    }
    Ok(end.min(last))
}

/// The same recording under two drivers would leak across a split.
fn refuse_shared_recordings(samples: &[Sample], contents: &[String], sources: &[Source]) -> Result<()> {
    let (mut owners, mut faults) = (BTreeMap::new(), Vec::new());
    let mut reported = BTreeSet::new();
    for sample in samples {
        for (_, &clip) in sample.clips.iter() {
            let &mut (driver, line) = owners.entry(&contents[clip]).or_insert((sample.driver, sample.line));
            let cause = || {
                format!(
                    "{} is the same recording that line {line} gives to another driver",
                    sources[clip].path.display()
                )
            };
            faults.extend(
                (driver != sample.driver && reported.insert((clip, sample.driver)))
                    .then(|| BadRow { line: sample.line, cause: cause() }),
            );
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::Rows(faults)) }
}
