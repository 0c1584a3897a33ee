//! One camera's picture while the cues of a tick are measured in it.

use super::encoding::Encoding;
use super::landmarks::FollowedFace;
use super::occupants::Occupant;
use super::orientation::Orientation;
use super::seat::Seat;
use super::second_opinion::{Look, Pace};
use super::{Object, Observation};
use crate::camera::Tick;
use crate::frame::{Picture, Rect};
use crate::networks::{Detection, Landmarks};
use crate::{Config, View};

/// All that perception remembers of a camera: where to look next, and when.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub seat: Seat,
    pub face: Option<FollowedFace>,
    pub orientation: Orientation,
    /// When the whole picture was last searched for people.
    pub searched: Option<Tick>,
    /// When the classifier of behaviours last looked, in any camera.
    pub classified: Option<Tick>,
    /// The same for the large model, and its look until the scores are given out.
    pub consulted: Option<Tick>,
    pub look: Option<Look>,
    pub body: Body,
    pub encoding: Encoding,
}

/// What the networks for the body last found, which stands until they look again.
#[derive(Clone, Debug, Default)]
pub(super) struct Body {
    /// When that was, if it showed the driver alone, with no hand off the wheel.
    pub settled: Option<Tick>,
    pub people: Option<Vec<Detection>>,
    pub hands: Vec<Detection>,
    pub wheel: Option<Rect>,
    pub objects: Option<Vec<Object>>,
}

impl Memory {
    pub(super) fn new(view: View, side_known: bool) -> Self {
        let (seat, orientation) = (Seat::new(view, side_known), Orientation::default());
        Self {
            seat,
            face: None,
            orientation,
            searched: None,
            classified: None,
            consulted: None,
            look: None,
            body: Body::default(),
            encoding: Encoding::default(),
        }
    }
}

/// Every network sees a left-hand-drive car, so everything here is mirrored if the driver is on the right.
pub(super) struct Scene<'a> {
    pub view: View,
    pub tick: Tick,
    pub pace: Pace,
    pub picture: &'a Picture,
    pub config: &'a Config,
    pub memory: &'a mut Memory,
    /// Whether people were searched for. If not, `faces` is only the one that is followed.
    pub is_searched: bool,
    /// Whether the body is looked at. If not, it is as the memory has it.
    pub is_body_due: bool,
    /// The best first.
    pub faces: Vec<Detection>,
    /// The best first; `None` if they were not looked for.
    pub bodies: Option<Vec<Detection>>,
    pub driver: Option<Occupant>,
    pub others: Vec<Occupant>,
    /// Of the driver's face.
    pub landmarks: Option<Landmarks>,
    /// What has been found so far. It starts with the wheel, if the rig says where that is.
    pub seen: Observation,
}

impl Scene<'_> {
    /// Whether `period_s` has passed since something was `last` done.
    pub(super) fn is_due(&self, last: Option<Tick>, period_s: f32) -> bool {
        last.is_none_or(|last| self.tick.seconds_since(last) >= period_s)
    }

    /// The driver's face, if it was seen lately enough to be looked for where it was.
    pub(super) fn followed_face(&self) -> Option<FollowedFace> {
        self.memory.face.filter(|face| !self.is_due(Some(face.tick), self.config.cameras.hold_s))
    }

    /// The driver's head; or from behind, where it may be out of the picture, a box of its size at a hand.
    pub(super) fn head(&self) -> Option<Rect> {
        self.driver.map(|driver| driver.head).or_else(|| Some(self.seen.hands.first()?.rect.squared(1.5)))
    }
}

/// Whether it is a slow cue's turn. Those of different `phase` take turns, so that no tick has them all.
pub(super) fn is_turn(tick: Tick, last: Option<Tick>, period_s: f32, phase: usize) -> bool {
    let period = ((period_s / Tick::SECONDS).round() as u64).max(1);
    let wait = if tick.0 % period == phase as u64 % period { period / 2 } else { period };
    last.is_none_or(|last| tick.0.saturating_sub(last.0) >= wait)
}
