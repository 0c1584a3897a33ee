//! What the driver is busy with: a phone, a drink, food or a cigarette.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::scene::{Scene, ask};
use super::{ObjectKind, Presence};
use crate::frame::{Point, Rect};
use crate::model::{Architecture, Role};
use crate::networks::{EfficientNet, sigmoid};
use crate::{Model, Result, View};

/// The side of the classifier's crop, and how far its middle is below the face's, in faces.
const CROP: f32 = 3.5;
const BELOW_FACE: f32 = 0.7;
/// A hand this near to the mouth, in faces, could be putting something into it.
const AT_MOUTH: f32 = 0.9;

/// Something that a driver is doing, or failing to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Behaviour {
    /// Using a phone, in the hand or at the ear.
    Phone,
    /// Drinking.
    Drinking,
    /// Eating.
    Eating,
    /// Smoking.
    Smoking,
    /// Yawning.
    Yawning,
    /// Wearing no seat belt. Only the car's own signal shows this.
    NoBelt,
}

impl fmt::Display for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn crop(scene: &Scene) -> Option<Rect> {
    let face = scene.seen.face.or(scene.driver.map(|driver| driver.head))?;
    let centre = face.centre() + Point::new(0.0, BELOW_FACE * face.size());
    Some(Rect::around(centre, CROP * face.size(), CROP * face.size()))
}

/// How well a camera shows what the driver does: with a face, from the front or side, and with little cut off.
fn merit(scene: &Scene) -> Option<f32> {
    let crop = crop(scene).filter(|_| scene.seen.driver == Presence::Present)?;
    let inside = crop.clipped(&scene.picture.bounds()).overlap(&crop);
    Some(inside + f32::from(scene.seen.face.is_some()) + f32::from(scene.view != View::Shoulder))
}

fn has_hand_at_mouth(scene: &Scene) -> bool {
    scene.seen.face.is_some_and(|face| {
        let mouth = face.centre() + Point::new(0.0, 0.25 * face.size());
        scene.seen.hands.iter().any(|hand| hand.rect.distance(mouth) < AT_MOUTH * face.size())
    })
}

pub(super) fn classify(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    let record = model.bundle().network(Role::Behaviours);
    let (Some(network), Some((Architecture::EfficientNet(classes), thresholds))) = (
        model.network::<EfficientNet>(Role::Behaviours),
        record.map(|record| (&record.architecture, &record.thresholds)),
    ) else {
        scenes.iter_mut().for_each(by_objects);
        return Ok(());
    };
    let last = scenes.iter().filter_map(|scene| scene.memory.classified).max();
    let due = scenes.iter().filter(|scene| scene.is_due(last, scene.config.behaviours.look_every_s));
    let best = due.filter_map(|scene| Some((merit(scene)?, scene.view))).max_by(|a, b| a.0.total_cmp(&b.0));
    let wanted = |scene: &Scene| crop(scene).filter(|_| best.is_some_and(|(_, view)| view == scene.view));
    ask(network, scenes, wanted, |scene, found| {
        scene.memory.classified = Some(scene.tick);
        let known = [
            (Behaviour::Phone, "phone"),
            (Behaviour::Drinking, "drink"),
            (Behaviour::Eating, "eat"),
            (Behaviour::Smoking, "smoke"),
        ];
        for (behaviour, name) in known {
            // A class with no threshold is not good enough to report.
            let Some(threshold) = thresholds.get(name) else { continue };
            let odds = |wanted: bool| -> f32 {
                let own =
                    classes.iter().zip(&found[0]).filter(|(class, _)| class.starts_with(name) == wanted);
                own.map(|(_, logit)| logit.exp()).sum()
            };
            let score = sigmoid((odds(true) / odds(false)).ln() - threshold);
            let is_possible = behaviour == Behaviour::Phone || has_hand_at_mouth(scene);
            scene
                .seen
                .behaviours
                .extend(score.is_finite().then_some((behaviour, if is_possible { score } else { 0.0 })));
        }
    })
}

/// With no classifier, a phone or a drink that a detector finds in a hand is in use.
fn by_objects(scene: &mut Scene) {
    for (behaviour, kind) in [(Behaviour::Phone, ObjectKind::Phone), (Behaviour::Drinking, ObjectKind::Drink)]
    {
        let best = scene
            .seen
            .held()
            .filter(|object| object.kind == kind)
            .map(|object| object.score)
            .reduce(f32::max);
        let score = best.map_or(0.0, |score| 0.5 + score / 2.0);
        scene.seen.behaviours.extend(scene.seen.searched.then_some((behaviour, score)));
    }
}
