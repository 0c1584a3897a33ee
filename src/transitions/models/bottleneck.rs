//! RG-HBT-Q: the reliability-gated hierarchical bottleneck transformer with transition queries.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;
use rand::Rng;

use super::Batch;
use super::groups::{Groups, SUMMARY};
use super::layers::{HEADS, Layer, Perceptron, Tokeniser, learnt, repeated};
use crate::Result;
use crate::nn::{Attention, Dropout, LayerNorm, Params, mean_of_rows};
use crate::transitions::channels::Group;
use crate::transitions::window::{Inputs, STATISTICS};

const DROPOUT: f32 = 0.1;
const BOTTLENECK: usize = 4;
const ROUNDS: usize = 2;
const QUERIES: usize = 4;
/// The chance that training hides the signals, or a stream.
const HIDDEN_SIGNALS: f32 = 0.1;
const HIDDEN_STREAM: f32 = 0.2;

fn layer(params: &Params, width: usize) -> Result<Layer> {
    Layer::load(params, width, 2 * width, DROPOUT)
}

/// The summaries of each group of signals, and of their statistics.
struct Signals {
    groups: Groups,
    statistics: (LayerNorm, Perceptron),
    places: Tensor,
}

impl Signals {
    fn load(params: &Params, inputs: &Inputs, width: usize) -> Result<Self> {
        let groups = Groups::load(params, inputs, Group::ALL.into_iter(), width, DROPOUT)?;
        let statistics = STATISTICS * inputs.channels.len();
        Ok(Self {
            statistics: (
                LayerNorm::load(&params.at("statistics_norm"), statistics)?,
                Perceptron::load(&params.at("statistics"), [statistics, width, SUMMARY * width])?,
            ),
            places: learnt(params, "places", SUMMARY * (groups.count() + 1), width)?,
            groups,
        })
    }

    fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let (count, _, channels) = batch.parts[0].dims3()?;
        let mut tokens = self.groups.forward(&batch.parts[0], dropout)?;
        let statistics =
            self.statistics.0.forward(&batch.statistics.narrow(1, 0, STATISTICS * channels)?)?;
        tokens.push(self.statistics.1.forward(&statistics)?.reshape((count, SUMMARY, ()))?);
        Tensor::cat(&tokens, 1)?.broadcast_add(&self.places)
    }
}

/// What the signals and each stream have of their own.
struct Branch {
    class: Tensor,
    encoder: Layer,
    rounds: Vec<Layer>,
    reliability: Perceptron,
}

pub(in crate::transitions) struct Bottleneck {
    signals: Signals,
    streams: Vec<Tokeniser>,
    branches: Vec<Branch>,
    bottleneck: Tensor,
    queries: Tensor,
    decoder: Layer,
    look: (LayerNorm, Attention),
    norm: LayerNorm,
}

impl Bottleneck {
    pub(super) fn load(params: &Params, inputs: &Inputs, width: usize) -> Result<Self> {
        let streams = inputs.streams.iter().enumerate().map(|(index, &(_, columns))| {
            Tokeniser::of_stream(&params.at("streams").at(index), columns, width)
        });
        let branches = (0..=inputs.streams.len()).map(|index| {
            let params = params.at("branches").at(index);
            Ok(Branch {
                class: learnt(&params, "class", 1, width)?,
                encoder: layer(&params.at("encoder"), width)?,
                rounds: (0..ROUNDS)
                    .map(|round| layer(&params.at("rounds").at(round), width))
                    .collect::<Result<_>>()?,
                reliability: Perceptron::load(&params.at("reliability"), [width, width / 4, 1])?,
            })
        });
        Ok(Self {
            signals: Signals::load(&params.at("signals"), inputs, width)?,
            streams: streams.collect::<Result<_>>()?,
            branches: branches.collect::<Result<_>>()?,
            bottleneck: learnt(params, "bottleneck", BOTTLENECK, width)?,
            queries: learnt(params, "queries", QUERIES, width)?,
            decoder: layer(&params.at("decoder"), width)?,
            look: (
                LayerNorm::load(&params.at("look_norm"), width)?,
                Attention::load(&params.at("look"), width, HEADS)?,
            ),
            norm: LayerNorm::load(&params.at("norm"), width)?,
        })
    }

    /// Which branches each window has, `(B, 1, 1)` each. The signals return if nothing else is left.
    fn presence(batch: &Batch, dropout: &mut Dropout) -> candle_core::Result<Vec<Tensor>> {
        let mut present = batch.present.clone();
        if let Dropout::On(rng) = dropout {
            for (index, flags) in present.iter_mut().enumerate() {
                let chance = if index == 0 { HIDDEN_SIGNALS } else { HIDDEN_STREAM };
                flags.iter_mut().for_each(|flag| *flag *= f32::from(rng.random::<f32>() >= chance));
            }
        }
        for window in 0..present[0].len() {
            present[0][window] += f32::from(present.iter().all(|flags| flags[window] == 0.0));
        }
        present
            .into_iter()
            .map(|flags| Tensor::from_vec(flags, ((), 1, 1), batch.statistics.device()))
            .collect()
    }

    /// `(B, width)`
    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let (count, present) = (batch.statistics.dim(0)?, Self::presence(batch, dropout)?);
        let mut tokens = vec![self.signals.forward(batch, dropout)?];
        for (tokeniser, stream) in self.streams.iter().zip(&batch.parts[1..]) {
            tokens.push(tokeniser.forward(stream)?);
        }
        for (own, branch) in tokens.iter_mut().zip(&self.branches) {
            *own = branch
                .encoder
                .forward(&Tensor::cat(&[&repeated(&branch.class, count)?, own], 1)?, dropout)?;
        }

        let mut bottleneck = repeated(&self.bottleneck, count)?;
        for round in 0..ROUNDS {
            let (mut sum, mut total) = (bottleneck.zeros_like()?, (present[0].zeros_like()? + 1e-6)?);
            for ((own, branch), present) in tokens.iter_mut().zip(&self.branches).zip(&present) {
                let (len, joined) = (own.dim(1)?, Tensor::cat(&[&*own, &bottleneck], 1)?);
                let joined = branch.rounds[round].forward(&joined, dropout)?;
                *own = joined.narrow(1, 0, len)?.contiguous()?;
                let reliability =
                    (sigmoid(&branch.reliability.forward(&mean_of_rows(own)?)?)?.unsqueeze(1)? * present)?;
                sum = (sum + joined.narrow(1, len, BOTTLENECK)?.broadcast_mul(&reliability)?)?;
                total = (total + reliability)?;
            }
            bottleneck = sum.broadcast_div(&total)?;
        }

        let flags =
            tokens.iter().zip(&present).map(|(own, present)| present.squeeze(2)?.repeat((1, own.dim(1)?)));
        let flags = flags.chain([Tensor::ones((count, BOTTLENECK), bottleneck.dtype(), bottleneck.device())]);
        let flags = Tensor::cat(&flags.collect::<candle_core::Result<Vec<_>>>()?, 1)?;
        tokens.push(bottleneck);
        let queries = self.decoder.attend(&repeated(&self.queries, count)?, dropout)?;
        let found =
            self.look.1.forward_masked(&self.look.0.forward(&queries)?, &Tensor::cat(&tokens, 1)?, &flags)?;
        let queries = (queries + dropout.apply(&found, DROPOUT)?)?;
        self.norm.forward(&mean_of_rows(&self.decoder.feed_forward(&queries, dropout)?)?)
    }
}
