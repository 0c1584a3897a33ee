//! The alerts that there are.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Something to warn the driver of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Alert {
    /// The eyes have been off the road for too long.
    EyesOnRequest,
    /// They have not come back after that request.
    EyesOnEscalation,
    /// Nor after its escalation: the driver must take direct control.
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
    /// A phone is in use.
    Phone,
    /// The driver is drowsy.
    Drowsiness,
    /// They have not answered an alert about sleep or distraction.
    Unresponsive,
    /// Their eyes cannot be seen.
    EyesUnseen,
    /// Their belt is undone.
    NoBelt,
    /// Their hands have been off the wheel for too long.
    HandsOnRequest,
    /// They have not come back after that request.
    HandsOnEscalation,
    /// No request has been answered: the car should come to a controlled stop.
    Unavailability,
    /// There have been too many escalations: the assistance should stay off.
    LockedOut,
    /// There have been too few signs of life.
    AvailabilityWarning,
    /// The driver must take over: the seat is empty, the belt undone, or that warning unanswered.
    TransitionDemand,
}

impl Alert {
    /// The level that it starts at.
    pub(super) fn level(self) -> u8 {
        match self {
            Self::EyesOnRequest
            | Self::HandsOnRequest
            | Self::CheckTheRoad
            | Self::CameraBlocked
            | Self::EyesUnseen
            | Self::NoBelt
            | Self::LockedOut => 1,
            Self::DirectControl | Self::Sleep | Self::Unresponsive | Self::Unavailability => 3,
            _ => 2,
        }
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An alert that holds now. To sound each once, do so when `since` is the decision's time or `level` rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AlertDetail {
    /// Which.
    pub name: Alert,
    /// 1 is a notice or a first request, 2 a warning, and 3 an emergency.
    pub level: u8,
    /// When it began.
    #[serde(rename = "since_s", with = "crate::camera::seconds")]
    pub since: Duration,
}
