//! Pictures in, an [`Observation`] of the driver out; and each published detector by itself.

mod behaviour_names;
mod behaviours;
mod calibrate;
mod encoding;
mod eyes;
mod face;
mod hands;
mod head;
mod landmarks;
mod objects;
mod occupants;
mod orientation;
mod pose;
mod round;
mod scene;
mod seat;
mod second_opinion;
mod streams;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::behaviour_names::{Behaviour, BehaviourName};
pub(crate) use self::behaviours::looked_for;
#[cfg(feature = "train")]
pub(crate) use self::behaviours::merit;
pub use self::eyes::Eyelids;
pub use self::hands::Hand;
pub use self::objects::Object;
use self::round::Measure;
pub use self::seat::Presence;
pub use self::second_opinion::SecondOpinion;
pub use self::streams::Perception;
#[doc(hidden)]
pub use self::streams::Reading;
pub(crate) use self::streams::Readings;
use crate::Side;
use crate::frame::{Point, Rect};
#[doc(hidden)]
pub use crate::networks::{
    CabinLayout, CabinNet, EfficientNet, EyeNet, FaceMesh, SigLip, SigLipConfig, TddfaWidth, Yolo11Scale,
    YuNetMaps, coco_classes,
};
pub use crate::networks::{
    Detection, Direction, HeadAngles, Joint, Keypoint, Label, ObjectKind, Pose, Search, Tddfa, Yolo,
    YoloLayout, YuNet,
};

/// The steps of a tick, in rounds. What a step asks a network is answered at the end of its round, so each may read
/// what the rounds before it found. A step that needs an answer sooner, as after losing a face, is a rare one.
const ROUNDS: &[&[(Part, Measure)]] = &[
    &[
        (Part::Face, landmarks::follow),
        (Part::Face, face::find),
        (Part::Body, hands::detect),
        (Part::Context, encoding::encode),
    ],
    &[(Part::Face, face::find_lost), (Part::Face, orientation::check), (Part::Body, pose::estimate)],
    &[
        (Part::Body, pose::look_again),
        (Part::Body, face::find_from_behind),
        (Part::Face, seat::choose),
        (Part::Face, head::estimate),
        (Part::Body, hands::assign),
    ],
    &[
        (Part::Face, landmarks::find),
        (Part::Face, eyes::read),
        (Part::Body, objects::find),
        (Part::Body, behaviours::classify),
    ],
    &[
        (Part::Body, objects::recall),
        (Part::Body, behaviours::by_objects),
        (Part::Body, second_opinion::consult),
    ],
];

/// What a step is about. Whoever wants only the face does not pay for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Face,
    Body,
    /// The encoder, which only a stream needs.
    Context,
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
    /// The probability that both eyes are shut, if they were seen, for a driver with usual eyes.
    pub eyes_shut: Option<f32>,
    /// The middle of each eye that was judged, if landmarks show that.
    pub eyes: Vec<Point>,
    /// How far the lids are apart, if landmarks show that.
    pub eyelids: Option<Eyelids>,
    /// Where open eyes look, relative to the camera.
    pub gaze: Option<Direction>,
    /// The gap between the lips, over the width of the mouth.
    pub mouth_opening: Option<f32>,
    /// The joints.
    pub pose: Option<Pose>,
    /// The box of the steering wheel.
    pub wheel: Option<Rect>,
    /// The hands that were seen.
    pub hands: Vec<Hand>,
    /// Whether objects were looked for, without which an empty list means nothing.
    pub searched: bool,
    /// The objects near the head, and near hands that are not on the wheel. The embedded model looks for none.
    pub objects: Vec<Object>,
    /// A score from 0 to 1 for each behaviour that was looked for in this frame. Over a half, it was seen.
    pub behaviours: BTreeMap<Behaviour, f32>,
    /// The large model's, about once a second. In a stream it is of a frame half a second back.
    pub second_opinion: Option<SecondOpinion>,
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
            Cue::Objects => self.searched || !self.behaviours.is_empty(),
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
        self.gaze = self.gaze.map(|gaze| Direction { yaw: -gaze.yaw, ..gaze });
        self.pose = self.pose.map(|pose| pose.mirrored(width));
        self.eyes.iter_mut().for_each(|eye| eye.x = width - eye.x);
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
        self.serialize(f)
    }
}
