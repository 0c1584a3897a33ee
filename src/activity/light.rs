//! The same hierarchy as three small heads, on the cues that the monitor already has.

use candle_core::{D, Device, Tensor};

use super::hierarchy::combine;
use super::{Activity, Stage};
use crate::Result;
use crate::kernels::{add, computing_on};
use crate::nn::{Gru, Linear, Params, last_step};
use crate::readiness::{Inputs, Stream};

const EMBEDDED: usize = 128;
const STATE: usize = 96;
/// A hand that taps or rocks a device moves by about a tenth of a unit in a tick.
const MOTION_GAIN: f64 = 6.0;

/// Tells every [`Activity`] apart.
///
/// It shares no weights with Driver-Net, so that either can be trained without the other.
#[derive(Debug)]
pub struct LightRecogniser {
    embed: [Linear; 2],
    /// Reads how much each cue moves. A bundle need not have it.
    motion: Option<Linear>,
    gru: Gru,
    heads: [Linear; 3],
}

impl LightRecogniser {
    /// Reads `embed`, `motion`, `gru`, and a head for each stage.
    pub fn load(params: &Params) -> Result<Self> {
        let inputs = Stream::ALL.map(|stream| Inputs::Extended.width(stream)).iter().sum();
        let embed = |index: usize, inputs| {
            Linear::load(&params.at("embed").at(index), inputs, EMBEDDED).map(Linear::then_relu)
        };
        let has_motion = params.has("motion.weight") || params.is_trainable();
        let [detection, driving, others] = Stage::ALL
            .map(|stage| Linear::load(&params.at(stage), STATE, stage.classes(Activity::ALL.len())));
        Ok(Self {
            embed: [embed(0, inputs)?, embed(1, EMBEDDED)?],
            motion: has_motion
                .then(|| Linear::load(&params.at("motion"), inputs, EMBEDDED).map(Linear::then_relu))
                .transpose()?,
            gru: Gru::load(&params.at("gru"), 0, EMBEDDED, STATE)?,
            heads: [detection?, driving?, others?],
        })
    }

    /// From the extended body, head and hands, each `(B, N, its width)`, to the logarithm of each
    /// activity's score at the last tick, `(B, 10)`.
    pub fn forward(&self, streams: &[Tensor; 3]) -> Result<Tensor> {
        computing_on(streams[0].device(), || combine(self.logits(&Self::inputs(streams)?)?))
    }

    /// All the cues, and how much each moves.
    pub(crate) fn inputs(streams: &[Tensor; 3]) -> Result<[Tensor; 2]> {
        let cues = Tensor::cat(streams, D::Minus1)?;
        Ok([cues.clone(), movement(&cues)?])
    }

    /// From those to each stage's logits.
    pub(crate) fn logits(&self, [cues, movement]: &[Tensor; 2]) -> Result<[Tensor; 3]> {
        let [first, second] = &self.embed;
        let mut embedded = first.forward(cues)?;
        if let Some(motion) = &self.motion {
            embedded = add(&embedded, &motion.forward(movement)?)?;
        }
        let last = last_step(&self.gru.forward(&second.forward(&embedded)?)?)?;
        let [detection, driving, others] = self.heads.each_ref().map(|head| head.forward(&last));
        Ok([detection?, driving?, others?])
    }

    /// From one window's logits to each activity's score.
    pub(crate) fn scores(logits: [&[f32]; 3]) -> Result<Vec<f32>> {
        let [detection, driving, others] =
            logits.map(|values| Tensor::from_slice(values, (1, ()), &Device::Cpu));
        Ok(combine([detection?, driving?, others?])?.exp()?.flatten_all()?.to_vec1()?)
    }
}

/// How much each of `(B, N, C)` has changed since the tick before, from 0 to 1.
fn movement(cues: &Tensor) -> Result<Tensor> {
    let before = cues.pad_with_same(1, 1, 0)?.narrow(1, 0, cues.dim(1)?)?;
    Ok(((cues - before)?.abs()? * MOTION_GAIN)?.minimum(1.0)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::Tensors;
    use crate::kernels::testing::{assert_close, noise};
    use crate::nn::Loader;

    #[test]
    fn movement_is_the_size_of_each_step_up_to_a_limit() {
        let [cues, expected] = [[2f32, 2.1, 2.05, -1.0], [0.0, 0.6, 0.3, 1.0]]
            .map(|values| Tensor::from_slice(&values, (1, 4, 1), &Device::Cpu).unwrap());
        assert_close(&movement(&cues).unwrap(), &expected, 1e-5);
    }

    #[test]
    fn one_that_was_stored_without_motion_scores_as_if_that_layer_were_zero() {
        let none = Tensors::new();
        let loader = Loader::new(&none, &Device::Cpu).or_random(0).training("");
        LightRecogniser::load(&loader.root()).unwrap();
        let (motion, without): (Tensors, Tensors) =
            loader.finish().unwrap().into_iter().partition(|(name, _)| name.starts_with("motion."));
        let zeros = motion.into_iter().map(|(name, tensor)| (name, tensor.zeros_like().unwrap()));
        let streams = Stream::ALL.map(|stream| noise((1, 16, Inputs::Extended.width(stream)), 1));
        let [actual, expected] = [without.clone(), zeros.chain(without).collect()].map(|tensors| {
            Loader::new(&tensors, &Device::Cpu)
                .build(LightRecogniser::load)
                .unwrap()
                .forward(&streams)
                .unwrap()
        });
        assert_close(&actual, &expected, 0.0);
    }
}
