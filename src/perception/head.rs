//! The angles of the driver's head.

use super::scene::{Scene, ask};
use crate::model::Role;
use crate::networks::Tddfa;
use crate::{Model, Result};

pub(super) fn estimate(model: &Model, scenes: &mut [Scene]) -> Result<()> {
    let Some(network) = model.network::<Tddfa>(Role::Head) else { return Ok(()) };
    ask(
        network,
        scenes,
        |scene| scene.seen.face.as_ref().map(Tddfa::around),
        |scene, found| scene.seen.head = found.into_iter().find(|angles| angles.is_finite()),
    )
}
