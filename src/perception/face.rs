//! The boxes of faces.

use super::occupants::{MAX_PEOPLE, occupants};
use super::scene::{Scene, ask};
use crate::model::Role;
use crate::networks::YuNet;
use crate::{Model, Result, View};

/// What a picture's longer side is scaled to. Faces in a front seat are large.
pub(super) const SEARCH_SIDE: usize = 384;
/// The side of the square that is searched for one head's face, in heads, and what it is scaled to.
const AROUND_HEAD: f32 = 2.5;
const HEAD_SEARCH_SIDE: usize = 128;

pub(super) fn find(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    let Some(network) = model.network::<YuNet>(Role::Face) else { return Ok(()) };
    let whole = |scene: &Scene| {
        (scene.is_searched && scene.view != View::Shoulder).then(|| YuNet::whole(scene.picture, SEARCH_SIDE))
    };
    ask(network, scenes, whole, |scene, found| scene.faces = found.concat())
}

/// From behind, a face with no body is in a mirror, so faces are looked for only where bodies have heads.
pub(super) fn find_from_behind(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    let Some(network) = model.network::<YuNet>(Role::Face) else { return Ok(()) };
    let at_heads = |scene: &Scene| {
        let bodies = scene.bodies.as_deref().filter(|_| scene.view == View::Shoulder);
        let people = occupants(View::Shoulder, bodies, &[], 1.0).into_iter().take(MAX_PEOPLE);
        people.map(|person| YuNet::region(person.head.squared(AROUND_HEAD), HEAD_SEARCH_SIDE))
    };
    ask(network, scenes, at_heads, |scene, found| scene.faces = found.concat())
}
