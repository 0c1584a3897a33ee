//! Each picture through the encoder, for Driver-Net's Context Block.

use candle_core::Tensor;
use rayon::prelude::*;

use super::round::Round;
use super::scene::{Scene, is_turn};
use super::second_opinion::Pace;
use crate::Result;
use crate::camera::Tick;
use crate::encoder::{Memory, ResNet3d};
use crate::kernels::computing_on;
use crate::networks::OnCrops;
use crate::nn::download;

/// Where the encoder is in one camera's stream.
#[derive(Clone, Debug, Default)]
pub(super) struct Encoding {
    /// The latest, which stand until the encoder's next turn. They are empty with no encoder.
    pub features: Vec<f32>,
    encoded: Option<Tick>,
    /// The frames of the last few ticks, and the tick of the last.
    frames: Vec<Tensor>,
    latest: Option<Tick>,
    /// For an encoder whose later layers look back too.
    memory: Memory,
}

impl Encoding {
    /// Keeps this frame and the `history` before it, and gives how many of those are new. The encoder's steps are
    /// ticks, so the last frame stands in for any that had none.
    fn add(&mut self, tick: Tick, frame: Tensor, history: usize) -> usize {
        let missed = self
            .latest
            .replace(tick)
            .map_or(0, |latest| tick.0.saturating_sub(latest.0 + 1) as usize)
            .min(history);
        let last = self.frames.last().unwrap_or(&frame).clone();
        self.frames.resize(history + 1 + missed, last);
        self.frames.push(frame);
        self.frames.drain(..=missed);
        missed + 1
    }

    fn stream(&mut self, encoder: &ResNet3d, new: usize) -> Result<()> {
        let (frames, device) = (Tensor::cat(&self.frames[self.frames.len() - new..], 1)?, encoder.device());
        self.features = computing_on(device, || -> Result<_> {
            let features = encoder.features_after(&mut self.memory, &frames.to_device(device)?)?;
            Ok(download(&[features.narrow(1, new - 1, 1)?])?.concat())
        })?;
        Ok(())
    }
}

/// It takes turns with the body, unless it must see every frame.
fn is_due(scene: &Scene) -> bool {
    let period_s = scene.config.cameras.body_every_s;
    scene.pace == Pace::Still
        || is_turn(scene.tick, scene.memory.encoding.encoded, period_s, scene.view as usize + 1)
}

pub(super) fn encode<'a>(round: &mut Round<'a>, scenes: &mut [Scene<'a>]) -> Result<()> {
    let Some(encoder) = round.model.encoder() else { return Ok(()) };
    scenes.par_iter_mut().try_for_each(|Scene { memory, tick, picture, .. }| {
        let new = memory.encoding.add(*tick, encoder.frame_of(picture)?, encoder.config().history());
        if encoder.remembers_only_frames() { Ok(()) } else { memory.encoding.stream(encoder, new) }
    })?;
    let frames = |scene: &Scene| {
        (encoder.remembers_only_frames() && is_due(scene)).then(|| scene.memory.encoding.frames.clone())
    };
    round.ask(encoder, scenes, frames, |scene, found| {
        (scene.memory.encoding.features, scene.memory.encoding.encoded) = (found.concat(), Some(scene.tick));
    });
    Ok(())
}
