//! Each part of a decision in a few words. `None` always means that it was not seen.

use std::fmt::Display;

use drivernet::driver::GazeZone;
use drivernet::perception::Behaviour;
use drivernet::{Decision, Fault, Gaze, Reason, State, View};
use serde::Serialize;

use crate::output::list;

const LONGER_THAN_A_BLINK_S: f32 = 0.5;

/// How much something matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Unseen,
    Plain,
    Fine,
    Notice,
    Bad,
    Severe,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Finding {
    pub text: String,
    pub tone: Tone,
}

impl Tone {
    pub fn of(self, name: impl Display) -> Finding {
        Finding { text: words(name), tone: self }
    }
}

/// A name from the output for programs, as people write it.
pub fn words(name: impl Display) -> String {
    name.to_string().replace('_', " ")
}

pub fn state(decision: &Decision) -> Finding {
    let tone = match decision.state {
        State::Ready => Tone::Fine,
        State::NotReady => Tone::Bad,
        State::Unknown => Tone::Unseen,
    };
    tone.of(decision.state)
}

pub fn eyes(decision: &Decision) -> Option<Finding> {
    Some(match decision.eyes_shut? {
        true if decision.reasons.contains(&Reason::EyesShut) => Tone::Bad.of("shut"),
        true => Tone::Notice.of("shut"),
        false if decision.driver.lids_follow_glance => Tone::Notice.of("lowered"),
        false => Tone::Fine.of("open"),
    })
}

/// A look away goes on until it is seen to end, as it does for the guard.
pub fn gaze(decision: &Decision) -> Option<Finding> {
    let is_too_long = decision.reasons.contains(&Reason::LookingAway);
    let held = (is_too_long || decision.driver.looking_away.value == Some(true)).then_some(Gaze::Away);
    let gaze = decision.gaze.filter(|&gaze| gaze != Gaze::Road).or(held).or(decision.gaze)?;
    let tone = if is_too_long { Tone::Bad } else { Tone::Notice };
    Some(match (gaze, decision.gaze_zone) {
        // A sleeper's head may well point at the road.
        (Gaze::Road, _) if decision.driver.eyes_shut.has_lasted(LONGER_THAN_A_BLINK_S) => return None,
        (Gaze::Road, _) => Tone::Fine.of("on the road"),
        (_, None | Some(GazeZone::Road | GazeZone::Other)) => tone.of(gaze),
        (_, Some(zone)) => tone.of(format!("{gaze}, {zone}")),
    })
}

pub fn behaviours(decision: &Decision) -> Option<Finding> {
    if !decision.behaviours.is_empty() {
        let forbids_ready =
            decision.reasons.iter().any(|reason| matches!(reason, Reason::HoldingObject | Reason::Yawning));
        return Some(if forbids_ready { Tone::Bad } else { Tone::Notice }.of(list(&decision.behaviours)));
    }
    // The mouth and the car's belt signal say nothing of what is in a hand.
    let mut others = decision
        .driver
        .behaviours
        .iter()
        .filter(|(kind, _)| !matches!(kind, Behaviour::Yawning | Behaviour::NoBelt));
    others.any(|(_, belief)| belief.value.is_some()).then(|| Tone::Fine.of("none found"))
}

pub fn drowsiness(decision: &Decision) -> Option<Finding> {
    match decision.drowsy {
        true => Some(Tone::Bad.of("drowsy")),
        false => decision.perclos.and(decision.eyes_shut).map(|_| Tone::Fine.of("not drowsy")),
    }
}

pub fn hands(decision: &Decision) -> Option<Finding> {
    Some(if decision.hands_on_wheel? {
        Tone::Fine.of("on the wheel")
    } else {
        Tone::Notice.of("off the wheel")
    })
}

pub fn camera(decision: &Decision, view: View) -> Finding {
    let Some(fault) = decision.driver.visibility.faults[view] else {
        return Tone::Fine.of("sees the driver");
    };
    Tone::Notice.of(match fault {
        Fault::Stalled => "stalled",
        Fault::Dark => "dark",
        Fault::Frozen => "frozen",
        Fault::TooSlow => "too slow",
        Fault::Turned => "turned",
        Fault::NoDriver => "no driver",
        Fault::Ambiguous => "unclear who drives",
        _ => "no view",
    })
}

/// Each alert, and the advice on a take-over request, after its name.
pub fn alerts(decision: &Decision) -> impl Iterator<Item = (String, Finding)> {
    let alerts = decision.alert_details.iter().map(|alert| {
        let level = match alert.level {
            ..=1 => Tone::Notice.of("notice"),
            2 => Tone::Bad.of("warning"),
            _ => Tone::Severe.of("emergency"),
        };
        (words(alert.name), level)
    });
    alerts.chain(decision.advice.map(|advice| ("take-over request".into(), Tone::Plain.of(advice))))
}
