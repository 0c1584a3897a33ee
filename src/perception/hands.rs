//! The driver's hands, the wheel, and whether the one is on the other.

use serde::{Deserialize, Serialize};

use super::occupants::Occupant;
use super::round::Round;
use super::scene::Scene;
use super::{Pose, Presence};
use crate::frame::Rect;
use crate::model::Role;
use crate::networks::{Detection, Detector, Label, Scope};
use crate::{Result, Side, View};

/// Distances here are in head sizes, about 20 cm.
const HAND_SIZE: f32 = 0.6;
/// How far from where its arm puts it a detected hand can be.
const WRIST_TO_HAND: f32 = 1.5;
/// How far past the rim the middle of a hand on it can be, in that hand's sizes.
const REACH: f32 = 0.3;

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

/// A shoulder camera may see nothing of the driver but their hands.
fn may_show_hands(scene: &Scene) -> bool {
    scene.driver.is_some() || (scene.view == View::Shoulder && scene.others.is_empty())
}

/// It looks before the driver is found, so that it need not wait for that.
pub(super) fn detect<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let [for_hands, for_wheel] = [Role::Hands, Role::Wheel].map(|role| round.model.network::<Detector>(role));
    let [least] = for_wheel.map_or(Ok([1.0]), |_| round.model.thresholds(Role::Wheel, ["wheel"]))?;
    let best_wheel = move |network: &Detector, found: &[Detection]| {
        found
            .iter()
            .find(|found| network.label(found) == Label::Wheel && found.score > least)
            .map(|wheel| wheel.rect)
    };
    let is_one = for_hands.zip(for_wheel).is_some_and(|(hands, wheel)| std::ptr::eq(hands, wheel));
    if let Some(network) = for_hands {
        round.ask(
            network,
            scenes,
            |scene| scene.is_body_due.then_some(Scope::Whole),
            move |scene, found| {
                let body = &mut scene.memory.body;
                body.hands = found.concat();
                body.wheel = if is_one { best_wheel(network, &body.hands) } else { body.wheel };
            },
        );
    }
    if let Some(network) = for_wheel.filter(|_| !is_one) {
        let whole = |scene: &Scene| (scene.is_body_due && scene.seen.wheel.is_none()).then_some(Scope::Whole);
        round.ask(network, scenes, whole, move |scene, found| {
            scene.memory.body.wheel = best_wheel(network, &found.concat())
        });
    }
    Ok(())
}

/// Which of the hands that were last detected are the driver's.
pub(super) fn assign(round: &mut Round, scenes: &mut [Scene]) -> Result<()> {
    let (model, for_hands) = (round.model, round.model.network::<Detector>(Role::Hands));
    let [at_wheel, loose] =
        for_hands.map_or(Ok([1.0; 2]), |_| model.thresholds(Role::Hands, ["hand", "loose_hand"]))?;
    for scene in scenes.iter_mut().filter(|scene| may_show_hands(scene)) {
        scene.seen.wheel = scene.seen.wheel.or(scene.memory.body.wheel);
        let on_wheel = |rect: &Rect| scene.seen.wheel.map(|wheel| is_on_wheel(rect, &wheel));
        let as_hand = |found: &Detection| {
            let Label::Hand(side) = for_hands?.label(found) else { return None };
            let least = if on_wheel(&found.rect) == Some(true) { at_wheel } else { loose };
            (found.score > least).then_some((side, found.rect))
        };
        let detected: Vec<_> = scene.memory.body.hands.iter().filter_map(as_hand).collect();
        let hands = of_driver(&detected, scene.view, scene.driver.as_ref(), &scene.others).into_iter();
        scene.seen.hands = hands.map(|hand| Hand { on_wheel: on_wheel(&hand.rect), ..hand }).collect();
        if scene.driver.is_none() && !scene.seen.hands.is_empty() {
            scene.seen.driver = Presence::Present;
        }
    }
    Ok(())
}

/// The driver's hands, given those that a detector found, the best first, each with the side that
/// its class says. A hand that it missed is placed at the wrist.
fn of_driver(
    found: &[(Option<Side>, Rect)],
    view: View,
    driver: Option<&Occupant>,
    others: &[Occupant],
) -> Vec<Hand> {
    let detected = from_detections(found, view, driver, others);
    let guessed =
        driver.and_then(|driver| Some(from_wrists(&driver.pose?, driver.head.size()))).unwrap_or_default();
    let hand = |side| {
        let [detected, guessed] =
            [&detected, &guessed].map(|hands| hands.iter().find(|hand| hand.side == side));
        // A detector may find one hand twice while it misses the other, whose arm is plainly elsewhere.
        let disagree = detected.zip(guessed).is_some_and(|(detected, guessed)| {
            detected.rect.centre().distance(guessed.rect.centre())
                > WRIST_TO_HAND / HAND_SIZE * guessed.rect.size()
        });
        detected.filter(|_| view == View::Shoulder || !disagree).or(guessed).copied()
    };
    Side::BOTH.into_iter().filter_map(hand).collect()
}

fn from_wrists(pose: &Pose, head_size: f32) -> Vec<Hand> {
    let size = HAND_SIZE * head_size;
    let hand = |side| Some(Hand { side, rect: Rect::around(pose.hand(side)?, size, size), on_wheel: None });
    Side::BOTH.into_iter().filter_map(hand).collect()
}

fn from_detections(
    found: &[(Option<Side>, Rect)],
    view: View,
    driver: Option<&Occupant>,
    others: &[Occupant],
) -> Vec<Hand> {
    let to_wrist = |person: &Occupant, side, rect: &Rect| {
        let wrist = person.pose.and_then(|pose| pose.hand(side));
        wrist.map_or(f32::INFINITY, |wrist| wrist.distance(rect.centre()) / person.head.size())
    };
    let to_person = |person: &Occupant, rect: &Rect| {
        to_wrist(person, Side::Left, rect).min(to_wrist(person, Side::Right, rect))
    };
    let is_drivers = |(_, rect): &&(Option<Side>, Rect)| {
        let to_driver = driver.map_or(f32::INFINITY, |driver| to_person(driver, rect));
        // Except from behind, where arms are hidden, a hand far from both wrists is something else.
        let astray = |driver: &Occupant| {
            Side::BOTH
                .iter()
                .all(|&side| (WRIST_TO_HAND..f32::INFINITY).contains(&to_wrist(driver, side, rect)))
        };
        (view == View::Shoulder || !driver.is_some_and(astray))
            && !others.iter().any(|other| to_person(other, rect) < to_driver.min(WRIST_TO_HAND))
    };
    let mut own: Vec<_> = found.iter().filter(is_drivers).take(2).copied().collect();
    // The picture's order decides only when nothing else does. Seen from behind, left is left.
    own.sort_by(|a, b| a.1.centre().x.total_cmp(&b.1.centre().x));
    if view != View::Shoulder {
        own.reverse();
    }

    let cost = |sides: [Side; 2]| -> f32 {
        let cost_of = |(&(class, rect), side): (&(Option<Side>, Rect), Side)| {
            let against_class = if class == Some(side.opposite()) { WRIST_TO_HAND } else { 0.0 };
            against_class + driver.map_or(0.0, |driver| to_wrist(driver, side, &rect).min(WRIST_TO_HAND))
        };
        own.iter().zip(sides).map(cost_of).sum()
    };
    let crossed = [Side::Right, Side::Left];
    let sides = if cost(crossed) < cost(Side::BOTH) { crossed } else { Side::BOTH };
    own.iter().zip(sides).map(|(&(_, rect), side)| Hand { side, rect, on_wheel: None }).collect()
}

/// Whether a hand reaches the ellipse that fills the wheel's box. A hand is about a third of a wheel;
/// a larger box has something in it, and reaches no further for that.
pub(super) fn is_on_wheel(hand: &Rect, wheel: &Rect) -> bool {
    let (offset, reach) = (hand.centre() - wheel.centre(), REACH * hand.size().min(wheel.size() / 3.0));
    (offset.x / (wheel.width() / 2.0 + reach)).hypot(offset.y / (wheel.height() / 2.0 + reach)) <= 1.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Point;
    use crate::perception::Keypoint;

    fn square(x: f32, y: f32, size: f32) -> Rect {
        Rect::around(Point::new(x, y), size, size)
    }

    fn person(left_wrist: f32, right_wrist: f32) -> Occupant {
        let mut pose = Pose([Keypoint::default(); 17]);
        (pose.0[9], pose.0[10]) = ([left_wrist, 400.0, 1.0].into(), [right_wrist, 400.0, 1.0].into());
        Occupant { head: square(300.0, 100.0, 100.0), face: None, pose: Some(pose) }
    }

    #[test]
    fn left_and_right_stay_put_with_one_hand_two_or_crossed() {
        let sides_at = |xs: &[f32], driver: Occupant| {
            let found: Vec<_> = xs.iter().map(|&x| (None, square(x, 400.0, 60.0))).collect();
            let hands = from_detections(&found, View::Shoulder, Some(&driver), &[person(900.0, 990.0)]);
            hands.iter().map(|hand| (hand.rect.centre().x, hand.side)).collect::<Vec<_>>()
        };
        assert_eq!(sides_at(&[400.0], person(200.0, 400.0)), [(400.0, Side::Right)]);
        assert_eq!(
            sides_at(&[900.0, 400.0, 200.0], person(200.0, 400.0)),
            [(200.0, Side::Left), (400.0, Side::Right)]
        );
        assert_eq!(
            sides_at(&[280.0, 340.0], person(340.0, 280.0)),
            [(280.0, Side::Right), (340.0, Side::Left)]
        );
    }

    #[test]
    fn a_hand_that_is_missed_or_found_far_from_its_arm_is_at_its_wrist() {
        let places = |xs: &[f32]| {
            let found: Vec<_> = xs.iter().map(|&x| (None, square(x, 400.0, 60.0))).collect();
            let hands = of_driver(&found, View::Side, Some(&person(100.0, 500.0)), &[]);
            hands.iter().map(|hand| hand.rect.centre().x).collect::<Vec<_>>()
        };
        assert_eq!(
            [places(&[]), places(&[900.0]), places(&[530.0]), places(&[530.0, 570.0])],
            [[100.0, 500.0], [100.0, 500.0], [100.0, 530.0], [100.0, 530.0]]
        );
    }
}
