//! What lies in each direction from the road ahead.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::perception::Direction;
use crate::{Side, config};

/// Where the driver looks, by their eyes and head together, or by the head if the eyes are unseen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gaze {
    /// At the road.
    Road,
    /// At the lap, the console or the floor.
    Down,
    /// Anywhere else.
    Away,
}

/// What the driver looks at, in a typical car.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GazeZone {
    /// The road.
    Road,
    /// Any of the three mirrors.
    Mirror,
    /// The instruments behind the wheel.
    Cluster,
    /// The screen and the controls in the middle.
    CentreConsole,
    /// The lap, a knee or the floor.
    Lap,
    /// Either side window.
    SideWindow,
    /// Anything else, such as the roof or the passenger's seat.
    Other,
}

impl fmt::Display for Gaze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for GazeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Gaze {
    /// A head `alone` goes only part of the way down that the eyes do.
    pub(super) fn of(direction: Direction, alone: bool, settings: &config::Gaze) -> Self {
        let Direction { yaw, pitch } = direction;
        if yaw.abs() <= settings.road_yaw_deg
            && (-settings.road_up_deg..=settings.road_down_deg).contains(&pitch)
        {
            return Self::Road;
        }
        let reach = if alone { settings.head_to_gaze } else { 1.0 };
        let [_, up, ahead] = Direction { yaw, pitch: (reach * pitch).min(89.0) }.vector();
        let is_below_plane = -up > ahead * settings.down_plane_deg.to_radians().tan();
        if is_below_plane && yaw.abs() < settings.beside_deg { Self::Down } else { Self::Away }
    }
}

/// Each zone's degrees towards the middle of the car, and down. The first that fits is taken.
const ZONES: [(GazeZone, [f32; 2], [f32; 2]); 8] = [
    (GazeZone::Cluster, [-18.0, 15.0], [0.0, 32.0]),
    (GazeZone::Lap, [-40.0, 20.0], [32.0, 90.0]),
    (GazeZone::CentreConsole, [15.0, 55.0], [12.0, 90.0]),
    (GazeZone::Mirror, [20.0, 50.0], [-30.0, -3.0]),
    (GazeZone::Mirror, [-58.0, -20.0], [-8.0, 25.0]),
    (GazeZone::Mirror, [50.0, 70.0], [-5.0, 15.0]),
    (GazeZone::SideWindow, [-180.0, -58.0], [-25.0, 25.0]),
    (GazeZone::SideWindow, [55.0, 180.0], [-25.0, 20.0]),
];

impl GazeZone {
    pub(super) fn of(gaze: Gaze, Direction { yaw, pitch }: Direction, driver_side: Side) -> Self {
        let inboard = if driver_side == Side::Left { yaw } else { -yaw };
        let within = |[from, to]: [f32; 2], angle: f32| (from..=to).contains(&angle);
        let zone = ZONES.iter().find(|(_, across, down)| within(*across, inboard) && within(*down, pitch));
        if gaze == Gaze::Road { Self::Road } else { zone.map_or(Self::Other, |&(zone, ..)| zone) }
    }
}
