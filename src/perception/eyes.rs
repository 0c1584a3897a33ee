//! Whether the driver's eyes are shut, and where they look.

use serde::{Deserialize, Serialize};

use super::round::Round;
use super::scene::Scene;
use crate::Result;
use crate::model::Role;
use crate::networks::{Detector, Direction, EyeCrop, EyeNet, EyeReading, HeadAngles, Label, Scope, sigmoid};

/// How far the lids of the eyes that can be seen are apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Eyelids {
    /// As a share of the distance between the eyes' outer corners.
    pub gap: f32,
    /// What the log odds of their being shut fall by if this driver's open eyes are half as wide as usual.
    pub narrow_logit: f32,
}

pub(super) fn read<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    match (round.model.network(Role::Eyes), round.model.network(Role::Eyes)) {
        (Some(network), _) => by_landmarks(round, network, scenes),
        (_, Some(network)) => by_detector(round, network, scenes),
        _ => Ok(()),
    }
}

/// The network's view of each eye and the gap between its lids are two opinions, whose log odds are added.
fn by_landmarks<'a>(round: &mut Round<'a>, network: &'a EyeNet, scenes: &[Scene<'a>]) -> Result<()> {
    let [hidden, min_span, max_turn, shut_logit, shut_gap, logit_per_gap] = round.model.thresholds(
        Role::Eyes,
        ["hidden", "span_pixels", "turned_away", "shut_logit", "shut_gap", "logit_per_gap"],
    )?;
    let crops = move |scene: &Scene| -> Vec<EyeCrop> {
        let both =
            scene.landmarks.iter().filter(|landmarks| landmarks.span() >= min_span).flat_map(EyeCrop::both);
        both.filter(|eye| {
            eye.turned_away() < max_turn && scene.picture.bounds().distance(eye.centre()) == 0.0
        })
        .collect()
    };
    round.ask(network, scenes, crops, move |scene, found| {
        let is_seen = |(_, eye): &(EyeCrop, EyeReading)| {
            sigmoid(eye.hidden_logit) < hidden && eye.shut_logit.is_finite()
        };
        let eyes: Vec<_> = crops(scene).into_iter().zip(found).filter(is_seen).collect();
        if eyes.is_empty() {
            return;
        }
        let mean = |value: &dyn Fn(&EyeCrop, &EyeReading) -> f32| {
            eyes.iter().map(|(crop, eye)| value(crop, eye)).sum::<f32>() / eyes.len() as f32
        };
        let gap = mean(&|crop, _| crop.gap());
        let shut = sigmoid(mean(&|_, eye| eye.shut_logit) - shut_logit + logit_per_gap * (shut_gap - gap));
        let gaze = Direction { yaw: mean(&|_, eye| eye.gaze.yaw), pitch: mean(&|_, eye| eye.gaze.pitch) };
        scene.seen.eyes_shut = Some(shut).filter(|shut| shut.is_finite());
        scene.seen.eyes = eyes.iter().map(|(crop, _)| crop.centre()).collect();
        scene.seen.eyelids = Some(Eyelids { gap, narrow_logit: logit_per_gap * shut_gap / 2.0 });
        scene.seen.gaze = Some(gaze).filter(|gaze| shut < 0.5 && (gaze.yaw + gaze.pitch).is_finite());
    });
    Ok(())
}

/// The best shut eye against the best open one, so that a wink or a hidden eye is not sleep.
fn by_detector<'a>(round: &mut Round<'a>, network: &'a Detector, scenes: &[Scene<'a>]) -> Result<()> {
    let [min_score, min_size, max_degrees] =
        round.model.thresholds(Role::Eyes, ["eye", "face_pixels", "face_degrees"])?;
    let frontal_face = |scene: &Scene| {
        let is_frontal =
            scene.seen.head.is_none_or(|head| head.degrees_from(HeadAngles::default()) <= max_degrees);
        scene.seen.face.filter(|face| is_frontal && face.size() >= min_size).map(Scope::Face)
    };
    round.ask(network, scenes, frontal_face, move |scene, found| {
        let [open, shut] = [Label::OpenEye, Label::ShutEye].map(|label| {
            found.iter().flatten().find(|found| network.label(found) == label).map_or(0.0, |eye| eye.score)
        });
        scene.seen.eyes_shut = (open.max(shut) >= min_score).then(|| shut / (open + shut));
    });
    Ok(())
}
