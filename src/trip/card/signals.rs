//! Which log is about which trip, and putting it on the trip's clock.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::segment::{file_name, folder_of, nearest_zone_s, time_in_name};
use super::timeline::Part;
use super::{LeftOut, Segment, Timeline, Trip};
use crate::SignalLog;
use crate::video::split_track;

/// A log whose two ends are this near to a trip's was made of that trip.
const SAME_ENDS_S: f64 = 60.0;
/// One that is named after a video, and this nearly as long, began with it whatever their clocks say.
const SAME_LENGTH_S: f64 = 3.0;

/// What a log shares with the video that it was written beside, or with another channel's of the same moment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Stem(PathBuf, String),
    Time(PathBuf, DateTime),
}

fn keys(path: &Path) -> impl Iterator<Item = Key> + use<> {
    let (file, _) = split_track(path);
    let folder = folder_of(&file).to_owned();
    // A log may be `drive.gpx` or `drive.mp4.gpx`.
    let stems = [file.with_extension(""), file.clone()].map(|name| file_name(&name).to_lowercase());
    let time = time_in_name(&file).map(|time| Key::Time(folder.clone(), time));
    stems.map(|stem| Key::Stem(folder.clone(), stem)).into_iter().chain(time)
}

/// A log that lies among the videos.
#[derive(Debug)]
pub(super) struct Log {
    pub path: PathBuf,
    signals: SignalLog,
    /// Those that it shares with a video. With none, it may be about any trip in its folder.
    keys: Vec<Key>,
}

pub(super) fn with_owners(logs: Vec<(PathBuf, SignalLog)>, videos: &[Segment]) -> Vec<Arc<Log>> {
    let known: HashSet<_> = videos.iter().flat_map(|video| keys(&video.path)).collect();
    let log = |(path, signals): (PathBuf, SignalLog)| {
        Arc::new(Log { keys: keys(&path).filter(|key| known.contains(key)).collect(), path, signals })
    };
    logs.into_iter().map(log).collect()
}

/// Gives each trip the logs that are named after its files, and then those that are only in its folder.
pub(super) fn share_out(logs: &[Arc<Log>], trips: &mut [Trip], left_out: &mut Vec<LeftOut>) {
    let (mut by_key, mut by_folder) = (HashMap::<_, HashSet<_>>::new(), HashMap::<_, HashSet<_>>::new());
    for (index, segment) in
        trips.iter().enumerate().flat_map(|(index, trip)| trip.segments.iter().map(move |own| (index, own)))
    {
        keys(&segment.path).for_each(|key| _ = by_key.entry(key).or_default().insert(index));
        by_folder.entry(segment.folder().to_owned()).or_default().insert(index);
    }
    for log in logs {
        let is_dated = |index: usize| log.signals.has_dates() && trips[index].segments[0].start.is_some();
        let nearby = by_folder.get(folder_of(&log.path)).filter(|_| log.keys.is_empty());
        let nearby =
            nearby.into_iter().flat_map(|all| all.iter().filter(|&&index| all.len() == 1 || is_dated(index)));
        let owners: HashSet<_> =
            log.keys.iter().filter_map(|key| by_key.get(key)).flatten().chain(nearby).copied().collect();
        if owners.is_empty() {
            left_out.push(LeftOut::new(
                &log.path,
                "it is not clear which trip this log is of; name it after a video",
                false,
            ));
        }
        owners.into_iter().for_each(|index| trips[index].logs.push(log.clone()));
    }
}

/// When a log's 0 s is, and the offset from UTC that the camera's clock was taken to have, if one had to be assumed.
type Fit = (f64, Option<f64>);

/// Fits a log to a stretch of video that begins at `clock`. `None` if their times do not meet.
fn fit(log: &SignalLog, clock: Option<DateTime>, length_s: f64, zone: Option<Offset>) -> Option<Fit> {
    let Some((origin, clock)) = log.origin.zip(clock) else {
        return (log.first_s() < length_s).then_some((0.0, None));
    };
    let later_s = origin.time.duration_since(clock).as_secs_f64();
    let stated = if origin.is_utc { zone.map(|zone| f64::from(zone.seconds())) } else { Some(0.0) };
    let assumed = stated.is_none().then(|| {
        let zone_s = nearest_zone_s(-later_s);
        let ends_s = [later_s + zone_s, later_s + zone_s + log.length_s() - length_s];
        if ends_s.iter().all(|apart_s| apart_s.abs() <= SAME_ENDS_S) { zone_s } else { 0.0 }
    });
    let shift_s = later_s + stated.or(assumed)?;
    (shift_s < length_s && shift_s + log.length_s() >= 0.0).then_some((shift_s, assumed))
}

impl Timeline<'_> {
    /// The car's signals on the trip's clock, from the `given` log or else from those beside its files, and
    /// what a person should know of how they were matched. `zone` is that of the camera's clock.
    pub fn signals(
        &self,
        given: Option<(&Path, &SignalLog)>,
        zone: Option<Offset>,
    ) -> (SignalLog, Vec<String>) {
        let (mut signals, mut notes) = (SignalLog::default(), Vec::new());
        let beside = self.trip.logs.iter().filter(|_| given.is_none());
        let general =
            beside.clone().filter(|log| log.keys.is_empty()).map(|log| (log.path.as_path(), &log.signals));
        let general: Vec<_> = given.into_iter().chain(general).collect();
        let fitted = self.fit_to_whole(&general, zone, &mut notes);
        let named: HashMap<_, _> =
            beside.rev().flat_map(|log| log.keys.iter().map(move |key| (key, &log.signals))).collect();

        let (none, mut standing) = (SignalLog::default(), None);
        for part in &self.parts {
            let [from_s, until_s] = [part.ticks.start, part.ticks.end].map(|tick| tick.time().as_secs_f64());
            let reaches =
                |&(log, shift_s): &(&SignalLog, f64)| shift_s < until_s && shift_s + log.length_s() > from_s;
            let own = keys(&part.segment.path).find_map(|key| named.get(&key));
            standing = own.map(|&log| (log, part.shift_of(log, zone))).or(standing.filter(reaches));
            // The last row of a log of the whole trip stands to its end.
            let whole = fitted.iter().copied().find(reaches).or(fitted.last().copied());
            let (log, shift_s) = standing.or(whole).unwrap_or((&none, 0.0));
            signals.append(log, shift_s, part.ticks.start.0..part.ticks.end.0);
        }
        (signals, notes)
    }

    /// Those of the logs that meet the trip, each with when its 0 s is.
    fn fit_to_whole<'l>(
        &self,
        logs: &[(&Path, &'l SignalLog)],
        zone: Option<Offset>,
        notes: &mut Vec<String>,
    ) -> Vec<(&'l SignalLog, f64)> {
        let (clock, length_s) =
            (self.parts[0].clock, self.parts[self.parts.len() - 1].ticks.end.time().as_secs_f64());
        let (mut fitted, mut misses) = (Vec::new(), Vec::new());
        for &(path, log) in logs {
            let (name, advice) = (file_name(path), "--utc-offset gives the camera's time zone");
            match (fit(log, clock, length_s, zone), log.origin) {
                (Some((shift_s, assumed)), origin) => {
                    fitted.push((log, shift_s));
                    let hours = assumed.map(|zone_s| zone_s / 3600.0 + 0.0);
                    notes.extend(hours.map(|hours| {
                        format!("{name}: the camera's clock is taken to be UTC{hours:+}; {advice}")
                    }));
                    let is_guess = origin.is_some() && clock.is_none();
                    notes.extend(is_guess.then(|| {
                        format!("{name}: the video has no time, so it is taken to start with this log")
                    }));
                }
                (None, None) => misses.push(format!(
                    "{name}: its first time_s is {}, after this trip's end; write seconds from its start, or dates",
                    log.first_s()
                )),
                (None, Some(origin)) => misses.push({
                    let (time, kind) =
                        (origin.time.strftime("%F %T"), if origin.is_utc { " UTC" } else { "" });
                    format!(
                        "{name}: its {:.0} s from {time}{kind} are not during this trip; {advice}",
                        log.length_s()
                    )
                }),
            }
        }
        notes.extend(misses.into_iter().take(if fitted.is_empty() { 3 } else { 0 }));
        fitted
    }
}

impl Part<'_> {
    /// When the 0 s of a log that is named after this segment is.
    fn shift_of(&self, log: &SignalLog, zone: Option<Offset>) -> f64 {
        let length_s = self.segment.length.as_secs_f64();
        let zone = zone.or_else(|| {
            let ahead_s = self.clock?.duration_since(log.origin?.time).as_secs_f64();
            Offset::from_seconds(nearest_zone_s(ahead_s) as i32).ok()
        });
        let by_clock = fit(log, self.clock, length_s, zone)
            .filter(|_| (log.length_s() - length_s).abs() > SAME_LENGTH_S);
        self.offset.as_secs_f64() + by_clock.map_or(0.0, |(shift_s, _)| shift_s)
    }
}
