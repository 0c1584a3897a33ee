//! What the monitor says at each tick.

use std::fmt;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::guards;
use crate::activity::{Activity, Mode};
use crate::alerts::{Advice, Alert, AlertDetail, Evidence};
use crate::camera::{Tick, seconds};
use crate::driver::{DriverState, Fault, Gaze, GazeZone};
use crate::perception::{Behaviour, Cue, Observation};
use crate::{Config, PerView, View};

/// Whether the driver could take over the car.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// A cue that readiness depends on is unseen: the head, or for a long time the eyes.
    Unseen(Cue),
    /// The eyes have been shut for about a second.
    EyesShut,
    /// The network's score is under a half.
    LowScore,
    /// A phone, a drink or food is in use.
    HoldingObject,
    /// The gaze has been off the road for a second.
    LookingAway,
    /// The driver is drowsy.
    Drowsy,
    /// The driver is in the middle of a long yawn.
    Yawning,
}

impl Reason {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        use Fault::*;
        let faults = [Stalled, Dark, Frozen, TooSlow, Turned, NoDriver, Ambiguous];
        let cameras =
            View::ALL.into_iter().flat_map(move |view| faults.map(|fault| Self::Camera(view, fault)));
        let plain = [
            Self::WindowFilling,
            Self::EyesShut,
            Self::LowScore,
            Self::HoldingObject,
            Self::LookingAway,
            Self::Drowsy,
            Self::Yawning,
        ];
        plain.into_iter().chain(cameras).chain(Cue::ALL.map(Self::Unseen))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WindowFilling => write!(f, "window_filling"),
            Self::Camera(view, Fault::Stalled) => write!(f, "{view}_camera_stalled"),
            Self::Camera(view, Fault::Dark) => write!(f, "{view}_camera_dark"),
            Self::Camera(view, Fault::Frozen) => write!(f, "{view}_camera_frozen"),
            Self::Camera(view, Fault::TooSlow) => write!(f, "{view}_camera_too_slow"),
            Self::Camera(view, Fault::Turned) => write!(f, "{view}_camera_turned"),
            Self::Camera(view, Fault::NoDriver) => write!(f, "{view}_no_driver"),
            Self::Camera(view, Fault::Ambiguous) => write!(f, "{view}_needs_driver_side"),
            Self::Unseen(cue) => write!(f, "{cue}_unseen"),
            Self::EyesShut => write!(f, "eyes_shut"),
            Self::LowScore => write!(f, "low_score"),
            Self::HoldingObject => write!(f, "holding_object"),
            Self::LookingAway => write!(f, "looking_away"),
            Self::Drowsy => write!(f, "drowsy"),
            Self::Yawning => write!(f, "yawning"),
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::all()
            .find(|reason| reason.to_string() == name)
            .ok_or_else(|| D::Error::custom(format!("{name:?} is not a reason")))
    }
}

/// The verdict for one tick. It reads back from a line that `drivernet run --format jsonl` wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The tick's time, on the rig's clock.
    #[serde(rename = "time_s", with = "seconds")]
    pub time: Duration,
    /// The verdict.
    pub state: State,
    /// The network's probability that the driver is ready, or 0 if something measured says not; `None`
    /// when the state is unknown.
    pub readiness: Option<f32>,
    /// Empty when the state is ready.
    pub reasons: Vec<Reason>,
    /// The cues that no camera saw in the last half second, and so had no part in the verdict.
    pub unseen: Vec<Cue>,
    /// After this, with no newer decision, treat the state as unknown.
    #[serde(rename = "valid_until_s", with = "seconds")]
    pub valid_until: Duration,
    /// What the driver is doing. `None` if the recogniser is unsure, or the cameras cannot show it:
    /// telling one use of a device from another needs a view of the hands.
    pub activity: Option<Activity>,
    /// Of that activity.
    pub activity_probability: Option<f32>,
    /// Of that activity, if the paper gives it one.
    pub activity_mode: Option<Mode>,
    /// Where the driver looks; `None` if no camera can tell.
    pub gaze: Option<Gaze>,
    /// What they look at; `None` until a camera knows where the road is.
    pub gaze_zone: Option<GazeZone>,
    /// Whether the eyes are shut, if only to blink; `None` if they are unseen.
    pub eyes_shut: Option<bool>,
    /// Whether a hand is on the wheel; `None` if neither the car nor a camera can tell.
    pub hands_on_wheel: Option<bool>,
    /// The share of the last minute with the eyes shut; `None` until they have been seen for a while.
    pub perclos: Option<f32>,
    /// Whether the driver is known to be drowsy.
    #[serde(default)]
    pub drowsy: bool,
    /// What they are doing, or failing to.
    #[serde(default)]
    pub behaviours: Vec<Behaviour>,
    /// The alerts that hold now.
    #[serde(default)]
    pub alerts: Vec<Alert>,
    /// The same, each with its level and when it began.
    #[serde(default)]
    pub alert_details: Vec<AlertDetail>,
    /// Whether the driver has just looked up from an activity.
    #[serde(default)]
    pub road_check: bool,
    /// While a take-over request stands.
    pub advice: Option<Advice>,
    /// All that is believed of the driver. `run` writes it only with `--measurements`, and it is
    /// otherwise read back as nothing known.
    #[serde(default, rename = "measurements", skip_serializing_if = "knows_nothing")]
    pub driver: DriverState,
    /// What each camera saw at this tick.
    #[serde(skip)]
    pub observations: PerView<Box<Observation>>,
}

impl Decision {
    /// How long one stands. A tick waits up to 200 ms for a late camera, so the next is due by then.
    pub const VALID_FOR: Duration = Duration::from_millis(300);

    /// With no alerts and no observations.
    pub(crate) fn new(tick: Tick, driver: DriverState, config: &Config) -> Self {
        let (state, reasons) = guards::decide(&driver, &config.guards);
        let is_veto = |reason: &Reason| {
            use Reason::*;
            matches!(reason, EyesShut | Drowsy | LookingAway | HoldingObject | Yawning)
        };
        let score = driver.score.value.filter(|_| state != State::Unknown);
        Self {
            time: tick.time(),
            state,
            readiness: score.map(|score| if reasons.iter().any(is_veto) { 0.0 } else { score }),
            reasons,
            unseen: driver.unseen.clone(),
            valid_until: tick.time().saturating_add(Self::VALID_FOR),
            activity: driver.activity.value,
            activity_probability: driver.activity.value.map(|_| driver.activity.confidence),
            activity_mode: driver.activity.value.and_then(Activity::mode),
            gaze: driver.gaze.value,
            gaze_zone: driver.gaze_zone.value,
            eyes_shut: driver.eyes_shut.value.map(|shut| shut && !driver.lids_follow_glance),
            hands_on_wheel: driver.hands_on_wheel.value,
            perclos: driver.drowsiness.perclos,
            drowsy: driver.drowsiness.drowsy.value == Some(true),
            behaviours: driver.active_behaviours().collect(),
            alerts: Vec::new(),
            alert_details: Vec::new(),
            road_check: false,
            advice: None,
            driver,
            observations: PerView::default(),
        }
    }
}

fn knows_nothing(driver: &DriverState) -> bool {
    *driver == DriverState::default()
}

impl From<&Decision> for Evidence {
    fn from(decision: &Decision) -> Self {
        let Decision { time, state, hands_on_wheel, ref driver, .. } = *decision;
        Self { time, ready: state == State::Ready, driver: driver.clone(), hands_on_wheel, ..Self::default() }
    }
}
