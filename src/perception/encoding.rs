//! Each picture through the encoder, for Driver-Net's Context Block.

use candle_core::Tensor;
use rayon::prelude::*;

use crate::Result;
use crate::camera::Tick;
use crate::encoder::{Memory, ResNet3d};
use crate::frame::Picture;

/// Where the encoder is in one camera's stream.
#[derive(Debug, Default)]
pub(super) struct Encoding {
    memory: Memory,
    last: Option<(Tick, Tensor)>,
    features: Vec<f32>,
}

impl Encoding {
    pub(super) fn last_tick(&self) -> Option<Tick> {
        self.last.as_ref().map(|&(tick, _)| tick)
    }

    /// The features of each camera's next picture, which are empty with no encoder. Where they are not
    /// due the last ones stand, unless the encoder looks at movement.
    pub(super) fn all(
        encoder: Option<&ResNet3d>,
        streams: Vec<(&mut Self, Tick, &Picture, bool)>,
    ) -> Result<Vec<Vec<f32>>> {
        let next = |(stream, tick, picture, is_due): (&mut Self, _, _, bool)| {
            if let Some(encoder) = encoder.filter(|encoder| is_due || encoder.config().history() > 0) {
                stream.features = stream.next(encoder, tick, picture)?;
            }
            Ok(stream.features.clone())
        };
        streams.into_par_iter().with_max_len(1).map(next).collect()
    }

    fn next(&mut self, encoder: &ResNet3d, tick: Tick, picture: &Picture) -> Result<Vec<f32>> {
        let frame = encoder.prepare(picture)?;
        // The encoder's steps are ticks, so the last frame stands in for any that had none.
        let mut frames = Vec::new();
        if let Some((last_tick, last)) = self.last.replace((tick, frame.clone())) {
            let missed = tick.0.saturating_sub(last_tick.0 + 1) as usize;
            frames = vec![last; missed.min(encoder.config().history())];
        }
        frames.push(frame);
        let features = encoder.features_after(&mut self.memory, &Tensor::cat(&frames, 1)?)?;
        Ok(features.get(0)?.get(frames.len() - 1)?.to_vec1()?)
    }
}
