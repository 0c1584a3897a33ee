//! Noticing a camera that is upside down or on its side, where the networks would imagine an upright face.

use super::face::SEARCH_SIDE;
use super::round::Round;
use super::scene::Scene;
use crate::camera::Tick;
use crate::frame::Rotation;
use crate::model::Role;
use crate::networks::{Detection, OnCrops, YuNet};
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

pub(super) fn check(&mut Round { model, .. }: &mut Round, scenes: &mut [Scene]) -> Result<()> {
    let Some(network) = model.network::<YuNet>(Role::Face) else { return Ok(()) };
    let [clear, sure, ratio] =
        model.thresholds(Role::Face, ["clear_face", "upright_face", "turned_ratio"])?;
    for scene in scenes.iter_mut().filter(|scene| scene.is_searched && scene.view != View::Shoulder) {
        let (upright, Orientation { is_turned, tried, upright_faces }) =
            (best(&scene.faces), scene.memory.orientation);
        if !is_turned && upright >= sure {
            scene.memory.orientation.upright_faces = upright_faces.saturating_add(1);
        } else if upright_faces < ENOUGH_FACES && scene.is_due(tried, TRY_EVERY_S) {
            let (width, height) = scene.picture.size();
            let longer = width.max(height).max(SEARCH_SIDE);
            let small = scene.picture.shrunk(width * SEARCH_SIDE / longer, height * SEARCH_SIDE / longer);
            let turns = [Rotation::Quarter, Rotation::Half, Rotation::ThreeQuarters]
                .map(|turn| small.clone().rotated(turn));
            let crops = turns.each_ref().map(|picture| (picture, YuNet::whole(picture, SEARCH_SIDE)));
            let found = network.on_crops(model.batcher(), &crops)?;
            let turned = found.iter().map(|faces| best(faces)).fold(0.0, f32::max);
            // A face that is upside down scores highly too, so it is the doubts that are compared.
            let lead = (1.0 - upright) / (1.0 - turned);
            // With no clear face any way up, nothing has been learnt.
            let is_clear = turned.max(upright) >= clear;
            let is_turned = if is_clear { lead >= if is_turned { 1.0 } else { ratio } } else { is_turned };
            let upright_faces = upright_faces + u32::from(is_clear && lead * ratio <= 1.0);
            scene.memory.orientation = Orientation { is_turned, tried: Some(scene.tick), upright_faces };
        }
    }
    Ok(())
}
