//! Of channels that were recorded together, keeping the one that shows the driver.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rayon::prelude::*;

use super::names::{Word, words};
use super::segment::{CLOCK_ERROR_S, by_series, file_name};
use super::{LeftOut, Open, Segment};
use crate::perception::{Observation, Perception, Presence};
use crate::video::split_track;
use crate::{Model, Result, Rig, View};

/// How many frames of a channel are looked at, spread over its files.
const LOOKS: usize = 8;
/// No camera has more channels.
const MAX_CHANNELS: usize = 16;
/// A face that spans this share of the picture is near enough to be the driver's.
const NEAR_FACE: f32 = 0.1;
/// With less merit than this, a channel does not show the driver.
const LEAST_MERIT: f32 = 0.12;
/// Files with no time count as recorded together only if they are as long as each other, to within this.
const SAME_LENGTH_S: f64 = 0.25;

/// How well a frame shows a driver, from 0 to 1. Somebody far off, or with no face, may be in the street.
fn merit(seen: &Observation) -> f32 {
    let nearness = seen.face.map(|face| (face.size() / (NEAR_FACE * seen.width.min(seen.height))).min(1.0));
    match (seen.driver, nearness) {
        (Presence::Absent, _) => 0.0,
        (Presence::Turned, _) => 0.5,
        (_, None) => 0.1,
        (_, Some(nearness)) => {
            nearness.powi(2) * seen.head.map_or(1.0, |head| head.yaw.to_radians().cos().max(0.3))
        }
    }
}

fn mean_merit(series: &[&Segment], perception: &Perception, open: &Open) -> f32 {
    let look = |index: usize| {
        let segment = series[index * series.len() / LOOKS];
        let time = segment.length.mul_f64(index as f64 / LOOKS as f64);
        let frame = segment.frames_in(time, Duration::MAX, open).next()?;
        Some(merit(&perception.observe(View::Front, &frame.frame().ok()?).ok()?))
    };
    (0..LOOKS).filter_map(look).sum::<f32>() / LOOKS as f32
}

/// For each pair of series, how many segments of the first were recorded together with one of the second.
fn count_twins(segments: &[Segment], series: &[Vec<usize>]) -> BTreeMap<(usize, usize), usize> {
    let place = |segment: &Segment| match segment.start {
        Some(start) => (None, start.duration_since(jiff::civil::DateTime::ZERO).as_secs_f64()),
        None => {
            let stem = file_name(&split_track(&segment.path).0.with_extension(""));
            let counter = words(&stem).into_iter().filter(|word| matches!(word, Word::Number(_))).max();
            (Some(counter), segment.length.as_secs_f64())
        }
    };
    let members =
        series.iter().enumerate().flat_map(|(own, members)| members.iter().map(move |&index| (own, index)));
    let mut sorted: Vec<_> = members.map(|(own, index)| (place(&segments[index]), own, index)).collect();
    sorted.sort_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    let mut twins = BTreeSet::new();
    for (at, ((kind, place_s), own, index)) in sorted.iter().enumerate() {
        let within_s = if kind.is_none() { CLOCK_ERROR_S } else { SAME_LENGTH_S };
        for ((other_kind, other_s), other, other_index) in sorted[at + 1..].iter().take(MAX_CHANNELS) {
            let difference = segments[*index].length.abs_diff(segments[*other_index].length);
            // In one folder, a file that was cut short is still its twin's.
            let is_as_long = difference.as_secs_f64() <= within_s
                || segments[*index].folder() == segments[*other_index].folder();
            if own != other && kind == other_kind && other_s - place_s <= within_s && is_as_long {
                twins.extend([(*own, *other, *index), (*other, *own, *other_index)]);
            }
        }
    }
    let mut counts = BTreeMap::new();
    twins.into_iter().for_each(|(own, other, _)| *counts.entry((own, other)).or_default() += 1);
    counts
}

/// Leaves out each series that was recorded beside one which shows the driver much better.
///
/// A series with no such rival is kept whatever it shows, since a covered camera is worth knowing of.
pub(super) fn of_driver(
    segments: Vec<Segment>,
    (model, rig): (&Model, Rig),
    open: &Open,
    left_out: &mut Vec<LeftOut>,
) -> Result<Vec<Segment>> {
    let series = by_series(&segments);
    let members = |own: usize| series[own].iter().map(|&index| &segments[index]).collect::<Vec<_>>();
    let is_most = |own: usize, count: usize| 2 * count >= series[own].len();
    let rivals: Vec<_> = count_twins(&segments, &series)
        .into_iter()
        .filter(|&((own, _), count)| is_most(own, count))
        .map(|(pair, _)| pair)
        .collect();
    let (perception, judged) =
        (Perception::new(model.clone(), rig)?, rivals.iter().flat_map(|&(own, other)| [own, other]));
    let merits: BTreeMap<_, _> = BTreeSet::from_iter(judged)
        .into_par_iter()
        .map(|own| (own, mean_merit(&members(own), &perception, open)))
        .collect();

    let mut reasons = BTreeMap::new();
    for (own, other) in rivals {
        let (files, rival, merit) = (members(own), &segments[series[other][0]], merits[&own]);
        let is_near = files[0].folder() == rival.folder();
        // Another folder may be another vehicle, whose camera has been covered.
        let may_be_channel = is_near || !files.iter().all(|file| file.first.is_blank());
        let is_sure = merit < LEAST_MERIT || (is_near && rival.start.is_some());
        if may_be_channel && is_sure && merits[&other] >= LEAST_MERIT.max(2.0 * merit) {
            let how =
                if merit < LEAST_MERIT { "does not show the driver" } else { "shows the driver less well" };
            let reason = format!("its channel {how}; that of {} is used", file_name(&rival.path));
            reasons.extend(series[own].iter().map(|&index| (index, reason.clone())));
        }
    }
    left_out
        .extend(reasons.iter().map(|(&index, reason)| LeftOut::new(&segments[index].path, reason, false)));
    Ok(segments
        .into_iter()
        .enumerate()
        .filter(|(index, _)| !reasons.contains_key(index))
        .map(|(_, own)| own)
        .collect())
}
