//! A person's 17 joints, in COCO's order.

use serde::{Deserialize, Serialize};

use super::Keypoint;
use crate::Side;
use crate::frame::{Point, Rect};

/// Below this score a joint is a guess, and counts as absent.
const MIN_SCORE: f32 = 0.5;

/// A joint that a body has two of. The value is the index of the left one; the right is next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "parts of the body")]
pub enum Joint {
    Eye = 1,
    Ear = 3,
    Shoulder = 5,
    Elbow = 7,
    Wrist = 9,
    Hip = 11,
    Knee = 13,
    Ankle = 15,
}

/// The nose, then the left and right of each [`Joint`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pose(pub [Keypoint; 17]);

impl Pose {
    /// A joint by its index, if it was seen.
    pub fn point(&self, index: usize) -> Option<Point> {
        self.0.get(index).filter(|joint| joint.score >= MIN_SCORE).map(|joint| joint.point)
    }

    /// The nose, if it was seen.
    pub fn nose(&self) -> Option<Point> {
        self.point(0)
    }

    /// One joint, if it was seen.
    pub fn joint(&self, joint: Joint, side: Side) -> Option<Point> {
        self.point(joint as usize + side as usize)
    }

    /// The middle of those of a pair that were seen.
    pub fn middle(&self, joint: Joint) -> Option<Point> {
        Point::mean(Side::BOTH.into_iter().filter_map(|side| self.joint(joint, side)))
    }

    /// About where the face is, from the nose, eyes and ears.
    pub fn head(&self) -> Option<Rect> {
        let points = || (0..Joint::Shoulder as usize).filter_map(|index| self.point(index));
        let centre = Point::mean(points())?;
        let spread = points().flat_map(|a| points().map(move |b| a.distance(b))).fold(0.0, f32::max);
        let to_neck = self.middle(Joint::Shoulder).map_or(0.0, |neck| neck.distance(centre));
        let size = (1.3 * spread).max(0.75 * to_neck);
        (size > 0.0).then(|| Rect::around(centre, size, size))
    }

    /// The middle of a hand: a little past the wrist, in line with the forearm.
    pub fn hand(&self, side: Side) -> Option<Point> {
        let wrist = self.joint(Joint::Wrist, side)?;
        Some(self.joint(Joint::Elbow, side).map_or(wrist, |elbow| wrist + (wrist - elbow) * 0.3))
    }

    /// The pose in the mirror image of a picture `width` wide, where left and right change places.
    #[must_use]
    pub fn mirrored(mut self, width: f32) -> Self {
        self.0[1..].chunks_exact_mut(2).for_each(<[_]>::reverse);
        self.0.iter_mut().for_each(|joint| joint.point.x = width - joint.point.x);
        self
    }
}
