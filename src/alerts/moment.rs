//! What every protocol is given, and what they share: speed, excuses, and timing a glance.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Alert, Evidence};
use crate::config::Common;
use crate::driver::{DriverState, Gaze, GazeZone};

/// Times are sums of tenths of a second, which are not exact.
const ROUNDING_S: f32 = 1e-3;

pub(super) struct Moment<'a> {
    pub evidence: &'a Evidence,
    pub driver: &'a DriverState,
    pub time: Duration,
    /// Since the evidence before.
    pub step_s: f32,
    /// Whether looking away is part of driving now: in reverse, or in an indicated mirror check.
    pub is_excused: bool,
    pub common: &'a Common,
}

impl Moment<'_> {
    /// `None` if it is not known.
    pub(super) fn speed_kmh(&self) -> Option<f32> {
        self.evidence.speed_kmh.filter(|speed| !speed.is_nan()).map(f32::abs)
    }

    /// A car whose speed is not known is taken to be.
    pub(super) fn is_as_fast_as(&self, limit_kmh: f32) -> bool {
        self.speed_kmh().is_none_or(|speed| speed >= limit_kmh)
    }

    /// Whether an alert is due, if it is to come by its limit.
    pub(super) fn is_due(&self, length_s: Option<f32>, limit_s: f32) -> bool {
        length_s.is_some_and(|length_s| length_s >= limit_s - self.common.lead_s - ROUNDING_S)
    }

    /// Whether `seconds` have passed since `start`.
    pub(super) fn has_passed(&self, start: Option<Duration>, seconds: f32) -> bool {
        start.is_some_and(|start| self.time.saturating_sub(start).as_secs_f32() >= seconds - ROUNDING_S)
    }

    /// Keeps `since` at the time from which something has held.
    pub(super) fn time_while(&self, holds: bool, since: &mut Option<Duration>) {
        *since = holds.then(|| since.unwrap_or(self.time));
    }
}

/// The alerts of a moment, each at the highest level that any protocol gave it.
#[derive(Default)]
pub(super) struct Raised(pub BTreeMap<Alert, u8>);

impl Raised {
    pub(super) fn add(&mut self, alert: Alert, holds: bool) {
        if holds {
            self.0.entry(alert).or_insert(alert.level());
        }
    }
}

/// Times a glance, leaving out whatever of it did not count.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Glance {
    discounted_s: f32,
    length_s: Option<f32>,
}

impl Glance {
    /// Takes how long the driver's state says that it has lasted. Returns what it has grown by.
    pub(super) fn update(&mut self, lasted_s: Option<f32>, counts: bool) -> f32 {
        let before = self.length_s.unwrap_or(0.0);
        self.discounted_s =
            lasted_s.map_or(0.0, |lasted_s| if counts { self.discounted_s.min(lasted_s) } else { lasted_s });
        self.length_s = lasted_s.filter(|_| counts).map(|lasted_s| lasted_s - self.discounted_s);
        self.length_s.map_or(0.0, |length_s| (length_s - before).max(0.0))
    }

    pub(super) fn length_s(&self) -> Option<f32> {
        self.length_s
    }
}

/// A look to the side with the indicator on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MirrorCheck(bool);

impl MirrorCheck {
    /// Only so much of one glance is excused, as an indicator can be left on.
    pub(super) fn update(
        &mut self,
        Evidence { driver, indicator, .. }: &Evidence,
        settings: &Common,
    ) -> bool {
        let is_inside = matches!(
            driver.gaze_zone.value,
            Some(GazeZone::Cluster | GazeZone::CentreConsole | GazeZone::Lap)
        );
        // A look over the shoulder takes the face out of sight, and a glance ends a moment after the eyes are back.
        self.0 =
            match driver.gaze.value {
                Some(Gaze::Away) => !is_inside,
                Some(Gaze::Down) => false,
                Some(Gaze::Road) | None => self.0,
            } && driver.eyes_off_road.true_for().is_some_and(|length_s| length_s <= settings.mirror_check_s);
        self.0 && *indicator
    }
}
