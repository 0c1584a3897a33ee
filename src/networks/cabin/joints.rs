//! One person's joints, from a heat map for each.

use candle_core::{Device, Tensor};

use super::{CabinLayout, CabinNet, STRIDE};
use crate::Result;
use crate::frame::{Picture, Placement, Point, Rect};
use crate::networks::crops::{Map, OnCrops};
use crate::networks::{Keypoint, Pose};
use crate::nn::Params;

const JOINTS: usize = 17;
const SIZE: (usize, usize) = (256, 224);
/// A face's size in the input, at which that holds outstretched arms.
const FACE: f32 = 30.0;
/// How far below the face the input's middle is, in faces.
const BELOW_FACE: f32 = 1.3;
/// The cells this near to a map's peak give the joint's place.
const PLACE_RADIUS: f32 = 1.5;
/// Those this near give its score: about half a face.
const SCORE_RADIUS: f32 = 2.5;
/// A cell whose logit is this far below the highest adds less than rounding does.
const NEGLIGIBLE: f32 = 20.0;

/// Finds the joints of one person. A cabin has few, so it looks at each by their face.
#[derive(Debug)]
pub struct CabinPose(CabinNet);

impl CabinPose {
    /// Builds the network from a bundle's tensors.
    pub fn load(params: &Params, layout: &CabinLayout) -> Result<Self> {
        layout.check_outputs(JOINTS)?;
        CabinNet::load(params, layout).map(Self)
    }
}

/// Around the person with this face; or with none, the one who fills the picture.
fn placement(picture: &Picture, face: Option<Rect>) -> Placement {
    let (bounds, width, height) = (picture.bounds(), SIZE.0 as f32, SIZE.1 as f32);
    let (middle, step) = match face {
        Some(face) => (face.centre() + Point::new(0.0, BELOW_FACE * face.size()), face.size() / FACE),
        None => (bounds.centre(), (bounds.width() / width).max(bounds.height() / height)),
    };
    Placement::stretched(Rect::around(middle, step * width, step * height), SIZE)
}

impl OnCrops for CabinPose {
    /// The person's face, if it is known.
    type Crop = Option<Rect>;
    type Found = Pose;

    fn device(&self) -> &Device {
        &self.0.device
    }

    fn inputs(&self, picture: &Picture, face: &Option<Rect>) -> Result<Vec<Tensor>> {
        self.0.input(picture, &placement(picture, *face))
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.0.forward(&inputs[0])?])
    }

    fn decode(&self, picture: &Picture, face: &Option<Rect>, outputs: &[Map]) -> Pose {
        let placement = placement(picture, *face);
        Pose(std::array::from_fn(|joint| {
            let Keypoint { point, score } = peak(&outputs[0], joint);
            let found = Keypoint { point: placement.point_in_picture(point * STRIDE as f32), score };
            Some(found)
                .filter(|&found| <[f32; 3]>::from(found).iter().all(|value| value.is_finite()))
                .unwrap_or_default()
        }))
    }
}

/// A map is a softmax over its cells and one more choice, whose logit is 0: the joint is not there.
fn peak(map: &Map, joint: usize) -> Keypoint {
    let logits = || map.values[joint..].iter().step_by(map.channels).copied().enumerate();
    let middle =
        |cell: usize| Point::new((cell % map.columns) as f32 + 0.5, (cell / map.columns) as f32 + 0.5);
    let highest = logits().fold(f32::NEG_INFINITY, |highest, (_, logit)| highest.max(logit));
    let best = middle(logits().rfind(|&(_, logit)| logit == highest).unwrap_or_default().0);
    let (mut all, mut near, mut nearest, mut sum) = ((-highest).exp(), 0.0, 0.0, Point::default());
    // A NaN is kept, and spoils the joint.
    for (cell, logit) in logits().filter(|&(_, logit)| logit > highest - NEGLIGIBLE || logit.is_nan()) {
        let middle = middle(cell);
        let (share, offset) = ((logit - highest).exp(), middle - best);
        let distance = offset.x.abs().max(offset.y.abs());
        all += share;
        near += if distance < SCORE_RADIUS { share } else { 0.0 };
        if distance < PLACE_RADIUS {
            (nearest, sum) = (nearest + share, sum + middle * share);
        }
    }
    Keypoint { point: sum * nearest.recip(), score: near / all }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peak_of(logits: &[(usize, f32)]) -> Keypoint {
        let mut values = vec![-30.0; 100];
        logits.iter().for_each(|&(cell, logit)| values[cell] = logit);
        peak(&Map { values, rows: 10, columns: 10, channels: 1 }, 0)
    }

    #[test]
    fn a_joint_lies_between_cells_and_is_doubted_if_it_could_be_elsewhere_or_nowhere() {
        let between = peak_of(&[(23, 20.0), (24, 20.0)]);
        assert!(between.point.distance(Point::new(4.0, 2.5)) < 1e-4 && between.score > 0.999);
        let either = peak_of(&[(23, 20.001), (88, 20.0)]);
        assert!(either.point.distance(Point::new(3.5, 2.5)) < 1e-4 && (either.score - 0.5).abs() < 1e-3);
        assert!((peak_of(&[(23, -(3f32.ln()))]).score - 0.25).abs() < 1e-4);
    }
}
