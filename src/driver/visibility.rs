//! How well the cameras show the driver.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::belief::{Belief, Episode, length};
use crate::camera::Tick;
use crate::config::Cameras;
use crate::perception::{Observation, Presence, Reading};
use crate::readiness::WINDOW;
use crate::{PerView, Rig};

/// A camera's rate is measured over this many ticks.
const RATE_TICKS: usize = 20;

/// Why a camera has no view of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// No frame came.
    Stalled,
    /// Its picture is black or blank.
    Dark,
    /// The driver does not move in its picture.
    Frozen,
    /// Too few frames came.
    TooSlow,
    /// Its picture is upside down or on its side.
    Turned,
    /// Nobody is in the driver's seat.
    NoDriver,
    /// It is not clear who drives.
    Ambiguous,
}

/// How well the cameras show the driver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Visibility {
    /// Whether a camera that is quick enough shows them, and they were in view throughout the window.
    pub can_be_scored: bool,
    /// What is wrong with each camera. While the window can be scored, a moment without the driver is forgiven.
    pub faults: PerView<Fault>,
    /// Whether a camera that has no fault has not yet shown them for a whole window.
    pub is_filling: bool,
    /// Whether any camera has a fault.
    pub blocked: Belief<bool>,
    /// Whether the cameras that work show that nobody is in the seat.
    pub seat_empty: Belief<bool>,
}

#[derive(Clone, Debug, Default)]
struct CameraFilter {
    /// The last frame of any kind, and the last that was no repeat, with what was wrong with it.
    frame: Option<Tick>,
    picture: Option<(Tick, Option<Fault>)>,
    moved: Option<Tick>,
    /// When the driver was last found, and when that was last believed.
    found: Option<Tick>,
    driver: Option<Tick>,
    in_view_since: Option<Tick>,
    live: VecDeque<Tick>,
}

impl CameraFilter {
    /// Returns the observation, if it is alive and of the driver.
    fn take<'a>(&mut self, tick: Tick, reading: &'a Reading, settings: &Cameras) -> Option<&'a Observation> {
        self.frame = Some(tick);
        let Reading::Live { observation, moved, .. } = reading else {
            self.picture =
                if *reading == Reading::Dark { Some((tick, Some(Fault::Dark))) } else { self.picture };
            return None;
        };
        self.live.push_back(tick);
        // Losing the driver for a moment is no movement, or a frozen one who is found only now and then would pass.
        let is_found = observation.driver == Presence::Present;
        self.found = is_found
            .then_some(tick)
            .or(self.found.filter(|&found| tick.seconds_since(found) < settings.hold_s));
        self.moved = self.moved.filter(|_| self.found.is_some() && !(is_found && *moved)).or(Some(tick));
        let fault = match observation.driver {
            _ if self.moved.is_some_and(|moved| tick.seconds_since(moved) >= settings.frozen_s) => {
                Some(Fault::Frozen)
            }
            Presence::Present => None,
            Presence::Absent => Some(Fault::NoDriver),
            Presence::Ambiguous => Some(Fault::Ambiguous),
            Presence::Turned => Some(Fault::Turned),
        };
        self.picture = Some((tick, fault));
        self.driver =
            if fault.is_none() { Some(tick) } else { self.driver.filter(|_| fault != Some(Fault::Frozen)) };
        fault.is_none().then_some(observation)
    }

    /// Why the latest frame does not show the driver, if it does not.
    fn fault(&self, is_recent: impl Fn(Tick) -> bool) -> Option<Fault> {
        match self.picture.filter(|&(tick, _)| is_recent(tick)) {
            Some((_, fault)) => fault,
            None if self.frame.is_some_and(is_recent) => Some(Fault::Frozen),
            None => Some(Fault::Stalled),
        }
    }

    /// It is not known until frames have been coming for half of the time that it is measured over.
    fn is_too_slow(&self, now: Tick, settings: &Cameras) -> bool {
        (self.live.len() as f32) < settings.min_rate_hz * RATE_TICKS as f32 / 10.0
            && self.live.front().is_some_and(|first| first.0 + RATE_TICKS as u64 / 2 <= now.0)
    }
}

#[derive(Clone, Debug)]
pub(super) struct VisibilityFilter {
    cameras: PerView<CameraFilter>,
    in_view_since: Option<Tick>,
    blocked: Episode,
    seat_empty: Episode,
}

impl VisibilityFilter {
    pub(super) fn new(rig: &Rig) -> Self {
        let cameras = rig.cameras.views().map(|view| (view, CameraFilter::default())).collect();
        Self { cameras, in_view_since: None, blocked: Episode::default(), seat_empty: Episode::default() }
    }

    /// Also returns the observations that can be believed.
    pub(super) fn update<'a>(
        &mut self,
        now: Tick,
        readings: PerView<(Tick, &'a Reading)>,
        settings: &Cameras,
    ) -> (Visibility, PerView<&'a Observation>) {
        let is_recent = |tick| now.seconds_since(tick) < settings.hold_s;
        let mut seen = PerView::default();
        for (view, camera) in self.cameras.iter_mut() {
            let observation = readings[view].and_then(|(tick, reading)| camera.take(tick, reading, settings));
            seen[view] = observation.filter(|_| camera.driver.is_some_and(is_recent));
            camera.live.retain(|&tick| tick >= now.back(RATE_TICKS - 1));
            camera.in_view_since =
                camera.driver.is_some_and(is_recent).then(|| camera.in_view_since.unwrap_or(now));
        }

        let cameras = || self.cameras.iter().map(|(_, camera)| camera);
        let in_view = cameras().any(|camera| camera.in_view_since.is_some());
        self.in_view_since = in_view.then(|| self.in_view_since.unwrap_or(now));
        let is_filled =
            |since: Option<Tick>| since.is_some_and(|since| length(since, now) >= WINDOW as f32 / 10.0);
        let can_be_scored = is_filled(self.in_view_since)
            && cameras().any(|camera| camera.fault(is_recent).is_none())
            && cameras().any(|camera| !camera.is_too_slow(now, settings));

        let fault = |camera: &CameraFilter| {
            let lasting =
                camera.fault(is_recent).filter(|_| !can_be_scored || camera.in_view_since.is_none());
            lasting.or(camera.is_too_slow(now, settings).then_some(Fault::TooSlow))
        };
        let faults: PerView<_> =
            self.cameras.iter().filter_map(|(view, camera)| Some((view, fault(camera)?))).collect();
        let is_filling = self
            .cameras
            .iter()
            .any(|(view, camera)| faults[view].is_none() && !is_filled(camera.in_view_since));
        let is_empty = cameras().all(|camera| camera.fault(is_recent).is_some())
            && faults.iter().any(|(_, fault)| *fault == Fault::NoDriver);

        let known = Belief { value: Some(()), confidence: 1.0, ..Belief::default() };
        self.blocked.update(now, !faults.is_empty(), 3.0 * Tick::SECONDS);
        self.seat_empty.update(now, is_empty, Tick::SECONDS);
        let [blocked, seat_empty] = [self.blocked, self.seat_empty].map(|episode| episode.belief(&known));
        (Visibility { can_be_scored, faults, is_filling, blocked, seat_empty }, seen)
    }
}
