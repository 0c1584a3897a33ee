//! The angles of the driver's head.

use super::round::Round;
use super::scene::Scene;
use crate::Result;
use crate::model::Role;
use crate::networks::Tddfa;

pub(super) fn estimate<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let Some(network) = round.model.network::<Tddfa>(Role::Head) else { return Ok(()) };
    let crop = |scene: &Scene| scene.seen.face.as_ref().map(Tddfa::around);
    round.ask(network, scenes, crop, |scene, found| {
        scene.seen.head = found.into_iter().find(|it| it.is_finite())
    });
    Ok(())
}
