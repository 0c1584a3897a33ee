//! Finding the files, and telling what each is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::segment::file_name;
use super::{LeftOut, Open, Segment};
use crate::error::{check_limit, in_file};
use crate::video::split_track;
use crate::{Error, Result, SignalLog};

/// Two channels of one-minute files for two months.
const MAX_FILES: usize = 200_000;
const MAX_TRACKS: usize = 16;
/// A file with one of these endings that is no video is a fault, and not just something else.
const VIDEO_ENDINGS: [&str; 14] =
    ["mp4", "mov", "m4v", "ts", "mts", "m2ts", "mkv", "webm", "avi", "h264", "264", "h265", "hevc", "y4m"];
const LOG_ENDINGS: [&str; 8] = ["csv", "tsv", "gpx", "nmea", "nma", "gps", "log", "txt"];

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// The files that are named or are in these folders, each once, without hidden ones and the folders that `skips`.
/// A folder that cannot be read is listed as if it were a file, so that it is reported with the others.
pub fn files_in(paths: &[PathBuf], skips: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut files, mut known) = (Vec::new(), HashSet::new());
    for path in paths {
        let (root, track) = split_track(path);
        in_file(path, || Ok(root.metadata()?))?;
        let entries =
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
                let is_skipped = entry.file_type().is_dir() && skips(entry.path());
                entry.depth() == 0 || !(is_skipped || file_name(entry.path()).starts_with('.'))
            });
        for entry in entries {
            let file = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) if entry.depth() == 0 => path.clone(),
                Ok(entry) => entry.into_path(),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => error.path().unwrap_or(path).to_owned(),
            };
            if known.insert((file.canonicalize().unwrap_or_else(|_| file.clone()), track)) {
                files.push(file);
                check_limit("the number of files", files.len(), MAX_FILES)?;
            }
        }
    }
    Ok(files)
}

#[derive(Default)]
pub(super) struct Survey {
    pub segments: Vec<Segment>,
    pub logs: Vec<(PathBuf, SignalLog)>,
    pub left_out: Vec<LeftOut>,
}

pub(super) fn survey(
    files: &[PathBuf],
    open: &Open,
    surveyed: impl Fn() -> Result<()> + Sync,
) -> Result<Survey> {
    let each = files.par_iter().with_max_len(1).map(|file| {
        let mut survey = Survey::default();
        survey.add_file(file, open);
        surveyed().map(|()| survey)
    });
    each.try_reduce(Survey::default, |mut all, more| {
        all.segments.extend(more.segments);
        all.logs.extend(more.logs);
        all.left_out.extend(more.left_out);
        Ok(all)
    })
}

impl Survey {
    fn add_file(&mut self, path: &Path, open: &Open) {
        match split_track(path).0.metadata() {
            Err(error) => self.left_out.push(LeftOut::new(path, error, true)),
            Ok(metadata) if metadata.is_dir() => {
                self.left_out.push(LeftOut::new(path, "the folder cannot be read", true))
            }
            // Opening a pipe or a device could wait for ever.
            Ok(metadata) if !metadata.is_file() => {
                self.left_out.push(LeftOut::new(path, "it is not a file", false))
            }
            Ok(_) if ends_in(path, &LOG_ENDINGS) => match SignalLog::open(path) {
                Ok(log) => self.logs.push((path.to_owned(), log)),
                Err(error) => {
                    let reason = format!("it is no log of speeds: {}", error.innermost());
                    self.left_out.push(LeftOut::new(path, reason, false));
                }
            },
            Ok(_) => self.add_tracks(path, open),
        }
    }

    /// A file with several tracks is refused as invalid until one is chosen, and so is a track past its last.
    fn add_tracks(&mut self, path: &Path, open: &Open) {
        let is_refused = |outcome: &Result<_>| {
            outcome.as_ref().is_err_and(|error| matches!(error.innermost(), Error::Invalid(_)))
        };
        let whole = open(path);
        let tracks = (1..=MAX_TRACKS).filter(|_| is_refused(&whole)).map(|number| {
            let mut track = path.as_os_str().to_owned();
            track.push(format!("#{number}"));
            let track = PathBuf::from(track);
            (open(&track), track)
        });
        let mut tracks: Vec<_> = tracks.take_while(|(outcome, _)| !is_refused(outcome)).collect();
        tracks.extend(tracks.is_empty().then(|| (whole, path.to_owned())));
        for (recording, track) in tracks {
            if recording.as_ref().is_ok_and(|recording| recording.still().is_some()) {
                self.left_out.push(LeftOut::new(&track, "it is a picture", false));
                continue;
            }
            match recording.and_then(|recording| Segment::of(&track, recording)) {
                Ok(segment) => self.segments.push(segment),
                Err(error) => {
                    let is_fault = ends_in(&split_track(path).0, &VIDEO_ENDINGS)
                        || !matches!(error.innermost(), Error::WrongKind { .. });
                    self.left_out.push(LeftOut::new(&track, error.innermost(), is_fault));
                }
            }
        }
    }
}
