//! What can happen on a trip.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::Model;
use crate::camera::seconds;
use crate::model::Role;
use crate::perception::Behaviour;

/// What happened. It is shown and stored as one word, such as `sleep` or `phone`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// The eyes were shut for 3 s or more.
    Sleep,
    /// They were shut for less, but for longer than any blink.
    Microsleep,
    /// Slow closures, yawns and nods added up to a drowsy driver.
    Drowsiness,
    /// The driver was seen to look off the road, in one long glance or in many short ones.
    Distraction,
    /// They did something, or failed to. It goes by the behaviour's own name.
    Behaviour(Behaviour),
    /// A camera did not show the driver.
    CameraBlocked,
}

impl EventKind {
    /// The built-in kinds that a model cannot find, so that none found is not read as none happened. A car
    /// may say for itself whether the belt is fastened.
    pub fn not_looked_for(model: &Model, has_belt_signal: bool) -> Vec<Self> {
        use Behaviour::{NoBelt, Yawning};
        let in_pictures = model.behaviours();
        let is_looked_for = |behaviour: &Behaviour| {
            in_pictures.contains(behaviour)
                || (*behaviour == Yawning && model.has(Role::Landmarks))
                || (*behaviour == NoBelt && has_belt_signal)
        };
        let behaviours = Behaviour::BUILT_IN.into_iter().filter(|own| !is_looked_for(own));

        let of_eyes =
            [Self::Sleep, Self::Microsleep, Self::Drowsiness].into_iter().filter(|_| !model.has(Role::Eyes));
        let of_head = (!model.has(Role::Head)).then_some(Self::Distraction);
        of_eyes.chain(of_head).chain(behaviours.map(Self::Behaviour)).collect()
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sleep => f.pad("sleep"),
            Self::Microsleep => f.pad("microsleep"),
            Self::Drowsiness => f.pad("drowsiness"),
            Self::Distraction => f.pad("distraction"),
            Self::Behaviour(behaviour) => behaviour.fmt(f),
            Self::CameraBlocked => f.pad("camera_blocked"),
        }
    }
}

impl Serialize for EventKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One episode, on the clock of the decisions that it was found in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// When it began. A sleep begins when the eyes shut.
    #[serde(rename = "start_s", with = "seconds")]
    pub start: Duration,
    /// The first moment at which it no longer held.
    #[serde(rename = "end_s", with = "seconds")]
    pub end: Duration,
    /// The decision at which it had lasted long enough to count. That is the moment to show of it.
    #[serde(rename = "raised_s", with = "seconds")]
    pub raised: Duration,
    /// The mean strength of its evidence, from 0 to 1, in which a moment out of sight counts as 0.
    /// It ranks events of one kind, and is not a calibrated probability.
    pub confidence: f32,
    /// The car's speed when it was raised, if that is known.
    pub speed_kmh: Option<f32>,
}

/// How soon an episode counts as an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sensitivity {
    /// It must last half as long again.
    Low,
    /// When the monitor would raise an alert or report a behaviour.
    #[default]
    Normal,
    /// Two thirds as long is enough, if the monitor believes it by then.
    High,
}

impl Sensitivity {
    /// From the fewest events to the most.
    pub const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];

    /// What the configuration's timings are multiplied by.
    pub(super) fn factor(self) -> f32 {
        [1.5, 1.0, 2.0 / 3.0][self as usize]
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
