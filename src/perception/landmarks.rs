//! The landmarks of the driver's face, followed from frame to frame, and the mouth that they show.

use super::Presence;
use super::scene::{Scene, ask};
use crate::camera::Tick;
use crate::frame::{Point, Rect};
use crate::model::Role;
use crate::networks::{Detection, FaceMesh, HeadAngles, Landmarks};
use crate::{Model, Result, View};

/// Landmarks whose middle or size is off by this share of a face's size have slipped from it.
const MAX_SLIP: f32 = 0.35;

/// The driver's face in the last frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct FollowedFace {
    tick: Tick,
    landmarks: Landmarks,
    /// The detector's box, which moves with the landmarks until it looks again.
    rect: Rect,
}

impl FollowedFace {
    fn moved_with(&self, landmarks: &Landmarks) -> Rect {
        let ((before, size_before), (now, size)) = (self.landmarks.extent(), landmarks.extent());
        let growth = size / size_before;
        Rect::around(
            now + (self.rect.centre() - before) * growth,
            self.rect.width() * growth,
            self.rect.height() * growth,
        )
    }
}

fn is_on(landmarks: &Landmarks, face: &Rect) -> bool {
    let (centre, size) = landmarks.extent();
    centre.distance(face.centre()).max((size - face.size()).abs()) < MAX_SLIP * face.size()
}

/// Looks where the face was. If it is still there, the detector need not look for it.
pub(super) fn follow(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    let Some(network) = model.network::<FaceMesh>(Role::Landmarks) else { return Ok(()) };
    let [presence] = model.thresholds(Role::Landmarks, ["presence"])?;
    let where_it_was = |scene: &Scene| {
        let face =
            scene.memory.face.filter(|face| !scene.is_due(Some(face.tick), scene.config.cameras.hold_s));
        face.map(|face| face.landmarks.next_crop())
    };
    ask(network, scenes, where_it_was, |scene, found| {
        let Some((before, now)) =
            scene.memory.face.zip(found.first().filter(|found| found.presence > presence))
        else {
            return;
        };
        scene.landmarks = Some(*now);
        scene.is_searched = !is_on(now, &before.rect)
            || scene.memory.seat.is_unsettled()
            || scene.is_due(scene.memory.searched, scene.config.cameras.search_every_s);
        scene.faces =
            vec![Detection { rect: before.moved_with(now), class: 0, score: 1.0, keypoints: Vec::new() }];
    })
}

/// Finds the landmarks of a driver's face that was not followed, and remembers the face for the next frame.
pub(super) fn find(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    let Some(network) = model.network::<FaceMesh>(Role::Landmarks) else { return Ok(()) };
    let [presence, max_degrees] = model.thresholds(Role::Landmarks, ["presence", "face_degrees"])?;
    let turn = |scene: &Scene| scene.seen.head.map_or(0.0, |head| head.degrees_from(HeadAngles::default()));
    // One camera's eyes are enough. It is the front one whenever that can see them.
    let faces_camera = |scene: &&Scene| scene.seen.face.is_some() && turn(scene) <= max_degrees;
    let chosen = scenes.iter().find(faces_camera).map(|scene| scene.view);
    for scene in scenes.iter_mut() {
        let face = scene.seen.face.filter(|_| Some(scene.view) == chosen);
        scene.landmarks.take_if(|landmarks| face.is_none_or(|face| !is_on(landmarks, &face)));
    }

    let mut first_look = None;
    let at_face = |scene: &Scene| {
        let face = scene.seen.face.filter(|_| Some(scene.view) == chosen && scene.landmarks.is_none())?;
        let [x, y, _] = scene.seen.head.unwrap_or_default().axes()[0];
        Some(FaceMesh::crop(face.centre(), face.size(), Point::new(x, -y) * x.hypot(y).recip()))
    };
    ask(network, scenes, at_face, |scene, found| {
        first_look = found.first().map(|&found| (scene.view, found))
    })?;
    let closer = |scene: &Scene| {
        first_look.filter(|(view, _)| *view == scene.view).map(|(_, found)| found.next_crop())
    };
    ask(network, scenes, closer, |scene, found| {
        let fits = |found: &Landmarks| {
            found.presence > presence && scene.seen.face.is_some_and(|face| is_on(found, &face))
        };
        scene.landmarks = found.into_iter().find(fits);
    })?;

    for scene in scenes {
        let is_followed = scene.seen.driver == Presence::Present && scene.view != View::Shoulder;
        let face = scene.landmarks.zip(scene.seen.face).filter(|_| is_followed);
        scene.memory.face = face.map(|(landmarks, rect)| FollowedFace { tick: scene.tick, landmarks, rect });
        scene.seen.mouth_opening =
            scene.landmarks.map(|found| found.mouth_opening()).filter(|gap| gap.is_finite());
    }
    Ok(())
}
