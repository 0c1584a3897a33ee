//! The joints of each person.

use super::occupants::{MAX_PEOPLE, largest_faces};
use super::scene::{Scene, ask};
use crate::frame::Rect;
use crate::model::Role;
use crate::networks::{CabinPose, Detection, Detector, Pose, Scope};
use crate::{Model, Result, View};

/// Fewer joints than this are not a person.
const MIN_JOINTS: usize = 3;

pub(super) fn estimate(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    look(model, scenes)?;
    for scene in scenes {
        if scene.is_body_due {
            scene.memory.body.people.clone_from(&scene.bodies);
        } else {
            scene.bodies.clone_from(&scene.memory.body.people);
        }
    }
    Ok(())
}

fn look(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    if let Some(yolo) = model.network::<Detector>(Role::Pose) {
        let whole = |scene: &Scene| scene.is_body_due.then_some(Scope::Whole);
        return ask(yolo, scenes, whole, |scene, found| scene.bodies = Some(found.concat()));
    }
    let Some(network) = model.network::<CabinPose>(Role::Pose) else { return Ok(()) };
    let keep = |scene: &mut Scene, poses: Vec<Pose>| {
        scene.bodies = Some(poses.into_iter().filter_map(as_person).collect())
    };
    let at_faces = |scene: &Scene| {
        let faces: Vec<_> =
            largest_faces(&scene.faces).take(MAX_PEOPLE).map(|face| Some(face.rect)).collect();
        if faces.is_empty() { vec![None] } else { faces }
            .into_iter()
            .take(MAX_PEOPLE * usize::from(scene.is_body_due))
    };
    ask(network, scenes, at_faces, keep)?;

    // Where the faces gave nobody, the whole picture is tried. A head that is found so gets a closer look.
    let mut rough: Vec<_> =
        scenes.iter().filter(|scene| scene.faces.is_empty()).map(|scene| scene.view).collect();
    let whole =
        |scene: &Scene| (!scene.faces.is_empty() && scene.bodies.as_ref()?.is_empty()).then_some(None);
    ask(network, scenes, whole, |scene, poses| {
        rough.push(scene.view);
        keep(scene, poses);
    })?;
    let closer = |scene: &Scene| {
        let body = scene
            .bodies
            .as_ref()?
            .first()
            .filter(|_| rough.contains(&scene.view) && scene.view != View::Shoulder)?;
        Pose(body.keypoints.as_slice().try_into().ok()?).head().map(Some)
    };
    ask(network, scenes, closer, keep)
}

fn as_person(pose: Pose) -> Option<Detection> {
    let seen = || (0..pose.0.len()).filter_map(|index| pose.point(index));
    let rect = Rect::bounding(seen())?;
    (seen().count() >= MIN_JOINTS).then(|| Detection { rect, class: 0, score: 1.0, keypoints: pose.0.into() })
}
