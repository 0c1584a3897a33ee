//! The rules around the network. They can only lower a decision, and no bundle or configuration can remove them.

use super::{Reason, State};
use crate::camera::Tick;
use crate::config::Guards;
use crate::driver::DriverState;
use crate::perception::{Behaviour, Cue};

/// The state, and why it is not `ready`.
pub(crate) fn decide(driver: &DriverState, settings: &Guards) -> (State, Vec<Reason>) {
    let mut reasons = doubts(driver, settings);
    let Some(score) = driver.score.value else {
        reasons.extend(reasons.is_empty().then_some(Reason::WindowFilling));
        return (State::Unknown, reasons);
    };
    let vetoes = vetoes(driver, settings);
    let state = match (score >= settings.ready_from && vetoes.is_empty(), reasons.is_empty()) {
        (true, true) => State::Ready,
        (true, false) => State::Unknown,
        (false, _) => State::NotReady,
    };
    reasons.extend(vetoes);
    reasons.extend((score < settings.ready_from).then_some(Reason::LowScore));
    (state, reasons)
}

/// What is missing. With any of these the driver is never `ready`.
fn doubts(driver: &DriverState, settings: &Guards) -> Vec<Reason> {
    let (signs, limit_s) = (driver.signs_of_life, settings.no_sign_of_life_s - Tick::SECONDS - 1e-3);
    let is_lifeless = driver.eyes_shut.age_s >= limit_s
        && [signs.head_turn_s, signs.control_s].iter().flatten().all(|&age| age >= limit_s);
    let is_scored = driver.score.value.is_some();
    // One glimpse of the road does not end a long time out of sight.
    let is_just_back = driver.gaze.value.is_some()
        && driver.looking_away.value != Some(true)
        && driver.eyes_off_road.has_lasted(settings.looking_away_s);
    let others = [
        (driver.visibility.is_filling, Reason::WindowFilling),
        // Hands on the wheel do not show where the driver looks.
        (is_scored && (driver.unseen.contains(&Cue::Head) || is_just_back), Reason::Unseen(Cue::Head)),
        (is_scored && is_lifeless, Reason::Unseen(Cue::Eyes)),
    ];
    let faults = driver.visibility.faults.iter().map(|(view, &fault)| Reason::Camera(view, fault));
    faults.chain(others.into_iter().filter_map(|(holds, reason)| holds.then_some(reason))).collect()
}

/// What was measured. With any of these the driver is `not_ready`, whatever the score.
fn vetoes(driver: &DriverState, settings: &Guards) -> Vec<Reason> {
    let lids_are_down = driver.eyes_shut.has_lasted(settings.eyes_shut_s);
    // Time out of sight just before counts too.
    let is_looking_away =
        driver.looking_away.value == Some(true) && driver.eyes_off_road.has_lasted(settings.looking_away_s);
    let rules = [
        (lids_are_down && !driver.lids_follow_glance, Reason::EyesShut),
        (driver.drowsiness.drowsy.value == Some(true), Reason::Drowsy),
        (is_looking_away || (lids_are_down && driver.lids_follow_glance), Reason::LookingAway),
        (driver.active_behaviours().any(Behaviour::fills_a_hand), Reason::HoldingObject),
        (driver.active_behaviours().any(|behaviour| behaviour == Behaviour::Yawning), Reason::Yawning),
    ];
    rules.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect()
}
