//! One video track of one file, and when it began.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use sha2::{Digest, Sha256};

use super::seam::Thumbnail;
use super::{Open, names};
use crate::video::{DecodedFrame, Recording, split_track};
use crate::{Error, Result};

/// A segment follows on from another if it starts within this of the other's end, either way.
pub(super) const MAX_STEP_S: f64 = 10.0;
/// Clocks are read to the second, so two readings of one moment can be this far apart.
pub(super) const CLOCK_ERROR_S: f64 = 2.0;

/// The files that one channel of a camera wrote into one folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Series {
    pub folder: PathBuf,
    pub track: Option<usize>,
    pub size: (usize, usize),
    pattern: String,
}

/// One video track of one file.
#[derive(Clone, Debug)]
pub struct Segment {
    /// With `#N` after it, if the file has several.
    pub path: PathBuf,
    /// On the camera's clock, if the file or its name says.
    pub start: Option<DateTime>,
    /// To the end of its last frame.
    pub length: Duration,
    /// The frames a second that it is played at, if it does not state them.
    pub assumed_rate: Option<f64>,
    pub(super) series: Series,
    pub(super) first: Thumbnail,
    pub(super) named: Option<DateTime>,
    recorded: Option<DateTime>,
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The date may be the name of the folder.
pub(super) fn time_in_name(path: &Path) -> Option<DateTime> {
    let (folder, name) = (file_name(folder_of(path)), file_name(path));
    let with_folder =
        || names::time_in(&format!("{folder}/{name}")).filter(|_| names::time_in(&folder).is_none());
    names::time_in(&name).or_else(with_folder)
}

/// The first whole frame, and the recording's length. Only that frame is decoded.
fn measure(recording: Recording) -> Result<(DecodedFrame, Duration)> {
    let stated = recording.last_time().zip(recording.frame_rate());
    let reached = Rc::new(Cell::new((Duration::ZERO, 0u32)));
    let is_found = Rc::new(Cell::new(false));
    let (counter, has_one) = (reached.clone(), is_found.clone());
    let mut frames = recording.shots(move |time| {
        counter.set((time, counter.get().1.saturating_add(1)));
        !has_one.get()
    });
    let mut fault = None;
    let first = frames.find_map(|frame| frame.map_err(|error| _ = fault.get_or_insert(error)).ok());
    let first = first.ok_or_else(|| fault.unwrap_or_else(|| Error::damaged("its video has no frames")))?;
    is_found.set(true);
    let length =
        stated.and_then(|(last, rate)| last.checked_add(Duration::try_from_secs_f64(rate.recip()).ok()?));
    let length = length.unwrap_or_else(|| {
        frames.for_each(drop);
        let (last, count) = reached.get();
        last + last / count.saturating_sub(1).max(1)
    });
    Ok((first, length))
}

impl Segment {
    pub(super) fn of(path: &Path, recording: Recording) -> Result<Self> {
        let (file, track) = split_track(path);
        let recorded = recording.recorded_at().and_then(|time| Timestamp::try_from(time).ok());
        let (assumed_rate, (first, length)) = (recording.assumed_rate(), measure(recording)?);
        let frame = first.frame()?;
        let (folder, pattern) = (folder_of(&file).to_owned(), names::pattern(&file_name(&file)));
        Ok(Self {
            path: path.to_owned(),
            start: None,
            length,
            assumed_rate,
            series: Series { folder, track, size: frame.size(), pattern },
            first: Thumbnail::of(&frame),
            named: time_in_name(&file),
            recorded: recorded.map(|time| Offset::UTC.to_datetime(time)),
        })
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        &self.series.folder
    }

    /// A hash that tells it from other footage, wherever it is copied to.
    pub fn digest(&self) -> String {
        format!(
            "{:x}",
            Sha256::new_with_prefix(file_name(&self.path)).chain_update(self.first.levels()).finalize()
        )
    }

    /// From its end to the start of another, by their clocks. An overlap is negative.
    pub(super) fn gap_s(&self, next: &Self) -> Option<f64> {
        Some(next.start?.duration_since(self.start?).as_secs_f64() - self.length.as_secs_f64())
    }

    /// Whether the next carries on from it, after a gap of no more than this.
    pub(super) fn leads_to(&self, next: &Self, max_gap_s: f64) -> bool {
        let overlap_s = MAX_STEP_S.min(self.length.min(next.length).as_secs_f64());
        self.gap_s(next).is_some_and(|gap_s| -overlap_s < gap_s && gap_s <= max_gap_s)
    }

    /// Its frames within a stretch of it. Damage is passed over, and is told when the trip is played.
    pub(super) fn frames_in(
        &self,
        from: Duration,
        until: Duration,
        open: &Open,
    ) -> impl Iterator<Item = DecodedFrame> + use<> {
        let frames =
            move |recording: Recording| recording.skipping_towards(from).shots(move |time| time >= from);
        open(&self.path).into_iter().flat_map(frames).flatten().take_while(move |frame| frame.time < until)
    }
}

/// The members of each series, by their indices.
pub(super) fn by_series(segments: &[Segment]) -> Vec<Vec<usize>> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    segments.iter().enumerate().for_each(|(index, own)| series.entry(&own.series).or_default().push(index));
    series.into_values().collect()
}

/// Gives each segment its start: the recorded time, or else the one in its name.
///
/// A recorded time may be that of a file's end or of a later copy, so a series takes its names' times
/// if more of its files follow on by those.
pub(super) fn choose_clocks(segments: &mut [Segment]) {
    type Clock = fn(&Segment) -> Option<DateTime>;
    let (by_name, by_record): (Clock, Clock) = (|own| own.named.or(own.recorded), recorded_in_own_zone);
    for mut members in by_series(segments) {
        let mut apply = |clock: Clock| {
            members.sort_by_cached_key(|&index| {
                (clock(&segments[index]), names::words(&file_name(&segments[index].path)))
            });
            // Of files that share a time, as the pieces of one recording do, it is the first one's.
            let mut before = None;
            for &index in &members {
                let start = clock(&segments[index]);
                segments[index].start = start.filter(|_| std::mem::replace(&mut before, start) != start);
            }
            members
                .windows(2)
                .filter(|pair| segments[pair[0]].leads_to(&segments[pair[1]], CLOCK_ERROR_S))
                .count()
        };
        if apply(by_name) > apply(by_record) {
            apply(by_name);
        }
    }
}

/// Some cameras record UTC, and name the file by the local time that they print on the picture. Phones
/// also record when the file was closed.
fn recorded_in_own_zone(segment: &Segment) -> Option<DateTime> {
    let Some((recorded, named)) = segment.recorded.zip(segment.named) else {
        return segment.recorded.or(segment.named);
    };
    let ahead_s = named.duration_since(recorded).as_secs_f64();
    let is_zone = |ahead_s: f64| (ahead_s - nearest_zone_s(ahead_s)).abs() <= CLOCK_ERROR_S;
    let is_same_moment = is_zone(ahead_s) && nearest_zone_s(ahead_s) != 0.0;
    let is_its_end = !is_zone(ahead_s) && is_zone(ahead_s + segment.length.as_secs_f64());
    Some(if is_same_moment || is_its_end { named } else { recorded })
}

/// The offset from UTC that is nearest to this, of those that a time zone could have.
pub(super) fn nearest_zone_s(ahead_s: f64) -> f64 {
    const QUARTER_HOUR_S: f64 = 900.0;
    (ahead_s / QUARTER_HOUR_S).round().clamp(-48.0, 56.0) * QUARTER_HOUR_S
}
