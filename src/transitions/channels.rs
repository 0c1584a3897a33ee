//! BATON's 55 signals.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::text::plain;

/// Each of a route's files, and its channels.
pub(super) const FILES: [(&str, Range<usize>); 5] = [
    ("vehicle_dynamics.csv", 0..15),
    ("planning.csv", 15..23),
    ("radar.csv", 23..35),
    ("driver_state.csv", 35..49),
    ("imu.csv", 49..55),
];

#[rustfmt::skip]
const NAMES: [&str; 55] = [
    "vEgo", "aEgo", "steeringAngleDeg", "steeringTorque", "steeringPressed", "gas", "gasPressed", "brake",
    "brakePressed", "cruiseState_enabled", "cc_latActive", "leftBlinker", "rightBlinker", "actuators_accel",
    "cs_longControlState",
    "model_desiredCurvature", "model_desiredAcceleration", "laneLeft_prob", "laneRight_prob", "laneLeft_y",
    "laneRight_y", "laneChangeState", "hasLead",
    "leadOne_status", "leadOne_dRel", "leadOne_vRel", "leadOne_aRel", "leadOne_yRel", "leadOne_vLead",
    "leadTwo_status", "leadTwo_dRel", "leadTwo_vRel", "leadTwo_aRel", "leadTwo_yRel", "leadTwo_vLead",
    "face_yaw", "face_pitch", "face_roll", "face_pos_x", "face_pos_y", "faceProb", "leftEyeProb", "rightEyeProb",
    "leftBlinkProb", "rightBlinkProb", "sunglassesProb", "occludedProb", "readyProb_1", "notReadyProb_1",
    "accel_x", "accel_y", "accel_z", "gyro_x", "gyro_y", "gyro_z",
];

/// The nearest column of an OpenLKA log, judged by its name and values.
const OPENLKA: [(&str, &str); 15] = [
    ("cc_latActive", "op_lat_enable"),
    ("cruiseState_enabled", "acc_enable"),
    ("steeringAngleDeg", "op_state_steer_angle"),
    ("steeringTorque", "op_state_steer_torque"),
    ("gas", "state_gas_pos"),
    ("gasPressed", "state_gas_pressed"),
    ("actuators_accel", "act_ctrl_accel"),
    ("leadOne_status", "has_lead"),
    ("leadOne_dRel", "lead1_spacing"),
    ("leadOne_vLead", "vLead1"),
    ("laneChangeState", "op_lane_change_state"),
    ("laneLeft_prob", "op_lane_left_prob"),
    ("laneRight_prob", "op_lane_right_prob"),
    ("laneLeft_y", "op_left_laneline"),
    ("laneRight_y", "op_right_laneline"),
];

/// RG-HBT-Q's groups of signals: two for the first file, and one for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Group {
    EgoMotion,
    DriverInput,
    Planning,
    Radar,
    DriverMonitoring,
    Imu,
}

impl Group {
    pub(super) const ALL: [Self; 6] =
        [Self::EgoMotion, Self::DriverInput, Self::Planning, Self::Radar, Self::DriverMonitoring, Self::Imu];
}

/// One signal. It is parsed from, and shown as, its column's name in BATON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Channel(pub(super) usize);

impl Channel {
    pub(super) const SPEED: Self = Self(0);
    pub(super) const ACCELERATION: Self = Self(1);
    pub(super) const STEERING: Self = Self(2);
    pub(super) const BRAKE_PRESSED: Self = Self(8);
    pub(super) const ASSISTS: [Self; 2] = [Self(9), Self(10)];
    pub(super) const BLINKERS: [Self; 2] = [Self(11), Self(12)];
    pub(super) const PRESSES: [Self; 3] = [Self(4), Self(6), Self::BRAKE_PRESSED];
    pub(super) const LANE_CHANGE: Self = Self(21);
    pub(super) const LEAD: Self = Self(23);
    pub(super) const LEAD_DISTANCE: Self = Self(24);

    /// All of them, in BATON's order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..NAMES.len()).map(Self)
    }

    pub(super) fn name(self) -> &'static str {
        NAMES[self.0]
    }

    pub(super) fn openlka_name(self) -> &'static str {
        OPENLKA.iter().find(|(own, _)| *own == self.name()).map_or(self.name(), |(_, theirs)| theirs)
    }

    /// The index of its file in [`FILES`].
    pub(super) fn file(self) -> usize {
        FILES.iter().take_while(|(_, channels)| channels.end <= self.0).count()
    }

    /// Whether it says what the automation is doing, which would give a transition away.
    pub(super) fn is_automation(self) -> bool {
        matches!(self.0, 9 | 10 | 13 | 14)
    }

    /// Whether it shows the driver overriding the automation.
    pub(super) fn is_override(self) -> bool {
        (3..=8).contains(&self.0)
    }

    /// Whether the action labels are made from it.
    pub(super) fn is_in_action_rules(self) -> bool {
        matches!(self.0, 0..=2 | 8 | 11 | 12 | 21 | 23 | 24)
    }

    pub(super) fn group(self) -> Group {
        Group::ALL[if self.0 < 3 { 0 } else { 1 + self.file() }]
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Channel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::all().find(|channel| plain(channel.name()) == plain(name));
        found.ok_or_else(|| Error::Invalid(format!("{name:?} is not one of BATON's signals")))
    }
}

impl TryFrom<String> for Channel {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Channel> for String {
    fn from(channel: Channel) -> Self {
        channel.name().to_owned()
    }
}
