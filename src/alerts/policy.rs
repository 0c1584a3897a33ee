//! Which alerts there are, and after how long.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

/// Something to warn the driver of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Alert {
    /// The eyes have been off the road for the first of [`Policy::eyes_off`].
    EyesOnRequest,
    /// For the second.
    EyesOnEscalation,
    /// For the third: the driver must take direct control.
    DirectControl,
    /// They have looked down for too long at this speed.
    Addw,
    /// One glance away has been too long.
    LongDistraction,
    /// Glances away have added up to too much of the last 30 s.
    AccumulatedDistraction,
    /// The eyes have been shut for a moment.
    Microsleep,
    /// And for longer.
    Sleep,
    /// A camera does not show the driver.
    CameraBlocked,
    /// An activity has gone on for too long with no look at the road.
    CheckTheRoad,
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How long each thing may go on. `None` turns its alert off.
///
/// The presets' timings are from second-hand accounts of each rule, and none is a claim of conformity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// Above 10 km/h.
    pub eyes_off: Option<[Duration; 3]>,
    /// From 50 km/h, and from 20.
    pub addw: Option<[Duration; 2]>,
    /// Above 20 km/h.
    pub long_distraction: Option<Duration>,
    /// Within 30 s, above 20 km/h.
    pub accumulated_distraction: Option<Duration>,
    /// At any speed.
    pub microsleep: Option<Duration>,
    /// At any speed.
    pub sleep: Option<Duration>,
    /// At any speed.
    pub camera_blocked: Option<Duration>,
    /// At any speed.
    pub road_check_reminder: Option<Duration>,
    /// From a take-over request to a minimum-risk manoeuvre.
    pub takeover_time: Duration,
}

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

impl Policy {
    /// Level 3, after UN R157: the driver may look away, but must stay awake and in view.
    ///
    /// Yang et al. ask for the reminder and give no time. This is about the shortest period that
    /// their drivers kept by themselves, 37 s.
    pub const R157: Self = Self {
        eyes_off: None,
        addw: None,
        long_distraction: None,
        accumulated_distraction: None,
        microsleep: None,
        sleep: Some(seconds(3)),
        camera_blocked: Some(seconds(2)),
        road_check_reminder: Some(seconds(40)),
        takeover_time: seconds(10),
    };
    /// Level 2, after UN R171.
    pub const R171: Self = Self {
        eyes_off: Some([seconds(5), seconds(8), seconds(13)]),
        road_check_reminder: None,
        ..Self::R157
    };
    /// After the EU's advanced driver distraction warning. It needs the speed.
    pub const ADDW: Self =
        Self { addw: Some([Duration::from_millis(3500), seconds(6)]), eyes_off: None, ..Self::R171 };
    /// After Euro NCAP's Driver Engagement protocol.
    pub const EURO_NCAP: Self = Self {
        long_distraction: Some(seconds(3)),
        accumulated_distraction: Some(seconds(10)),
        microsleep: Some(seconds(1)),
        addw: None,
        ..Self::ADDW
    };
    /// Every alert of the others.
    pub const ALL: Self = Self {
        eyes_off: Self::R171.eyes_off,
        addw: Self::ADDW.addw,
        road_check_reminder: Self::R157.road_check_reminder,
        ..Self::EURO_NCAP
    };
}
