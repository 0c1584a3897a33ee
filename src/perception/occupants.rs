//! Joining the bodies and faces in a picture into people.

use super::{Detection, Joint, Pose};
use crate::View;
use crate::frame::{Point, Rect};

/// A person is looked for at no more faces than this.
pub(super) const MAX_PEOPLE: usize = 3;
/// Heads under this share of the largest one's size are in the back seat or outside.
const MIN_RELATIVE_SIZE: f32 = 1.0 / 3.0;

/// Somebody in a front seat.
#[derive(Clone, Copy, Debug)]
pub(super) struct Occupant {
    /// The face, or a guess at its place and size.
    pub head: Rect,
    pub face: Option<Rect>,
    pub pose: Option<Pose>,
}

/// The faces that are large enough to be in a front seat.
pub(super) fn largest_faces(faces: &[Detection]) -> impl Iterator<Item = &Detection> {
    let largest = faces.iter().map(|face| face.rect.size()).fold(0.0, f32::max);
    faces.iter().filter(move |face| face.rect.size() > MIN_RELATIVE_SIZE * largest)
}

/// The head that the camera seems to be pointed at: a large one, near the middle from left to right.
pub(super) fn most_prominent(heads: &[Rect], picture: &Rect) -> Option<usize> {
    let rank = |head: &Rect| head.size() * (1.0 - 2.0 * (head.centre().x / picture.width() - 0.5).abs());
    (0..heads.len()).max_by(|&a, &b| rank(&heads[a]).total_cmp(&rank(&heads[b])))
}

/// `bodies` and `faces` are sorted, the best first. `bodies` is `None` if they were not looked for.
/// A face with no body needs a score of `lone_face`.
pub(super) fn occupants(
    view: View,
    bodies: Option<&[Detection]>,
    faces: &[Detection],
    lone_face: f32,
) -> Vec<Occupant> {
    let same_head = |a: &Rect, b: &Rect| a.centre().distance(b.centre()) < 0.7 * a.size().max(b.size());
    let mut people: Vec<Occupant> = Vec::new();
    for body in bodies.unwrap_or_default() {
        let Ok(pose) = body.keypoints.as_slice().try_into().map(Pose) else { continue };
        // From behind, the head is often out of the picture. From elsewhere, that is somebody's arm.
        let unseen_head = || {
            let size = body.rect.size() / 4.0;
            (view == View::Shoulder)
                .then(|| Rect::around(Point::new(body.rect.centre().x, body.rect.top), size, size))
        };
        let head = pose
            .head()
            .or_else(unseen_head)
            .filter(|head| !people.iter().any(|other| same_head(head, &other.head)));
        people.extend(head.map(|head| Occupant { head, face: None, pose: Some(pose) }));
    }
    for face in faces {
        let distance = |person: &Occupant| person.head.centre().distance(face.rect.centre());
        let owner = people
            .iter_mut()
            .filter(|person| same_head(&person.head, &face.rect))
            .min_by(|a, b| distance(a).total_cmp(&distance(b)));
        match owner {
            Some(Occupant { face: Some(_), .. }) => {}
            Some(owner) => (owner.head, owner.face) = (face.rect, Some(face.rect)),
            // What a camera behind the driver sees of faces is in the mirrors.
            None if view != View::Shoulder && (bodies.is_none() || face.score >= lone_face) => {
                people.push(Occupant { head: face.rect, face: Some(face.rect), pose: None });
            }
            None => {}
        }
    }
    let largest = people.iter().map(|person| person.head.size()).fold(0.0, f32::max);
    people.retain(|person| person.head.size() > MIN_RELATIVE_SIZE * largest);
    people
}

/// A hand on the wheel can pass for a face: an unclear, smaller one, wholly below its owner's shoulders.
pub(super) fn drop_fists(people: &mut Vec<Occupant>, faces: &[Detection], clear_face: f32) {
    let all = people.clone();
    people.retain(|person| {
        let is_unclear = faces.iter().any(|face| person.face == Some(face.rect) && face.score < clear_face);
        let is_owner = |other: &Occupant| {
            let neck = other.pose.and_then(|pose| pose.middle(Joint::Shoulder));
            other.head.size() > person.head.size() && neck.is_some_and(|neck| neck.y < person.head.top)
        };
        !(is_unclear && all.iter().any(is_owner))
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::perception::Keypoint;

    #[test]
    fn an_unclear_face_in_the_lap_is_a_fist_but_a_clear_or_higher_one_is_somebody() {
        let mut pose = Pose([Keypoint::default(); 17]);
        (pose.0[5], pose.0[6]) = ([150.0, 220.0, 1.0].into(), [250.0, 220.0, 1.0].into());
        let driver = Occupant {
            head: Rect::around(Point::new(200.0, 100.0), 100.0, 100.0),
            face: None,
            pose: Some(pose),
        };
        let count = |y, score| {
            let rect = Rect::around(Point::new(500.0, y), 80.0, 80.0);
            let mut people = vec![driver, Occupant { head: rect, face: Some(rect), pose: None }];
            drop_fists(&mut people, &[Detection { rect, class: 0, score, keypoints: Vec::new() }], 0.8);
            people.len()
        };
        assert_eq!([count(300.0, 0.75), count(300.0, 0.85), count(240.0, 0.75)], [1, 2, 2]);
    }
}
