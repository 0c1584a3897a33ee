//! The landmarks of the driver's face, followed from frame to frame, and the mouth that they show.

use super::Presence;
use super::round::Round;
use super::scene::Scene;
use crate::camera::Tick;
use crate::frame::{Point, Rect};
use crate::model::Role;
use crate::networks::{Detection, FaceMesh, HeadAngles, Landmarks};
use crate::{Result, View};

/// Landmarks whose middle or size is off by this share of a face's size have slipped from it.
const MAX_SLIP: f32 = 0.35;

/// The driver's face in the last frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct FollowedFace {
    pub tick: Tick,
    /// Only one camera has them.
    pub landmarks: Option<Landmarks>,
    /// The detector's box, which moves with the landmarks until it looks again.
    pub rect: Rect,
    pub has_body: bool,
}

fn moved_with(rect: Rect, before: &Landmarks, now: &Landmarks) -> Rect {
    let ((from, size_before), (to, size)) = (before.extent(), now.extent());
    let growth = size / size_before;
    Rect::around(to + (rect.centre() - from) * growth, rect.width() * growth, rect.height() * growth)
}

fn is_on(landmarks: &Landmarks, face: &Rect) -> bool {
    let (centre, size) = landmarks.extent();
    centre.distance(face.centre()).max((size - face.size()).abs()) < MAX_SLIP * face.size()
}

/// Looks where the face was. If it is still there, the detector need not look for it.
pub(super) fn follow<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let model = round.model;
    let Some(network) = model.network::<FaceMesh>(Role::Landmarks) else { return Ok(()) };
    let [presence] = model.thresholds(Role::Landmarks, ["presence"])?;
    let where_it_was = |scene: &Scene| Some(scene.followed_face()?.landmarks?.next_crop());
    round.ask(network, scenes, where_it_was, move |scene, found| {
        scene.landmarks = found.into_iter().find(|found| found.presence > presence);
        if let (Some(FollowedFace { landmarks: Some(before), rect, .. }), Some(now)) =
            (scene.memory.face, &scene.landmarks)
            && is_on(now, &rect)
        {
            scene.faces = vec![Detection {
                rect: moved_with(rect, &before, now),
                class: 0,
                score: 1.0,
                keypoints: Vec::new(),
            }];
        }
    });
    Ok(())
}

/// Finds the landmarks of a driver's face that was not followed, and remembers the face for the next frame.
pub(super) fn find<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let model = round.model;
    let Some(network) = model.network::<FaceMesh>(Role::Landmarks) else { return Ok(()) };
    let [presence, max_degrees] = model.thresholds(Role::Landmarks, ["presence", "face_degrees"])?;
    let turn = |scene: &Scene| scene.seen.head.map_or(0.0, |head| head.degrees_from(HeadAngles::default()));
    let faces_camera = |scene: &Scene| scene.seen.face.is_some() && turn(scene) <= max_degrees;
    // One camera's eyes are enough. It is the front one whenever that can see them.
    let mut is_found = false;
    for scene in scenes {
        let face = scene.seen.face.filter(|_| !is_found && faces_camera(scene));
        let fits =
            |found: &Landmarks| found.presence > presence && face.is_some_and(|face| is_on(found, &face));
        scene.landmarks.take_if(|landmarks| !fits(landmarks));
        if let Some(face) = face.filter(|_| scene.landmarks.is_none()) {
            look_twice(round, network, scene, face)?;
            scene.landmarks.take_if(|landmarks| !fits(landmarks));
        }
        is_found |= scene.landmarks.is_some();

        let is_followed = scene.seen.driver == Presence::Present && scene.view != View::Shoulder;
        let has_body = scene.seen.pose.is_some();
        let followed = |rect| FollowedFace { tick: scene.tick, landmarks: scene.landmarks, rect, has_body };
        scene.memory.face = scene.seen.face.filter(|_| is_followed).map(followed);
        scene.seen.mouth_opening =
            scene.landmarks.map(|found| found.mouth_opening()).filter(|gap| gap.is_finite());
    }
    Ok(())
}

/// First in the face's box, and then where that look puts the face.
fn look_twice<'a>(
    round: &mut Round<'a>,
    network: &'a FaceMesh,
    scene: &mut Scene<'a>,
    face: Rect,
) -> Result<()> {
    let [x, y, _] = scene.seen.head.unwrap_or_default().axes()[0];
    let in_box = FaceMesh::crop(face.centre(), face.size(), Point::new(x, -y) * x.hypot(y).recip());
    let crop = |scene: &Scene| Some(scene.landmarks.map_or(in_box, |first| first.next_crop()));
    let alone = std::slice::from_mut(scene);
    for _ in 0..2 {
        round.ask(network, alone, crop, |scene, found| scene.landmarks = found.first().copied());
        round.answer(alone)?;
    }
    Ok(())
}
