//! What the driver holds.

use serde::{Deserialize, Serialize};

use super::Hand;
use super::round::Round;
use super::scene::Scene;
use crate::Result;
use crate::frame::{Point, Rect};
use crate::model::Role;
use crate::networks::{Detector, Label, MAX_OVERLAP, ObjectKind, Scope, suppress};

/// How far from a hand's middle the edge of what it holds can be, in head sizes.
const GRIP: f32 = 0.35;
/// The side of the squares that are searched, in head sizes.
const SEARCH_SIZE: f32 = 3.0;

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

pub(super) fn find<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let model = round.model;
    let Some(network) = model.network::<Detector>(Role::Objects) else { return Ok(()) };
    let [min_score] = model.thresholds(Role::Objects, ["object"])?;
    let regions = |scene: &Scene| {
        scene
            .head()
            .filter(|_| scene.is_body_due)
            .map(|head| search_regions(&head, &scene.seen.hands))
            .into_iter()
            .flatten()
            .map(Scope::Near)
    };
    scenes.iter_mut().filter(|scene| scene.is_body_due).for_each(|scene| scene.memory.body.objects = None);
    round.ask(network, scenes, regions, move |scene, found| {
        let objects = suppress(found.concat(), MAX_OVERLAP).into_iter().filter_map(|found| {
            let Label::Object(kind) = network.label(&found) else { return None };
            let held = is_held(&found.rect, &scene.head()?, &scene.seen.hands);
            (found.score > min_score).then_some(Object { kind, rect: found.rect, score: found.score, held })
        });
        scene.memory.body.objects = Some(objects.collect());
    });
    Ok(())
}

/// What was last found stands until the next look.
pub(super) fn recall(_: &mut Round, scenes: &mut [Scene]) -> Result<()> {
    for scene in scenes.iter_mut().filter(|scene| scene.head().is_some()) {
        let objects = scene.memory.body.objects.clone();
        (scene.seen.searched, scene.seen.objects) = (objects.is_some(), objects.unwrap_or_default());
    }
    Ok(())
}

fn off_the_wheel(hands: &[Hand]) -> impl Iterator<Item = &Hand> {
    hands.iter().filter(|hand| hand.on_wheel != Some(true))
}

/// Squares that between them have the head, and each hand that could hold something, well inside.
///
/// A phone is a few pixels of a whole frame, where detectors miss it far more often than in a crop.
fn search_regions(head: &Rect, hands: &[Hand]) -> Vec<Rect> {
    let side = SEARCH_SIZE * head.size();
    let mut centres: Vec<Point> = Vec::new();
    for point in [head.centre()].into_iter().chain(off_the_wheel(hands).map(|hand| hand.rect.centre())) {
        if !centres.iter().any(|centre| centre.distance(point) < side / 4.0) {
            centres.push(point);
        }
    }
    centres.into_iter().map(|centre| Rect::around(centre, side, side)).collect()
}

/// Whether an object is in a hand, or against the head with the hand that holds it unseen.
fn is_held(object: &Rect, head: &Rect, hands: &[Hand]) -> bool {
    let could_be_held = hands.len() < 2 || off_the_wheel(hands).next().is_some();
    // Larger than anything that a hand holds, it is a screen of the car's.
    object.size() < 2.5 * head.size()
        && (off_the_wheel(hands).any(|hand| object.distance(hand.rect.centre()) < GRIP * head.size())
            || (could_be_held && head.distance(object.centre()) < GRIP * head.size()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Side;

    fn square(x: f32, y: f32, size: f32) -> Rect {
        Rect::around(Point::new(x, y), size, size)
    }

    #[test]
    fn a_phone_is_held_in_a_hand_or_at_the_ear_but_not_in_a_mount() {
        let head = square(300.0, 100.0, 100.0);
        let mut hands = [(Side::Left, 200.0), (Side::Right, 400.0)].map(|(side, x)| Hand {
            side,
            rect: square(x, 400.0, 60.0),
            on_wheel: None,
        });
        assert!(is_held(&square(420.0, 380.0, 50.0), &head, &hands));
        assert!(is_held(&square(355.0, 110.0, 50.0), &head, &hands));
        assert!(!is_held(&square(520.0, 380.0, 50.0), &head, &hands));
        assert_eq!(search_regions(&head, &hands).len(), 3);

        let wheel = square(300.0, 450.0, 220.0);
        hands
            .iter_mut()
            .for_each(|hand| hand.on_wheel = Some(crate::perception::hands::is_on_wheel(&hand.rect, &wheel)));
        assert!(!is_held(&square(450.0, 380.0, 50.0), &head, &hands));
        assert_eq!(search_regions(&head, &hands).len(), 1);
    }
}
