//! The joints of each person.

use super::occupants::{MAX_PEOPLE, largest_faces};
use super::round::Round;
use super::scene::Scene;
use crate::frame::Rect;
use crate::model::Role;
use crate::networks::{CabinPose, Detection, Detector, Pose, Scope};
use crate::{Result, View};

/// Fewer joints than this are not a person.
const MIN_JOINTS: usize = 3;

/// The faces that say where to look. From behind it is the other way round.
fn guiding_faces(scene: &Scene) -> Vec<Rect> {
    let faces = largest_faces(&scene.faces).filter(|_| scene.view != View::Shoulder);
    faces.take(MAX_PEOPLE).map(|face| face.rect).collect()
}

fn keep(scene: &mut Scene, poses: Vec<Pose>) {
    scene.bodies = Some(poses.into_iter().filter_map(as_person).collect());
}

pub(super) fn estimate<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    if let Some(yolo) = round.model.network::<Detector>(Role::Pose) {
        let whole = |scene: &Scene| scene.is_body_due.then_some(Scope::Whole);
        round.ask(yolo, scenes, whole, |scene, found| scene.bodies = Some(found.concat()));
    }
    if let Some(network) = round.model.network::<CabinPose>(Role::Pose) {
        let at_faces = |scene: &Scene| match guiding_faces(scene) {
            _ if !scene.is_body_due => Vec::new(),
            faces if faces.is_empty() => vec![None],
            faces => faces.into_iter().map(Some).collect(),
        };
        round.ask(network, scenes, at_faces, keep);
    }
    Ok(())
}

/// Where the faces gave nobody, the whole picture is tried. A head that is found so gets a closer look.
/// Where the body was not due, it is as it last was.
pub(super) fn look_again<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    if let Some(network) = round.model.network::<CabinPose>(Role::Pose) {
        let is_nobody = |scene: &Scene| scene.bodies.as_ref().is_some_and(Vec::is_empty);
        let rough = scenes
            .iter()
            .filter(|scene| scene.view != View::Shoulder && (scene.faces.is_empty() || is_nobody(scene)));
        let rough: Vec<_> = rough.map(|scene| scene.view).collect();
        round.ask(
            network,
            scenes,
            |scene| (is_nobody(scene) && !guiding_faces(scene).is_empty()).then_some(None),
            keep,
        );
        round.answer(scenes)?;
        let closer = |scene: &Scene| {
            let body = scene.bodies.as_ref()?.first().filter(|_| rough.contains(&scene.view))?;
            Pose(body.keypoints.as_slice().try_into().ok()?).head().map(Some)
        };
        round.ask(network, scenes, closer, keep);
        round.answer(scenes)?;
    }
    for scene in scenes {
        if scene.is_body_due {
            scene.memory.body.people.clone_from(&scene.bodies);
        } else {
            scene.bodies.clone_from(&scene.memory.body.people);
        }
    }
    Ok(())
}

fn as_person(pose: Pose) -> Option<Detection> {
    let seen = || (0..pose.0.len()).filter_map(|index| pose.point(index));
    let rect = Rect::bounding(seen())?;
    (seen().count() >= MIN_JOINTS).then(|| Detection { rect, class: 0, score: 1.0, keypoints: pose.0.into() })
}
