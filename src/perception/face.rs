//! The boxes of faces.

use super::landmarks::FollowedFace;
use super::occupants::{MAX_PEOPLE, occupants};
use super::round::Round;
use super::scene::{Scene, is_turn};
use crate::frame::{Placement, Rect};
use crate::model::Role;
use crate::networks::{Detection, YuNet};
use crate::{Result, View};

/// What a picture's longer side is scaled to. Faces in a front seat are large.
pub(super) const SEARCH_SIDE: usize = 384;
/// The side of the square that is searched for one head's face, in heads, and what it is scaled to.
const AROUND_HEAD: f32 = 2.5;
const HEAD_SEARCH_SIDE: usize = 128;
/// A face that is followed is found within this share of its size from where it was.
const MAX_STEP: f32 = 0.5;
/// Searches come halfway between the classifier's looks.
const PHASE: usize = 3;

fn around(head: &Rect) -> Placement {
    YuNet::region(head.squared(AROUND_HEAD), HEAD_SEARCH_SIDE)
}

/// From behind, a face with no body is in a mirror, so faces are looked for only where bodies have heads.
fn at_heads(bodies: Option<&[Detection]>) -> Vec<Placement> {
    occupants(View::Shoulder, bodies, &[], 1.0)
        .iter()
        .take(MAX_PEOPLE)
        .map(|person| around(&person.head))
        .collect()
}

/// Searches for people where that is due, and otherwise follows a face that has no landmarks to be followed by.
pub(super) fn find<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    for scene in scenes.iter_mut() {
        scene.is_searched = match scene.view {
            View::Shoulder => !at_heads(scene.memory.body.people.as_deref()).is_empty(),
            _ => {
                scene.followed_face().is_none()
                    || scene.memory.seat.is_unsettled()
                    || is_turn(scene.tick, scene.memory.searched, scene.config.cameras.search_every_s, PHASE)
            }
        };
    }
    let Some(network) = round.model.network::<YuNet>(Role::Face) else { return Ok(()) };
    let crops = |scene: &Scene| match scene.view {
        View::Shoulder => at_heads(scene.memory.body.people.as_deref()),
        _ if scene.is_searched => vec![YuNet::whole(scene.picture, SEARCH_SIDE)],
        _ => Vec::from_iter(
            scene.memory.face.filter(|face| face.landmarks.is_none()).map(|face| around(&face.rect)),
        ),
    };
    let [lone_face] = round.model.thresholds(Role::Face, ["lone_face"])?;
    round.ask(network, scenes, crops, move |scene, found| {
        scene.faces = found.concat();
        if let Some(FollowedFace { rect, has_body, .. }) = scene.memory.face.filter(|_| !scene.is_searched) {
            // One that would not pass for a person is lost, and so searched for at once.
            scene.faces.retain(|face| {
                (has_body || face.score >= lone_face)
                    && face.rect.centre().distance(rect.centre()) < MAX_STEP * rect.size()
            });
            scene.faces.truncate(1);
        }
    });
    Ok(())
}

/// Searches a picture whose face was not where it had been.
pub(super) fn find_lost<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let is_lost =
        |scene: &Scene| scene.view != View::Shoulder && !scene.is_searched && scene.faces.is_empty();
    search_now(round, scenes, |scene| is_lost(scene).then(|| vec![YuNet::whole(scene.picture, SEARCH_SIDE)]))
}

/// Searches from behind where no heads were known until now.
pub(super) fn find_from_behind<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    search_now(round, scenes, |scene| {
        (scene.view == View::Shoulder && !scene.is_searched).then(|| at_heads(scene.bodies.as_deref()))
    })
}

fn search_now<'a>(
    round: &mut Round<'a>,
    scenes: &mut [Scene<'a>],
    crops: impl Fn(&Scene) -> Option<Vec<Placement>>,
) -> Result<()> {
    if let Some(network) = round.model.network::<YuNet>(Role::Face) {
        round.ask(
            network,
            scenes,
            |scene| crops(scene).unwrap_or_default(),
            |scene, found| scene.faces = found.concat(),
        );
    }
    scenes.iter_mut().for_each(|scene| scene.is_searched |= crops(scene).is_some());
    round.answer(scenes)
}
