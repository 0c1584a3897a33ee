//! One camera's picture while the cues of a tick are measured in it, and how a cue asks its network.

use super::landmarks::FollowedFace;
use super::occupants::Occupant;
use super::orientation::Orientation;
use super::seat::Seat;
use super::second_opinion::{Look, Pace};
use super::{Object, Observation};
use crate::camera::Tick;
use crate::frame::{Picture, Rect};
use crate::networks::{Detection, Landmarks, OnCrops};
use crate::{Config, Model, Result, View};

/// One step of a tick, for every camera at once.
pub(super) type Measure = fn(&Model, &mut [Scene]) -> Result<()>;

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
    /// Whether the whole picture is searched for people. If not, `faces` is only the one that is followed.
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

    /// The driver's head; or from behind, where it may be out of the picture, a box of its size at a hand.
    pub(super) fn head(&self) -> Option<Rect> {
        self.driver.map(|driver| driver.head).or_else(|| Some(self.seen.hands.first()?.rect.squared(1.5)))
    }
}

/// Whether it is a slow cue's turn. Those of different `phase` take turns, so that no tick has them all.
pub(super) fn is_turn(tick: Tick, last: Option<Tick>, period_s: f32, phase: usize) -> bool {
    let period = ((period_s / Tick::SECONDS).round() as u64).max(1);
    tick.0 % period == phase as u64 % period
        || last.is_none_or(|last| tick.0.saturating_sub(last.0) >= period)
}

/// Takes the `crops` of every scene through a network together, and has each scene that wanted any `read` its own.
pub(super) fn ask<'a, N: OnCrops, C: IntoIterator<Item = N::Crop>>(
    network: &N,
    scenes: &mut [Scene<'a>],
    crops: impl Fn(&Scene<'a>) -> C,
    mut read: impl FnMut(&mut Scene<'a>, Vec<N::Found>),
) -> Result<()> {
    let wanted: Vec<Vec<_>> = scenes
        .iter()
        .map(|scene| crops(scene).into_iter().map(|crop| (scene.picture, crop)).collect())
        .collect();
    let counts: Vec<_> = wanted.iter().map(Vec::len).collect();
    let mut found = network.on_crops(&Vec::from_iter(wanted.into_iter().flatten()))?.into_iter();
    for (scene, count) in scenes.iter_mut().zip(counts).filter(|&(_, count)| count > 0) {
        read(scene, found.by_ref().take(count).collect());
    }
    Ok(())
}
