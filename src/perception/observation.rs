//! What one camera saw of the driver in one frame.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{HeadAngles, Pose};
use crate::Side;
use crate::frame::Rect;

/// Something that a camera may or may not see of a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cue {
    /// The joints of the body.
    Pose,
    /// The box of the face.
    Face,
    /// The angles of the head.
    Head,
    /// Whether the eyes are open.
    Eyes,
    /// The boxes of the hands.
    Hands,
    /// The box of the steering wheel.
    Wheel,
    /// What the driver holds.
    Objects,
}

impl Cue {
    /// Every cue.
    pub const ALL: [Self; 7] =
        [Self::Pose, Self::Face, Self::Head, Self::Eyes, Self::Hands, Self::Wheel, Self::Objects];
}

impl fmt::Display for Cue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["pose", "face", "head", "eyes", "hands", "wheel", "objects"][*self as usize])
    }
}

/// Whether the driver was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Nobody is in the driver's seat.
    #[default]
    Absent,
    /// There are several people, and nothing to tell which one drives. The rest of the observation
    /// is about the most prominent, and no decision reads it.
    Ambiguous,
    /// The rest of the observation is about the driver.
    Present,
}

/// One of the driver's hands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hand {
    /// Which.
    pub side: Side,
    /// Where.
    #[serde(rename = "box")]
    pub rect: Rect,
    /// `None` if the wheel's place is not known.
    pub on_wheel: Option<bool>,
}

/// What a driver may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObjectKind {
    /// A mobile phone.
    Phone,
    /// A tablet or laptop.
    Tablet,
    /// A cup, can or bottle.
    Drink,
    /// Anything printed.
    Book,
}

/// An object near the driver.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// What.
    pub kind: ObjectKind,
    /// Where.
    #[serde(rename = "box")]
    pub rect: Rect,
    /// The detector's confidence, from 0 to 1.
    pub score: f32,
    /// Whether it is in a hand or at the head, not in a mount or holder.
    pub held: bool,
}

/// What one camera saw of the driver in one frame, in the pixels of the upright picture.
///
/// What was not seen is absent, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observation {
    /// The picture's width.
    pub width: f32,
    /// The picture's height.
    pub height: f32,
    /// Whether the driver was found.
    pub driver: Presence,
    /// The box of the face.
    pub face: Option<Rect>,
    /// The angles of the head.
    pub head: Option<HeadAngles>,
    /// The probability that both eyes are shut, if they were seen.
    pub eyes_shut: Option<f32>,
    /// The joints.
    pub pose: Option<Pose>,
    /// The box of the steering wheel.
    pub wheel: Option<Rect>,
    /// The hands that were seen.
    pub hands: Vec<Hand>,
    /// Whether objects were looked for, without which an empty list means nothing.
    pub searched: bool,
    /// The objects near the head, and near hands that are not on the wheel.
    pub objects: Vec<Object>,
}

impl Observation {
    /// Whether the eyes are more likely shut than open; `None` if they were not seen.
    pub fn has_eyes_shut(&self) -> Option<bool> {
        self.eyes_shut.map(|probability| probability > 0.5)
    }

    /// Whether a cue was seen.
    pub fn has(&self, cue: Cue) -> bool {
        match cue {
            Cue::Pose => self.pose.is_some(),
            Cue::Face => self.face.is_some(),
            Cue::Head => self.head.is_some(),
            Cue::Eyes => self.eyes_shut.is_some(),
            Cue::Hands => !self.hands.is_empty(),
            Cue::Wheel => self.wheel.is_some(),
            Cue::Objects => self.searched,
        }
    }

    /// One hand, if it was seen.
    pub fn hand(&self, side: Side) -> Option<&Hand> {
        self.hands.iter().find(|hand| hand.side == side)
    }

    /// The objects that the driver holds.
    pub fn held(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| object.held)
    }

    /// What the mirror image would have shown.
    #[must_use]
    pub fn mirrored(mut self) -> Self {
        let width = self.width;
        self.head = self.head.map(HeadAngles::mirrored);
        self.pose = self.pose.map(|pose| pose.mirrored(width));
        self.hands.iter_mut().for_each(|hand| hand.side = hand.side.opposite());
        let hands = self.hands.iter_mut().map(|hand| &mut hand.rect);
        let objects = self.objects.iter_mut().map(|object| &mut object.rect);
        hands
            .chain(objects)
            .chain(&mut self.face)
            .chain(&mut self.wheel)
            .for_each(|rect| *rect = rect.mirrored(width));
        self
    }
}
