//! What a car can act on: alerts, and advice after a take-over request. Each protocol is one file.
//!
//! A [`Monitor`](crate::Monitor) puts them in every decision. [`Alerts`] raises them apart from
//! one, for another policy or with the car's own evidence:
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

mod addw;
mod advice;
mod alert;
mod ddaw;
mod euro_ncap;
mod moment;
mod r157;
mod r171;
mod road_checks;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::Serialize;

pub use self::advice::Advice;
use self::advice::Request;
pub use self::alert::{Alert, AlertDetail};
use self::moment::{MirrorCheck, Moment, Raised};
pub use self::road_checks::{Engagement, RoadChecks};
pub use crate::config::Policy;
use crate::driver::{Belief, DriverState};

/// Evidence says nothing about the time after this.
const MAX_GAP: Duration = Duration::from_millis(500);

/// What is known at one moment.
///
/// Make it from a [`Decision`](crate::Decision), and overwrite whatever the car's own sensors know better.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// On the same clock as the evidence before.
    pub time: Duration,
    /// Whether the monitor says `ready`.
    pub ready: bool,
    /// What is believed of the driver.
    pub driver: DriverState,
    /// Whether a hand is on the wheel; `None` if that is not known.
    pub hands_on_wheel: Option<bool>,
    /// The car's speed. Without it the car is taken to be moving, and ADDW's timers are off.
    pub speed_kmh: Option<f32>,
    /// Whether either indicator is on.
    pub indicator: bool,
    /// Whether the car is in reverse.
    pub reverse: bool,
}

/// What the car should know at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Those that hold now.
    pub alerts: Vec<Alert>,
    /// The same, each with its level and when it began.
    pub alert_details: Vec<AlertDetail>,
    /// Whether the driver has just looked up from an activity.
    pub road_check: bool,
    /// While a take-over request stands.
    pub advice: Option<Advice>,
}

/// The timers of one driver.
#[derive(Clone, Debug, Default)]
pub struct Alerts {
    policy: Policy,
    last: Option<Duration>,
    standing: Vec<AlertDetail>,
    mirror_check: MirrorCheck,
    euro_ncap: euro_ncap::Timers,
    r171: r171::Timers,
    r157: r157::Timers,
    addw: addw::Timers,
    ddaw: ddaw::Timers,
    road_checks: RoadChecks,
    request: Option<Request>,
}

impl Alerts {
    /// With every timer at zero.
    pub fn new(policy: Policy) -> Self {
        Self { policy, ..Self::default() }
    }

    /// The car asks the driver to take over at this time. From then on, each status has advice.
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
    /// After half a second with none, the driver counts as having been out of sight.
    pub fn update(&mut self, evidence: &Evidence) -> Status {
        let last = self.last.unwrap_or(evidence.time);
        let time = *self.last.insert(last.max(evidence.time));
        if time - last <= MAX_GAP {
            return self.raise(evidence, time, time - last);
        }
        let mut unseen = evidence.clone();
        let DriverState { eyes_off_road, visibility, .. } = &mut unseen.driver;
        for belief in [eyes_off_road, &mut visibility.blocked] {
            let held_s = belief.true_for().unwrap_or(0.0).max((time - last).as_secs_f32());
            *belief = Belief { value: Some(true), held_s, ..*belief };
        }
        self.raise(&unseen, time, time - last)
    }

    fn raise(&mut self, evidence: &Evidence, time: Duration, step: Duration) -> Status {
        let (policy, driver) = (&self.policy, &evidence.driver);
        let is_excused = self.mirror_check.update(evidence, &policy.common) || evidence.reverse;
        let moment = &Moment {
            evidence,
            driver,
            time,
            step_s: step.as_secs_f32(),
            is_excused,
            common: &policy.common,
        };
        let road_check = self.road_checks.observe(time, driver);

        let mut raised = Raised::default();
        raised.add(Alert::Sleep, driver.dozing.has_lasted(policy.common.sleep_s));
        raised
            .add(Alert::CameraBlocked, driver.visibility.blocked.has_lasted(policy.common.camera_blocked_s));
        if policy.euro_ncap.enabled {
            self.euro_ncap.update(moment, &policy.euro_ncap, &mut raised);
        }
        if policy.r171.enabled {
            self.r171.update(moment, &policy.r171, &mut raised);
        }
        if policy.r157.enabled {
            self.r157.update(moment, &policy.r157, &self.road_checks, &mut raised);
        }
        if policy.addw.enabled {
            self.addw.update(moment, &policy.addw, &mut raised);
        }
        if policy.ddaw.enabled {
            self.ddaw.update(moment, &policy.ddaw, &mut raised);
        }

        let since = |alert| {
            self.standing
                .iter()
                .find(|standing| standing.name == alert)
                .map_or(time, |standing| standing.since)
        };
        self.standing = raised
            .0
            .into_iter()
            .map(|(name, level)| AlertDetail { name, level, since: since(name) })
            .collect();
        Status {
            alerts: self.standing.iter().map(|standing| standing.name).collect(),
            alert_details: self.standing.clone(),
            road_check,
            advice: self.request.as_mut().and_then(|request| request.advise(moment)),
        }
    }
}
