//! The same hierarchy as three small heads, on the cues that the monitor already has.

use candle_core::Tensor;

use super::hierarchy::combine;
use super::{Activity, Stage};
use crate::Result;
use crate::kernels::{computing_on, concat_channels};
use crate::nn::{Gru, Linear, Params, last_step};
use crate::readiness::{Inputs, Stream};

const EMBEDDED: usize = 128;
const STATE: usize = 96;

/// Tells every [`Activity`] apart.
///
/// It shares no weights with Driver-Net, so that either can be trained without the other.
#[derive(Debug)]
pub struct LightRecogniser {
    embed: [Linear; 2],
    gru: Gru,
    heads: [Linear; 3],
}

impl LightRecogniser {
    /// Reads `embed`, `gru`, and a head for each stage.
    pub fn load(params: &Params) -> Result<Self> {
        let inputs = Stream::ALL.map(|stream| Inputs::Extended.width(stream)).iter().sum();
        let embed = |index: usize, inputs| {
            Linear::load(&params.at("embed").at(index), inputs, EMBEDDED).map(Linear::then_relu)
        };
        let [detection, driving, others] = Stage::ALL
            .map(|stage| Linear::load(&params.at(stage), STATE, stage.classes(Activity::ALL.len())));
        Ok(Self {
            embed: [embed(0, inputs)?, embed(1, EMBEDDED)?],
            gru: Gru::load(&params.at("gru"), 0, EMBEDDED, STATE)?,
            heads: [detection?, driving?, others?],
        })
    }

    /// From the extended body, head and hands, each `(B, N, its width)`, to the logarithm of each
    /// activity's score at the last tick, `(B, 10)`.
    pub fn forward(&self, streams: &[Tensor; 3]) -> Result<Tensor> {
        computing_on(streams[0].device(), || {
            let embedded =
                self.embed.iter().try_fold(concat_channels(streams)?, |x, layer| layer.forward(&x))?;
            let last = last_step(&self.gru.forward(&embedded)?)?;
            let [detection, driving, others] = self.heads.each_ref().map(|head| head.forward(&last));
            combine([detection?, driving?, others?])
        })
    }
}
