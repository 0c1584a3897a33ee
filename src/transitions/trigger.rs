//! What set a takeover off, by the rule of ADAS-TO, BATON's sibling data set.

use std::fmt;

use serde::Serialize;

use super::{Channel, Route};

const BEFORE_S: f64 = 0.2;
/// A press can reach the car's bus after the automation has let go.
const AFTER_S: f64 = 0.5;
/// Presses this close together count as one.
const TOGETHER_S: f64 = 0.05;
const ROUNDING_S: f64 = 1e-6;

/// The control that the driver pressed first, around a takeover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// The brake pedal.
    Brake,
    /// The steering wheel.
    Steer,
    /// The accelerator.
    Gas,
    /// Several at once.
    Mixed,
    /// None that the route records.
    System,
}

impl Trigger {
    /// The signals that a trigger is told from.
    pub const CHANNELS: [Channel; 3] = Channel::PRESSES;
    const OF_CHANNELS: [Self; 3] = [Self::Steer, Self::Gas, Self::Brake];

    pub(super) fn of(route: &Route, event_s: f64) -> Self {
        let first_press = |(channel, trigger)| {
            let (times, values) = route.channel(channel)?;
            let first = times.partition_point(|&time| time < event_s - BEFORE_S - ROUNDING_S);
            let rows = times.iter().zip(values).skip(first);
            let mut near = rows.take_while(|&(&time, _)| time <= event_s + AFTER_S + ROUNDING_S);
            near.find(|&(_, &value)| value >= 1.0).map(|(&time, _)| (time, trigger))
        };
        let mut presses: Vec<_> =
            Self::CHANNELS.into_iter().zip(Self::OF_CHANNELS).filter_map(first_press).collect();
        presses.sort_by(|a, b| a.0.total_cmp(&b.0));
        match presses[..] {
            [] => Self::System,
            [(first, _), (second, _), ..] if second - first <= TOGETHER_S + ROUNDING_S => Self::Mixed,
            [(_, trigger), ..] => trigger,
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["brake", "steer", "gas", "mixed", "system"][*self as usize])
    }
}
