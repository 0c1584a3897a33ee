//! A stream of this crate's own pose and readiness, from a route's cabin video.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::series::Series;
use super::{Route, Video};
use crate::camera::Tick;
use crate::error::in_file;
use crate::frame::Point;
use crate::perception::Presence;
use crate::train::{cache, content_hash};
use crate::video::Recording;
use crate::{Decision, Model, Monitor, Result, Rig, Side, View};

const TICKS_PER_ROW: u64 = 5;
/// From the nose to the wrists.
const JOINTS: usize = 11;

/// The video is taken to start with the signals. Watching it is slow, so the result is kept.
pub(super) fn watch(route: &Route, model: &Model, folder: &Path) -> Result<Series> {
    let Some(video) = Video::Cabin.of(&route.file) else { return Ok(Series::default()) };
    let key = Sha256::digest(content_hash(&video)? + &model.digest());
    let kept = folder.join(format!("cabin-{key:.32x}"));
    let decide = || decide(&video, model).and_then(|rows| cache::store(&kept, &rows).map(|()| rows));
    let rows = cache::load(&kept).map_or_else(decide, Ok)?;
    let column = |column: usize| rows.iter().map(|(_, values)| values.get(column).copied()).collect();
    Ok(Series {
        times: rows.iter().map(|(time, _)| route.span().0 + time).collect(),
        columns: (0..rows.first().map_or(0, |(_, values)| values.len())).map(column).collect(),
    })
}

/// BATON's camera sees both front seats of left-hand-drive cars.
fn decide(video: &Path, model: &Model) -> Result<Vec<(f64, Vec<f32>)>> {
    let mut monitor = Monitor::new(model.clone(), Rig::front_only().with_driver_side(Side::Left))?;
    let mut rows = Vec::new();
    for shot in Recording::open(video)?.ticks(Default::default()) {
        let shot = shot?;
        let decisions = in_file(video, || monitor.push(View::Front, &shot.frame()?))?;
        let wanted =
            decisions.iter().filter(|decision| Tick::of(decision.time).0.is_multiple_of(TICKS_PER_ROW));
        rows.extend(wanted.map(|decision| (decision.time.as_secs_f64(), values(decision))));
    }
    Ok(rows)
}

/// Each value comes after a flag that says whether it is known.
fn values(decision: &Decision) -> Vec<f32> {
    fn flagged<const N: usize>(values: Option<[f32; N]>) -> impl Iterator<Item = f32> {
        [f32::from(values.is_some())].into_iter().chain(values.unwrap_or([0.0; N]))
    }
    let seen = decision.observations[View::Front].as_deref().filter(|seen| seen.driver == Presence::Present);
    let joint = |index| {
        let Point { x, y } = seen?.pose?.point(index)?;
        Some([x / seen?.width, y / seen?.height])
    };
    flagged(decision.readiness.map(|readiness| [readiness]))
        .chain(flagged(seen.and_then(|seen| Some(seen.head?.axes()[2]))))
        .chain(flagged(seen.and_then(|seen| Some([seen.eyes_shut?]))))
        .chain(flagged(seen.map(|seen| [seen.held().count() as f32])))
        .chain((0..JOINTS).flat_map(|index| flagged(joint(index))))
        .collect()
}
