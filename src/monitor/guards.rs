//! The rules around the network. They can only lower a decision, and no bundle can remove them.

use super::{Decision, Gaze, Reason, State, signs};
use crate::camera::Tick;
use crate::perception::{Cue, Observation};
use crate::pipeline::{Fault, Track, Window};

const READY_FROM: f32 = 0.5;
/// In two seconds.
const MIN_LIVE_FRAMES: usize = 5;
/// Of the last ten ticks. Two may be misread, and no blink is half as long.
const MIN_SHUT_TICKS: usize = 8;

/// Whether the driver is in view now, and was throughout the window, and some camera is quick
/// enough. If not, no score counts.
pub(crate) fn can_be_scored(window: &Window) -> bool {
    let by_any_camera = |test: &dyn Fn(&Track) -> bool| window.tracks.iter().any(|(_, track)| test(track));
    by_any_camera(&|track| track.driver_at(window.end).is_some())
        && by_any_camera(&|track| !track.is_slower_than(MIN_LIVE_FRAMES, window.end))
        && window.ticks().all(|tick| by_any_camera(&|track| sees(track, tick)))
}

fn sees(track: &Track, tick: Option<Tick>) -> bool {
    tick.is_some_and(|tick| track.saw_lately(tick, |_| true))
}

/// The decision for a window, given the network's probability of ready if it could be scored.
pub(crate) fn decide(window: &Window, score: Option<f32>) -> Decision {
    let saw = |test: &dyn Fn(&Observation) -> bool| {
        window.tracks.iter().any(|(_, track)| track.saw_lately(window.end, test))
    };
    let unseen: Vec<_> =
        Cue::ALL.into_iter().filter(|&cue| !saw(&|observation| observation.has(cue))).collect();
    let score = score.filter(|score| (0.0..=1.0).contains(score) && can_be_scored(window));

    let low = score.is_some_and(|score| score < READY_FROM);
    let asleep = score.is_some() && eyes_are_shut(window);
    let score = score.map(|score| if asleep { 0.0 } else { score });

    let mut reasons = camera_doubts(window, score.is_some());
    // Hands on the wheel do not show where the driver looks.
    reasons.extend((score.is_some() && unseen.contains(&Cue::Head)).then_some(Reason::Unseen(Cue::Head)));

    let state = match score {
        Some(score) if score < READY_FROM => State::NotReady,
        Some(_) if reasons.is_empty() => State::Ready,
        _ => State::Unknown,
    };
    reasons.extend(asleep.then_some(Reason::EyesShut));
    let gaze = signs::gaze(window);
    if low {
        reasons.push(Reason::LowScore);
        reasons
            .extend(saw(&|observation| observation.held().next().is_some()).then_some(Reason::HoldingObject));
        reasons.extend(gaze.is_some_and(|gaze| gaze != Gaze::Road).then_some(Reason::LookingAway));
    } else if state == State::Unknown && reasons.is_empty() {
        reasons.push(Reason::WindowFilling);
    }

    let time = window.end.time();
    Decision {
        time,
        state,
        readiness: score.filter(|_| state != State::Unknown),
        reasons,
        unseen,
        activity: None,
        activity_probability: None,
        activity_mode: None,
        gaze,
        eyes_shut: signs::eyes_shut(window),
        hands_on_wheel: signs::hands_on_wheel(window),
        valid_until: time.saturating_add(Decision::VALID_FOR),
        observations: window
            .tracks
            .iter()
            .filter_map(|(view, track)| Some((view, track.at(window.end)?.0.clone().into())))
            .collect(),
    }
}

/// What is wrong with each camera. While the window can be scored, one is forgiven for less than
/// half a second without the driver.
fn camera_doubts(window: &Window, scored: bool) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let mut recovering = false;
    for (view, track) in window.tracks.iter() {
        if let Some(fault) = track.fault(window.end).filter(|_| !scored || !sees(track, Some(window.end))) {
            reasons.push(Reason::Camera(view, fault));
        } else if track.is_slower_than(MIN_LIVE_FRAMES, window.end) {
            reasons.push(Reason::Camera(view, Fault::TooSlow));
        } else {
            recovering |= !window.ticks().all(|tick| sees(track, tick));
        }
    }
    reasons.extend(recovering.then_some(Reason::WindowFilling));
    reasons
}

/// By the first camera that sees the eyes at each tick. Eyes that shut and then went out of sight,
/// as when the head drops, have not been seen to open.
fn eyes_are_shut(window: &Window) -> bool {
    let mut shut = false;
    let ticks = window.ticks().map(|tick| {
        let seen = window.tracks.iter().find_map(|(_, track)| track.driver_at(tick?)?.has_eyes_shut());
        shut = seen.unwrap_or(shut);
        shut
    });
    let ticks: Vec<_> = ticks.collect();
    ticks.iter().rev().take(10).filter(|&&shut| shut).count() >= MIN_SHUT_TICKS
}
