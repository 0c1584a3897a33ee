//! The seven driving actions of task 1.

use std::fmt;

use serde::Serialize;

use super::{Channel, Route};

/// What the car is doing. The value is BATON's index of the class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "BATON's names")]
pub enum Action {
    Accelerating,
    Braking,
    CarFollowing,
    Cruising,
    LaneChange,
    Stopped,
    Turning,
}

impl Action {
    /// In the order of their indices.
    pub const ALL: [Self; 7] = [
        Self::Accelerating,
        Self::Braking,
        Self::CarFollowing,
        Self::Cruising,
        Self::LaneChange,
        Self::Stopped,
        Self::Turning,
    ];

    /// The first whose rule holds wins.
    pub(super) const BY_PRIORITY: [Self; 6] = [
        Self::Stopped,
        Self::LaneChange,
        Self::Turning,
        Self::Braking,
        Self::Accelerating,
        Self::CarFollowing,
    ];

    /// The paper asks for some of these to last a while. Its code does not.
    pub(super) fn holds(self, route: &Route, time: f64) -> bool {
        let (value, flag) =
            (|channel| route.value_at(channel, time).unwrap_or(0.0), |channel| route.flag_at(channel, time));
        let (acceleration, steering) = (value(Channel::ACCELERATION), value(Channel::STEERING).abs());
        match self {
            Self::Stopped => value(Channel::SPEED) < 0.5,
            Self::LaneChange => {
                flag(Channel::LANE_CHANGE) || (Channel::BLINKERS.into_iter().any(flag) && steering > 5.0)
            }
            Self::Turning => steering > 10.0,
            Self::Braking => acceleration < -0.35 || flag(Channel::BRAKE_PRESSED),
            Self::Accelerating => acceleration > 0.37,
            Self::CarFollowing => {
                let near = route.value_at(Channel::LEAD_DISTANCE, time).is_some_and(|metres| metres < 60.0);
                flag(Channel::LEAD) && near && acceleration.abs() < 1.0
            }
            Self::Cruising => true,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Route {
    /// The middle of each whole second, and the action there.
    pub fn actions(&self) -> Vec<(f64, Action)> {
        let (start, end) = self.span();
        let action = |time| {
            Action::BY_PRIORITY
                .into_iter()
                .find(|action| action.holds(self, time))
                .unwrap_or(Action::Cruising)
        };
        (0..(end - start) as usize)
            .map(|second| start + second as f64 + 0.5)
            .map(|time| (time, action(time)))
            .collect()
    }
}
