//! Noticing a camera that is upside down or on its side, where the networks would imagine an upright face.

use std::sync::Arc;

use super::face::SEARCH_SIDE;
use super::round::Round;
use super::scene::Scene;
use crate::camera::Tick;
use crate::frame::{Picture, Placement, Rotation};
use crate::model::Role;
use crate::networks::{Detection, YuNet};
use crate::{Result, View};

/// While no clear upright face is seen, the other ways up are tried this often.
const TRY_EVERY_S: f32 = 2.0;
/// After this many clear upright faces, the camera is the right way up.
const ENOUGH_FACES: u32 = 5;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Orientation {
    pub is_turned: bool,
    tried: Option<Tick>,
    upright_faces: u32,
}

fn best(faces: &[Detection]) -> f32 {
    faces.first().map_or(0.0, |face| face.score)
}

/// The picture, small, in the three other ways up.
fn turns_of(picture: &Picture) -> Vec<(Arc<Picture>, Placement)> {
    let (width, height) = picture.size();
    let longer = width.max(height).max(SEARCH_SIDE);
    let small = picture.shrunk(width * SEARCH_SIDE / longer, height * SEARCH_SIDE / longer);
    let whole = |turn| {
        let turned = Arc::new(small.clone().rotated(turn));
        (turned.clone(), YuNet::whole(&turned, SEARCH_SIDE))
    };
    [Rotation::Quarter, Rotation::Half, Rotation::ThreeQuarters].map(whole).into()
}

pub(super) fn check<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let Some(network) = round.model.network::<YuNet>(Role::Face) else { return Ok(()) };
    let [clear, sure, ratio] =
        round.model.thresholds(Role::Face, ["clear_face", "upright_face", "turned_ratio"])?;
    let wanted = |scene: &mut Scene| {
        let Orientation { is_turned, tried, upright_faces } = scene.memory.orientation;
        if scene.is_searched && scene.view != View::Shoulder {
            if !is_turned && best(&scene.faces) >= sure {
                scene.memory.orientation.upright_faces = upright_faces.saturating_add(1);
            } else if upright_faces < ENOUGH_FACES && scene.is_due(tried, TRY_EVERY_S) {
                return turns_of(scene.picture);
            }
        }
        Vec::new()
    };
    round.ask_of_pictures(network, scenes.iter_mut().map(wanted).collect(), move |scene, found| {
        let Orientation { is_turned, upright_faces, .. } = scene.memory.orientation;
        let (upright, turned) =
            (best(&scene.faces), found.iter().map(|faces| best(faces)).fold(0.0, f32::max));
        // A face that is upside down scores highly too, so it is the doubts that are compared.
        let lead = (1.0 - upright) / (1.0 - turned);
        // With no clear face any way up, nothing has been learnt.
        let is_clear = turned.max(upright) >= clear;
        let is_turned = if is_clear { lead >= if is_turned { 1.0 } else { ratio } } else { is_turned };
        let upright_faces = upright_faces + u32::from(is_clear && lead * ratio <= 1.0);
        scene.memory.orientation = Orientation { is_turned, tried: Some(scene.tick), upright_faces };
    });
    Ok(())
}
