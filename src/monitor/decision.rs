//! What the monitor says at each tick.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use super::Gaze;
use crate::activity::{Activity, Mode};
use crate::perception::{Cue, Observation};
use crate::pipeline::Fault;
use crate::{PerView, View};

/// Whether the driver could take over the car.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// They could.
    Ready,
    /// They could not.
    NotReady,
    /// There is too little evidence. Treat it as not ready.
    Unknown,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["ready", "not_ready", "unknown"][*self as usize])
    }
}

/// Why a decision is not [`State::Ready`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The driver has not been in view for a whole window, at the start or after a gap.
    WindowFilling,
    /// A camera has no view of the driver.
    Camera(View, Fault),
    /// A cue that readiness depends on has not been seen for half a second.
    Unseen(Cue),
    /// The eyes have been shut for about a second.
    EyesShut,
    /// The network's score is under a half.
    LowScore,
    /// With a low score: the driver was holding something.
    HoldingObject,
    /// With a low score: the head was turned well away from the road.
    LookingAway,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WindowFilling => write!(f, "window_filling"),
            Self::Camera(view, Fault::Stalled) => write!(f, "{view}_camera_stalled"),
            Self::Camera(view, Fault::Dark) => write!(f, "{view}_camera_dark"),
            Self::Camera(view, Fault::Frozen) => write!(f, "{view}_camera_frozen"),
            Self::Camera(view, Fault::TooSlow) => write!(f, "{view}_camera_too_slow"),
            Self::Camera(view, Fault::NoDriver) => write!(f, "{view}_no_driver"),
            Self::Camera(view, Fault::Ambiguous) => write!(f, "{view}_needs_driver_side"),
            Self::Unseen(cue) => write!(f, "{cue}_unseen"),
            Self::EyesShut => write!(f, "eyes_shut"),
            Self::LowScore => write!(f, "low_score"),
            Self::HoldingObject => write!(f, "holding_object"),
            Self::LookingAway => write!(f, "looking_away"),
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The verdict for one tick.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// The tick's time, on the rig's clock.
    #[serde(rename = "time_s", serialize_with = "seconds")]
    pub time: Duration,
    /// The verdict.
    pub state: State,
    /// The network's probability that the driver is ready, or 0 while their eyes are shut; `None`
    /// when the state is unknown.
    pub readiness: Option<f32>,
    /// Empty when the state is ready.
    pub reasons: Vec<Reason>,
    /// The cues that no camera saw in the last half second, and so had no part in the verdict.
    pub unseen: Vec<Cue>,
    /// After this, with no newer decision, treat the state as unknown.
    #[serde(rename = "valid_until_s", serialize_with = "seconds")]
    pub valid_until: Duration,
    /// What the driver is doing. `None` if the recogniser is unsure, or the cameras cannot show it:
    /// telling one use of a device from another needs a view of the hands.
    pub activity: Option<Activity>,
    /// Of that activity.
    pub activity_probability: Option<f32>,
    /// Of that activity, if the paper gives it one.
    pub activity_mode: Option<Mode>,
    /// Where the head points, by its angles alone; `None` if no camera can tell.
    pub gaze: Option<Gaze>,
    /// Whether the eyes are shut, if only to blink; `None` if they are unseen.
    pub eyes_shut: Option<bool>,
    /// Whether a hand is on the wheel; `None` if no camera sees enough of both.
    pub hands_on_wheel: Option<bool>,
    /// What each camera saw at this tick.
    #[serde(skip)]
    pub observations: PerView<Box<Observation>>,
}

impl Decision {
    /// How long one stands. A tick waits up to 200 ms for a late camera, so the next is due by then.
    pub const VALID_FOR: Duration = Duration::from_millis(300);
}

fn seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    // Whole milliseconds over a thousand print as the decimal that they are.
    serializer.serialize_f64(time.as_millis() as f64 / 1000.0)
}
