//! What the car knows, and the hands on the wheel, which it may know better than a camera does.

use super::belief::Latest;
use super::{DriverState, Moment};
use crate::View;
use crate::camera::Tick;
use crate::perception::Observation;

/// What the car knows. Each stands until it is set again, and `None` is not known.
///
/// ```
/// let signals = drivernet::Signals { speed_kmh: Some(90.0), indicator: true, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signals {
    /// Without it the car is taken to be moving, and ADDW's timers are off.
    pub speed_kmh: Option<f32>,
    /// Whether the wheel senses a hand.
    pub hands_on: Option<bool>,
    /// Whether the driver, and not the car, is steering.
    pub driving_manually: bool,
    /// Whether either indicator is on.
    pub indicator: bool,
    /// Whether the car is in reverse.
    pub reverse: bool,
    /// Whether the driver's belt is fastened.
    pub belt: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct HandFilter {
    by_camera: [Latest<bool>; View::ALL.len()],
    by_all: Latest<bool>,
    before: Option<Signals>,
    control_used: Option<Tick>,
}

fn on_wheel(seen: &Observation) -> Option<bool> {
    let on = seen.hands.iter().any(|hand| hand.on_wheel == Some(true));
    Some(on).filter(|_| seen.wheel.is_some() && (on || seen.hands.len() == 2))
}

impl HandFilter {
    pub(super) fn update(&mut self, moment: &Moment, state: &mut DriverState) {
        // A hand in front of the wheel seems to be on it, so every camera that can tell must agree.
        let verdicts = View::ALL.map(|view| {
            moment.hold(&mut self.by_camera[view as usize], moment.seen[view].and_then(on_wheel))
        });
        let seen = verdicts.iter().filter_map(|verdict| verdict.value).reduce(|all, own| all && own);
        let (signals, seen) = (moment.signals, seen.map(|on| (on, 0.6)));
        state.hands_on_wheel =
            self.by_all.update(moment.now, signals.hands_on.map(|on| (on, 1.0)).or(seen), Tick::SECONDS);

        // A sleeper's hand may rest on the wheel, so only taking hold of it is a sign of life.
        let acted = self.before.replace(signals).is_some_and(|before| {
            (signals.indicator && !before.indicator)
                || (before.hands_on, signals.hands_on) == (Some(false), Some(true))
        });
        self.control_used =
            if acted || signals.driving_manually { Some(moment.now) } else { self.control_used };
        state.signs_of_life.control_s = moment.age(self.control_used);
    }
}
