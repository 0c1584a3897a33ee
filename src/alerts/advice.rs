//! What to do after asking the driver to take over.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::Evidence;
use super::timers::Spell;

/// A score that only touches ready is no reason to let go of the car.
const STEADY_FOR: Duration = Duration::from_millis(300);

/// What the car should do about its take-over request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// For 300 ms the driver has been ready, with their eyes known to be open and a hand known to
    /// be on the wheel.
    HandOver,
    /// They are not, and there is still time.
    Wait,
    /// Time has run out. This stands until the request is ended.
    MinimumRiskManoeuvre,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    time: Duration,
    fit: Spell,
    given_up: bool,
}

impl Request {
    pub(super) fn at(time: Duration) -> Self {
        Self { time, fit: Spell::default(), given_up: false }
    }

    pub(super) fn advise(&mut self, evidence: &Evidence, allowed: Duration) -> Advice {
        let fit =
            evidence.ready && evidence.eyes_shut == Some(false) && evidence.hands_on_wheel == Some(true);
        self.fit.observe(evidence.time, Some(fit), Duration::ZERO);
        let fit = self.fit.length(evidence.time).is_some_and(|length| length >= STEADY_FOR);
        self.given_up |= !fit && evidence.time.saturating_sub(self.time) >= allowed;
        match (self.given_up, fit) {
            (true, _) => Advice::MinimumRiskManoeuvre,
            (false, true) => Advice::HandOver,
            (false, false) => Advice::Wait,
        }
    }
}
