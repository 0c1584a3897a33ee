//! What a detector finds, and the removal of its duplicates.

use serde::{Deserialize, Serialize};

use crate::frame::{Picture, Placement, Point, Rect};

/// Suppression takes time in the square of this, and no scene has more.
const MAX_CANDIDATES: usize = 3000;

/// A point with the network's confidence in it. In files it is `[x, y, score]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f32; 3]", into = "[f32; 3]")]
pub struct Keypoint {
    /// Where it is.
    pub point: Point,
    /// From 0 to 1.
    pub score: f32,
}

impl From<[f32; 3]> for Keypoint {
    fn from([x, y, score]: [f32; 3]) -> Self {
        Self { point: Point::new(x, y), score }
    }
}

impl From<Keypoint> for [f32; 3] {
    fn from(Keypoint { point, score }: Keypoint) -> Self {
        [point.x, point.y, score]
    }
}

/// One thing that a detector found, in the picture's pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    /// Its box.
    pub rect: Rect,
    /// The index of its class.
    pub class: usize,
    /// From 0 to 1.
    pub score: f32,
    /// Joints or landmarks, if the detector has them.
    pub keypoints: Vec<Keypoint>,
}

impl Detection {
    /// Moves a detection from a network's input to the picture.
    pub(super) fn placed(mut self, placement: &Placement) -> Self {
        self.rect = placement.rect_in_picture(self.rect);
        self.keypoints
            .iter_mut()
            .for_each(|keypoint| keypoint.point = placement.point_in_picture(keypoint.point));
        self
    }

    fn is_finite(&self) -> bool {
        let keypoints = self.keypoints.iter().flat_map(|&keypoint| <[f32; 3]>::from(keypoint));
        <[f32; 4]>::from(self.rect).into_iter().chain([self.score]).chain(keypoints).all(f32::is_finite)
    }
}

/// Drops each detection that overlaps a better one of its class by more than `overlap`, and sorts
/// the rest, the best first.
pub(crate) fn suppress(mut candidates: Vec<Detection>, overlap: f32) -> Vec<Detection> {
    candidates.retain(Detection::is_finite);
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.truncate(MAX_CANDIDATES);

    let mut kept: Vec<Detection> = Vec::new();
    for candidate in candidates {
        if !kept
            .iter()
            .any(|better| better.class == candidate.class && better.rect.overlap(&candidate.rect) > overlap)
        {
            kept.push(candidate);
        }
    }
    kept
}

/// Moves detections from a network's input to the picture, and clips them to it.
pub(super) fn in_picture(found: Vec<Detection>, placement: &Placement, picture: &Picture) -> Vec<Detection> {
    let placed = found.into_iter().map(|found| found.placed(placement));
    placed.map(|found| Detection { rect: found.rect.clipped(&picture.bounds()), ..found }).collect()
}

pub(crate) fn logit(probability: f32) -> f32 {
    (probability / (1.0 - probability)).ln()
}

pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_measured_without_an_extra_pixel_and_only_within_a_class() {
        let found = |left: f32, class, score| Detection {
            rect: [left, 0.0, left + 2.0, 2.0].into(),
            class,
            score,
            keypoints: vec![],
        };
        // Those a pixel apart overlap by a third; with the extra pixel it would be a half.
        let candidates = vec![
            found(1.0, 0, 0.8),
            found(0.0, 0, 0.9),
            found(0.1, 0, 0.7),
            found(0.0, 1, 0.6),
            found(0.0, 1, f32::NAN),
        ];
        let scores: Vec<_> = suppress(candidates, 0.4).iter().map(|kept| kept.score).collect();
        assert_eq!(scores, [0.9, 0.8, 0.6]);
    }
}
