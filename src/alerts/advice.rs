//! What to do after asking the driver to take over.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::moment::Moment;

/// A score that only touches ready is no reason to let go of the car.
const STEADY_S: f32 = 0.3;

/// What the car should do about its take-over request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    fit_since: Option<Duration>,
    given_up: bool,
}

impl Request {
    pub(super) fn at(time: Duration) -> Self {
        Self { time, fit_since: None, given_up: false }
    }

    /// `None` before the request's time.
    pub(super) fn advise(&mut self, moment: &Moment) -> Option<Advice> {
        let evidence = Some(moment.evidence).filter(|_| moment.time >= self.time)?;
        let is_fit = evidence.ready
            && moment.driver.eyes_shut.value == Some(false)
            && evidence.hands_on_wheel == Some(true);
        moment.time_while(is_fit, &mut self.fit_since);
        let is_steady = moment.has_passed(self.fit_since, STEADY_S);
        self.given_up |= !is_steady && moment.has_passed(Some(self.time), moment.common.takeover_s);
        Some(match (self.given_up, is_steady) {
            (true, _) => Advice::MinimumRiskManoeuvre,
            (false, true) => Advice::HandOver,
            (false, false) => Advice::Wait,
        })
    }
}
