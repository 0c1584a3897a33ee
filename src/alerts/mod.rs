//! From decisions to what a car can act on: alerts, and advice after a take-over request.
//!
//! This is a policy apart from the networks, driven by time. Not knowing is never attentive.
//!
//! ```no_run
//! # use drivernet::{Decision, alerts::{Alerts, Evidence, Policy}};
//! # fn react(decisions: Vec<Decision>) {
//! let mut alerts = Alerts::new(Policy::ALL);
//! for decision in &decisions {
//!     let status = alerts.update(&Evidence { speed_kmh: Some(90.0), ..decision.into() });
//!     println!("{:?}", status.alerts);
//! }
//! # }
//! ```

mod advice;
mod policy;
mod road_checks;
#[cfg(test)]
mod tests;
mod timers;

use std::time::Duration;

use serde::Serialize;

pub use self::advice::Advice;
use self::advice::Request;
pub use self::policy::{Alert, Policy};
pub use self::road_checks::{Engagement, RoadChecks};
use self::timers::{Accumulated, Spell};
use crate::activity::Activity;
use crate::perception::Cue;
use crate::{Decision, Gaze, Reason, State};

/// Evidence says nothing about the time after this.
const MAX_GAP: Duration = Duration::from_millis(500);
/// Attention is back after this long on the road.
const BACK_ON_ROAD: Duration = Duration::from_millis(200);

/// What is known at one moment. `None` is not known.
///
/// Make it from a [`Decision`], and overwrite whatever the car's own sensors know better.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    /// On the same clock as the evidence before.
    pub time: Duration,
    /// Whether the monitor says `ready`.
    pub ready: bool,
    /// Where the driver looks.
    pub gaze: Option<Gaze>,
    /// Whether their eyes are shut.
    pub eyes_shut: Option<bool>,
    /// Whether a hand is on the wheel.
    pub hands_on_wheel: Option<bool>,
    /// What they are doing.
    pub activity: Option<Activity>,
    /// Whether a camera has lost its view of them.
    pub camera_fault: bool,
    /// The car's speed. Without it the car is taken to be moving, and ADDW's timers are off.
    pub speed_kmh: Option<f32>,
}

impl From<&Decision> for Evidence {
    fn from(decision: &Decision) -> Self {
        let Decision { time, gaze, eyes_shut, hands_on_wheel, activity, .. } = *decision;
        // The network allows for a camera that is off the line of sight, and the plain angle does not.
        let gaze = if decision.state == State::Ready { Some(Gaze::Road) } else { gaze };
        // Both driving activities mean looking at the road, which a side camera shows in no other way.
        // With no head in view, they are known only from the hands.
        let watching =
            activity.is_some_and(Activity::is_driving_related) && !decision.unseen.contains(&Cue::Head);
        let gaze = gaze.or(watching.then_some(Gaze::Road));
        let camera_fault = decision.reasons.iter().any(|reason| matches!(reason, Reason::Camera(..)));
        Self {
            time,
            ready: decision.state == State::Ready,
            gaze,
            eyes_shut,
            hands_on_wheel,
            activity,
            camera_fault,
            speed_kmh: None,
        }
    }
}

/// What the car should know at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Those that hold now.
    pub alerts: Vec<Alert>,
    /// Whether the driver has just looked up from an activity.
    pub road_check: bool,
    /// While a take-over request stands.
    pub advice: Option<Advice>,
}

/// The timers of one driver.
#[derive(Clone, Debug)]
pub struct Alerts {
    policy: Policy,
    last: Option<Evidence>,
    eyes_off: Spell,
    looking_down: Spell,
    eyes_shut: Spell,
    blind: Spell,
    away: Accumulated,
    road_checks: RoadChecks,
    request: Option<Request>,
}

impl Alerts {
    /// With every timer at zero.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            last: None,
            eyes_off: Spell::default(),
            looking_down: Spell::default(),
            eyes_shut: Spell::default(),
            blind: Spell::default(),
            away: Accumulated::default(),
            road_checks: RoadChecks::default(),
            request: None,
        }
    }

    /// The car has asked the driver to take over at this time. Each status now has advice.
    pub fn request_takeover(&mut self, time: Duration) {
        self.request.get_or_insert(Request::at(time));
    }

    /// The driver has the car, or the car no longer needs them.
    pub fn end_request(&mut self) {
        self.request = None;
    }

    /// How often the driver has checked the road during each activity.
    pub fn road_checks(&self) -> &RoadChecks {
        &self.road_checks
    }

    /// Takes the latest evidence, at any rate. Evidence from before the last is taken as of that time.
    pub fn update(&mut self, evidence: &Evidence) -> Status {
        let time = self.last.map_or(evidence.time, |last| last.time.max(evidence.time));
        if let Some(last) = self.last.filter(|last| time - last.time > MAX_GAP) {
            self.observe(Evidence {
                time: last.time + MAX_GAP,
                camera_fault: true,
                speed_kmh: last.speed_kmh,
                ..Evidence::default()
            });
        }
        let evidence = Evidence { time, ..*evidence };
        let road_check = self.observe(evidence);
        Status {
            alerts: self.due(&evidence),
            road_check,
            advice: self.request.as_mut().map(|request| request.advise(&evidence, self.policy.takeover_time)),
        }
    }

    fn observe(&mut self, evidence: Evidence) -> bool {
        let time = evidence.time;
        // Eyes that shut, or a gaze that dropped, and then went unseen have not been seen to come back.
        self.eyes_shut.observe(time, evidence.eyes_shut, Duration::ZERO);
        self.looking_down.observe(time, evidence.gaze.map(|gaze| gaze == Gaze::Down), BACK_ON_ROAD);
        let attentive = evidence.gaze == Some(Gaze::Road) && evidence.eyes_shut != Some(true);
        self.eyes_off.observe(time, Some(!attentive), BACK_ON_ROAD);
        self.blind.observe(time, Some(evidence.camera_fault), BACK_ON_ROAD);
        self.away.observe(time, evidence.gaze != Some(Gaze::Road));
        self.last = Some(evidence);
        self.road_checks.observe(time, evidence.activity, attentive)
    }

    fn due(&self, evidence: &Evidence) -> Vec<Alert> {
        let (policy, time) = (&self.policy, evidence.time);
        let faster_than = |limit: f32| evidence.speed_kmh.is_none_or(|speed| speed.is_nan() || speed > limit);
        let [request, escalation, direct] =
            [0, 1, 2].map(|level| policy.eyes_off.map(|limits| limits[level]));
        let addw = evidence.speed_kmh.zip(policy.addw).and_then(|(speed, [fast, slow])| {
            (speed >= 20.0).then_some(if speed >= 50.0 { fast } else { slow })
        });
        let (eyes_off, shut) = (self.eyes_off.length(time), self.eyes_shut.length(time));
        // Each family gives only its gravest alert.
        let families: [(bool, &[_]); 7] = [
            (
                faster_than(10.0),
                &[
                    (Alert::DirectControl, eyes_off, direct),
                    (Alert::EyesOnEscalation, eyes_off, escalation),
                    (Alert::EyesOnRequest, eyes_off, request),
                ],
            ),
            (true, &[(Alert::Addw, self.looking_down.length(time), addw)]),
            (faster_than(20.0), &[(Alert::LongDistraction, eyes_off, policy.long_distraction)]),
            (
                faster_than(20.0),
                &[(
                    Alert::AccumulatedDistraction,
                    eyes_off.map(|_| self.away.total(time)),
                    policy.accumulated_distraction,
                )],
            ),
            (true, &[(Alert::Sleep, shut, policy.sleep), (Alert::Microsleep, shut, policy.microsleep)]),
            (true, &[(Alert::CameraBlocked, self.blind.length(time), policy.camera_blocked)]),
            (
                true,
                &[(Alert::CheckTheRoad, self.road_checks.unchecked_for(time), policy.road_check_reminder)],
            ),
        ];
        let is_due = |&&(_, length, limit): &&(Alert, Option<Duration>, Option<Duration>)| {
            length.zip(limit).is_some_and(|(length, limit)| length >= limit)
        };
        families
            .iter()
            .filter(|(applies, _)| *applies)
            .filter_map(|(_, alerts)| Some(alerts.iter().find(is_due)?.0))
            .collect()
    }
}
