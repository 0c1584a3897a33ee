//! The output folder and the folder of each trip: what in them is ours, and what is finished.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use drivernet::trip::card::{LeftOut, Trip};
use drivernet::video::split_track;
use drivernet::write_atomically;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::summary::Summary;
use crate::options::Options;
use crate::progress;

pub const INDEX: &str = "index.html";
const LEFT_OUT: &str = "left-out.jsonl";
/// It is locked while a run writes, and shows that the two files above are ours to replace.
const LOCK: &str = ".drivernet-trips";

pub const EVENTS: &str = "events.jsonl";
pub const DECISIONS: &str = "decisions.parquet";
pub const REPORT: &str = "report.html";
pub const EVIDENCE: &str = "events";
/// It is made empty at first, which shows that the folder is ours, and is filled in last.
const RECORD: &str = "trip.json";

/// A finished trip.
#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub summary: Summary,
    /// The gravest few events, for the index.
    pub highlights: Vec<Highlight>,
    /// Of all that it was made from. It has none if it should be tried again.
    pub fingerprint: Option<String>,
    /// The size of each file in its folder.
    pub sizes: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Highlight {
    pub kind: String,
    pub raised_s: f64,
    pub picture: String,
}

/// Changes if the settings do, or any of the trip's files.
pub fn fingerprint(trip: &Trip, settings: &str) -> String {
    let mut hash = Sha256::new_with_prefix(settings);
    for file in trip.files() {
        let version = split_track(file).0.metadata().map(|own| (own.len(), own.modified().ok())).ok();
        hash.update(format!("{file:?} {version:?}"));
    }
    format!("{:x}", hash.finalize())
}

/// Text as part of a file's name on any system.
pub fn slug(text: &str) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    text.chars().take(50).map(safe).collect::<String>().trim_start_matches('-').to_owned()
}

pub fn write_lines<T: Serialize>(path: &Path, lines: &[T]) -> Result<()> {
    let write = |file: &mut dyn io::Write, line| writeln!(file, "{}", serde_json::to_string(line)?);
    Ok(write_atomically(path, |file| Ok(lines.iter().try_for_each(|line| write(file, line))?))?)
}

pub struct OutputFolder {
    pub path: PathBuf,
    _lock: File,
}

impl OutputFolder {
    /// Makes it if need be, and waits for any other run that is writing to it.
    pub fn claim(path: &Path, options: &Options) -> Result<Self> {
        ensure!(!path.is_file(), "{}: it is a file, and -o must name a folder", path.display());
        for file in [INDEX, LEFT_OUT].map(|name| path.join(name)) {
            options.files.will_write("-o", &file)?;
            ensure!(
                path.join(LOCK).exists() || file.symlink_metadata().is_err(),
                "{}: `drivernet trip` did not write it, so will not replace it; give -o another folder",
                file.display()
            );
        }
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join(LOCK)));
        let lock = lock.with_context(|| path.display().to_string())?;
        // A file system that has no locks gives another error, and is used without one.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            progress::notice(&format!("waiting for another run to finish with {}", path.display()));
            lock.lock().with_context(|| path.display().to_string())?;
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// Whether a file is one that an earlier run wrote into the folder at `path`.
    pub fn has_written(path: &Path, file: &Path) -> bool {
        [INDEX, LEFT_OUT].iter().any(|name| {
            file.ends_with(name) && path.join(name).canonicalize().ok() == file.canonicalize().ok()
        })
    }

    /// It is named by the trip's start and its first frame, so that the same footage has the same name anywhere.
    pub fn of_trip(&self, trip: &Trip, taken: &mut HashSet<String>) -> TripFolder {
        let first = &trip.segments()[0];
        let stem = || slug(&first.path.file_stem().unwrap_or_default().to_string_lossy());
        let label = first.start.map_or_else(stem, |start| start.strftime("%F_%H%M%S").to_string());
        let base = format!("{label}-{:.6}", first.digest());
        let numbered = (1..).map(|count| if count == 1 { base.clone() } else { format!("{base}-{count}") });
        let name = numbered.into_iter().find(|name| taken.insert(name.to_lowercase())).unwrap_or_default();
        TripFolder { path: self.path.join(&name), name }
    }

    pub fn write_left_out(&self, left_out: &[LeftOut]) -> Result<()> {
        write_lines(&self.path.join(LEFT_OUT), left_out)
    }

    pub fn write_index(&self, trips: &[Record], left_out: &[LeftOut]) -> Result<()> {
        let page = super::index::page(trips, left_out, &self.path);
        Ok(write_atomically(&self.path.join(INDEX), |file| Ok(file.write_all(page.as_bytes())?))?)
    }

    /// Those directly in it, finished or not.
    pub fn count_trips(&self) -> usize {
        self.path
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| TripFolder::is_one(&entry.path()))
            .count()
    }

    /// Every trip under it, and every file that a run left out. An unfinished trip is listed as one of those.
    pub fn gather(&self) -> Result<(Vec<Record>, Vec<LeftOut>)> {
        let (mut trips, mut left_out) = (Vec::new(), Vec::new());
        let mut entries = WalkDir::new(&self.path).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let path = entry?.into_path();
            if TripFolder::is_one(&path) {
                entries.skip_current_dir();
                let (file, reason) = (path.display().to_string(), "this trip's results are not whole".into());
                match (TripFolder { path, name: String::new() }).finished() {
                    Some(record) => trips.push(record),
                    None => left_out.push(LeftOut { file, reason, is_fault: true }),
                }
            } else if path.ends_with(LEFT_OUT) {
                let read = || -> Result<Vec<_>> {
                    let lines = serde_json::Deserializer::from_reader(io::BufReader::new(File::open(&path)?));
                    Ok(lines.into_iter().collect::<Result<_, _>>()?)
                };
                left_out.extend(read().with_context(|| path.display().to_string())?);
            }
        }
        Ok((trips, left_out))
    }
}

pub struct TripFolder {
    pub path: PathBuf,
    pub name: String,
}

impl TripFolder {
    pub fn is_one(path: &Path) -> bool {
        let is_record = |own: fs::Metadata| {
            own.len() == 0 || path.with_file_name(LOCK).exists() || path.join(EVENTS).exists()
        };
        path.join(RECORD).metadata().is_ok_and(is_record)
    }

    /// `None` unless every file is as it was left.
    pub fn finished(&self) -> Option<Record> {
        let mut record: Record = serde_json::from_slice(&fs::read(self.path.join(RECORD)).ok()?).ok()?;
        record.summary.folder = self.path.display().to_string();
        let is_whole = |(name, size): (&String, &u64)| {
            self.path.join(name).metadata().is_ok_and(|own| own.len() == *size)
        };
        record.sizes.iter().all(is_whole).then_some(record)
    }

    /// Marks it as unfinished, and removes what an earlier run wrote. Any other file stays.
    pub fn clear(&self) -> Result<()> {
        let is_new = self.path.read_dir().map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_new || Self::is_one(&self.path),
            "{}: it holds files that are not a trip's",
            self.path.display()
        );
        let clear = || {
            fs::create_dir_all(&self.path)?;
            File::create(self.path.join(RECORD))?;
            self.own_files().try_for_each(|name| fs::remove_file(self.path.join(name)))
        };
        clear().with_context(|| self.path.display().to_string())
    }

    /// With the drafts that a killed run leaves.
    fn own_files(&self) -> impl Iterator<Item = String> {
        let names = |folder: PathBuf| {
            folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
        };
        let is_draft = |name: &str| name.starts_with(".draft-");
        let results = names(self.path.clone())
            .filter(move |name| is_draft(name) || [EVENTS, DECISIONS, REPORT].contains(&name.as_str()));
        let evidence = names(self.path.join(EVIDENCE))
            .filter(move |name| is_draft(name) || super::evidence::is_file_name(name));
        results.chain(evidence.map(|name| format!("{EVIDENCE}/{name}")))
    }

    pub fn finish(&self, mut record: Record) -> Result<Record> {
        let size = |name: String| Some((name.clone(), self.path.join(name).metadata().ok()?.len()));
        record.sizes = self.own_files().filter_map(size).collect();
        write_lines(&self.path.join(RECORD), &[&record])?;
        Ok(record)
    }
}
