//! The plain facts that alerts are timed by: where the driver looks, their eyes, and their hands.

use std::fmt;

use serde::Serialize;

use crate::View;
use crate::perception::Observation;
use crate::pipeline::{Track, Window};

/// The sine of the head's angle from the road, past which it has turned away: 30 degrees.
const AWAY: f32 = 0.5;
/// The same for down. The head goes about two thirds of the way that the eyes do, and ADDW's line
/// for those is at 30 degrees.
const DOWN: f32 = 0.34;
/// Beyond this to either side, about 55 degrees, a look down counts only as away.
const BESIDE: f32 = 0.82;

/// Where the head points. A glance with the eyes alone is not seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gaze {
    /// At the road.
    Road,
    /// At the lap, the console or the floor.
    Down,
    /// Anywhere else.
    Away,
}

impl fmt::Display for Gaze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The latest that a camera saw of something within half a second.
fn latest<T>(window: &Window, track: &Track, seen: impl Fn(&Observation) -> Option<T>) -> Option<T> {
    track.lately(window.end).find_map(seen)
}

/// By the first camera that knows where the road is: a front one, or any that is calibrated.
pub(super) fn gaze(window: &Window) -> Option<Gaze> {
    let [x, y, z] = window.tracks.iter().find_map(|(view, track)| {
        let road_ahead =
            window.rig.cameras[view]?.road_ahead.or((view == View::Front).then(Default::default))?;
        latest(window, track, |seen| Some(seen.head?.axes_from(road_ahead)[2]))
    })?;
    Some(match () {
        () if y < -DOWN && x.abs() < BESIDE && z > 0.0 => Gaze::Down,
        () if x.hypot(y) > AWAY || z < 0.0 => Gaze::Away,
        () => Gaze::Road,
    })
}

pub(super) fn eyes_shut(window: &Window) -> Option<bool> {
    window.tracks.iter().find_map(|(_, track)| latest(window, track, Observation::has_eyes_shut))
}

/// A hand in front of the wheel seems to be on it, so every camera that can tell must agree.
pub(super) fn hands_on_wheel(window: &Window) -> Option<bool> {
    let verdict = |seen: &Observation| {
        let on = seen.hands.iter().any(|hand| hand.on_wheel == Some(true));
        Some(on).filter(|_| seen.wheel.is_some() && (on || seen.hands.len() == 2))
    };
    window.tracks.iter().filter_map(|(_, track)| latest(window, track, verdict)).reduce(|all, own| all && own)
}
