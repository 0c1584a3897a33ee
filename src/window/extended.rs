//! The extended inputs: every cue of every camera, in a form that carries from one cabin to another.
//!
//! Positions are from the driver's neck in units of their own size, hands also from the wheel, and
//! the head from the road ahead where that is known. All is mirrored to one side. Each value comes
//! with a flag that says whether it was seen.

use super::inputs::Rows;
use crate::frame::{Point, Rect};
use crate::perception::{Behaviour, HeadAngles, Joint, ObjectKind, Observation};
use crate::readiness::{Inputs, Stream};
use crate::{Rig, Side, View};

/// From the nose to the hips. Legs are rarely in view, and detectors guess at them.
const JOINTS: usize = Joint::Hip as usize + 2;
/// Brings the head's direction to about the spread of the other inputs.
const HEAD_GAIN: f32 = 3.0;

/// Writes one camera's share of each stream.
pub(super) fn fill(
    view: View,
    rig: &Rig,
    seen: &[Option<&Observation>],
    [body, head, hands]: &mut [Rows; 3],
) {
    let mirror = match view {
        View::Side => faces_left(seen),
        View::Front | View::Shoulder => rig.driver_side == Some(Side::Right),
    };
    let road_ahead = rig.cameras[view]
        .and_then(|camera| camera.road_ahead)
        .map(|angles| if mirror { angles.mirrored() } else { angles });
    // One size for the whole window, so that leaning and nodding show as movement.
    let unit = median(seen.iter().flatten().filter_map(|observation| size(observation)).collect());
    let start = |stream| view as usize * Inputs::Extended.width(stream) / View::ALL.len();

    for (tick, observation) in seen.iter().enumerate().filter_map(|(tick, seen)| Some((tick, (*seen)?))) {
        let observation = if mirror { &observation.clone().mirrored() } else { observation };
        let neck = unit.and_then(|unit| neck(observation, unit));
        let place = |point: Point| Some((point - neck?) * unit?.recip());
        body.set(tick, start(Stream::Body), body_values(observation, place));
        head.set(
            tick,
            start(Stream::Head),
            observation.head.into_iter().flat_map(|angles| head_values(angles, road_ahead)),
        );
        // The classifier looks only at some ticks, and what it found stands until it looks again.
        let held = seen[..=tick].iter().rev().find_map(|seen| held_values((*seen)?)).unwrap_or_default();
        hands.set(tick, start(Stream::Hands), hand_values(observation, place, unit).chain(held));
    }
}

/// Whether, in a side view, the front of the car is to the left: where the arms and the nose point.
fn faces_left(seen: &[Option<&Observation>]) -> bool {
    let vote = |observation: &&Observation| {
        let ahead = |from: Option<Point>, to: Option<Point>| Some((to?.x - from?.x) / size(observation)?);
        let body = observation.pose.iter().flat_map(|pose| {
            let from_neck = |joint| ahead(pose.middle(Joint::Shoulder), pose.middle(joint));
            [
                from_neck(Joint::Wrist),
                from_neck(Joint::Elbow),
                from_neck(Joint::Knee),
                ahead(pose.middle(Joint::Ear), pose.nose()),
            ]
        });
        body.flatten().sum::<f32>() + observation.head.map_or(0.0, |head| 0.5 * head.axes()[2][0])
    };
    seen.iter().flatten().map(vote).sum::<f32>() < 0.0
}

/// Between the shoulders. One alone is half a body away from there, so the head is the better guide.
fn neck(observation: &Observation, unit: f32) -> Option<Point> {
    let [left, right] = Side::BOTH.map(|side| observation.pose?.joint(Joint::Shoulder, side));
    let below_head = || Some(head_box(observation)?.centre() + Point::new(0.0, unit));
    left.zip(right).map(|(left, right)| (left + right) * 0.5).or_else(below_head).or(left).or(right)
}

fn head_box(observation: &Observation) -> Option<Rect> {
    observation.face.or_else(|| observation.pose?.head())
}

/// About the distance from the neck to the eyes, from whichever measure the view shortens least.
fn size(observation: &Observation) -> Option<f32> {
    let joint = |joint, side| observation.pose?.joint(joint, side);
    let length = |from: Option<Point>, to: Option<Point>| Some(0.6 * from?.distance(to?));
    let [left, right] = Side::BOTH.map(|side| joint(Joint::Shoulder, side));
    let lengths = [
        observation.pose.and_then(|pose| pose.head()).or(observation.face).map(|head| 1.1 * head.size()),
        length(left, right),
        length(left, joint(Joint::Elbow, Side::Left)),
        length(right, joint(Joint::Elbow, Side::Right)),
    ];
    lengths.into_iter().flatten().reduce(f32::max).filter(|&size| size > 0.0)
}

fn median(mut values: Vec<f32>) -> Option<f32> {
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

fn flagged(point: Option<Point>) -> [f32; 3] {
    point.map_or([0.0; 3], |point| [1.0, point.x, point.y])
}

fn body_values(
    observation: &Observation,
    place: impl Fn(Point) -> Option<Point>,
) -> impl Iterator<Item = f32> {
    let joints = (0..JOINTS)
        .flat_map(move |index| flagged(observation.pose.and_then(|pose| place(pose.point(index)?))));
    [1.0].into_iter().chain(joints)
}

fn head_values(angles: HeadAngles, road_ahead: Option<HeadAngles>) -> [f32; 6] {
    let [_, crown, nose] = angles.axes_from(road_ahead.unwrap_or_default());
    [
        1.0,
        f32::from(road_ahead.is_some()),
        HEAD_GAIN * nose[0],
        HEAD_GAIN * nose[1],
        HEAD_GAIN * (1.0 - nose[2]),
        HEAD_GAIN * crown[0],
    ]
}

fn hand_values(
    observation: &Observation,
    place: impl Fn(Point) -> Option<Point>,
    unit: Option<f32>,
) -> impl Iterator<Item = f32> {
    let head = head_box(observation);
    let hands = Side::BOTH.map(|side| {
        let Some(hand) = observation.hand(side) else { return [0.0; 12] };
        let (centre, joint) = (hand.rect.centre(), |joint| observation.pose?.joint(joint, side));
        let step_from = |from: Option<Point>| Some((centre - from?) * unit?.recip());
        let length = |step: Point| step.distance(Point::default());
        let [placed, x, y] = flagged(place(centre));
        let from_head = step_from(head.map(|head| head.centre()));
        let near_head = from_head.map_or(0.0, |step| (2.0 - length(step)).max(0.0));
        // An arm that steers is stretched out, and one that holds something is bent.
        let reach = step_from(joint(Joint::Shoulder)).map_or(0.0, length);
        let [from_head, forearm] = [from_head, step_from(joint(Joint::Elbow))].map(Option::unwrap_or_default);
        let on_wheel = hand.on_wheel.map_or(0.0, |on| if on { 1.0 } else { -1.0 });
        let from_wheel = observation
            .wheel
            .map_or(Point::default(), |wheel| (centre - wheel.centre()) * (2.0 / wheel.size()));
        [
            placed,
            x,
            y,
            from_head.x,
            from_head.y,
            near_head,
            reach,
            forearm.x,
            forearm.y,
            on_wheel,
            from_wheel.x,
            from_wheel.y,
        ]
    });
    hands.into_iter().flatten()
}

/// A flag, and then how surely a device and a drink are held; `None` if they were not looked for.
fn held_values(observation: &Observation) -> Option<[f32; 3]> {
    let [device, drink] = if observation.searched {
        [false, true].map(|drink| {
            let own = observation.held().filter(|object| (object.kind == ObjectKind::Drink) == drink);
            own.map(|object| object.score).reduce(f32::max)
        })
    } else {
        observation.behaviours.get(&Behaviour::Phone)?;
        [Behaviour::Phone, Behaviour::Drinking]
            .map(|behaviour| observation.behaviours.get(&behaviour).copied().filter(|&score| score > 0.5))
    };
    let value = |score: Option<f32>| score.map_or(0.0, |score| 1.0 + 2.0 * score);
    Some([1.0, value(device), value(drink)])
}
