//! DI-RG-HBT-Q: the driver's input asks the questions, and the other signals and the streams answer.

use candle_core::{Result as TensorResult, Tensor};

use super::cross::CrossNetwork;
use super::groups::{Groups, Members};
use super::layers::{CrossLayer, InputNorm, Layer, PATCH, POOLINGS, Perceptron, Pool, learnt, pooled};
use super::{Batch, Logits};
use crate::nn::{Dropout, Linear, Params, last_step, mean_of_rows};
use crate::transitions::channels::Group;
use crate::transitions::window::{Inputs, ROWS, STATISTICS, STREAM_ROWS};
use crate::{Error, Result};

const DROPOUT: f32 = 0.2;
const QUERIES: usize = 4;
const FUSION_LAYERS: usize = 2;
/// The last rows of a stream, which get a token of their own.
const LATE_ROWS: usize = 3;
/// The driver's input also gives the cross network its greatest value over this many last rows.
const RECENT_ROWS: [usize; 2] = [25, 50];

fn layer(params: &Params, width: usize) -> Result<Layer> {
    Layer::load(params, width, 2 * width, DROPOUT)
}

/// Sums the driver's input up in queries. Its patches keep their extremes, as a press can be one row long.
struct Hub {
    members: Members,
    map: Linear,
    places: Tensor,
    encoder: Layer,
    pool: Pool,
}

impl Hub {
    fn load(params: &Params, members: Members, width: usize) -> Result<Self> {
        Ok(Self {
            map: Linear::load(&params.at("map"), POOLINGS * members.count(), width)?,
            places: learnt(params, "places", ROWS / PATCH, width)?,
            encoder: layer(&params.at("encoder"), width)?,
            pool: Pool::load(params, QUERIES, width)?,
            members,
        })
    }

    fn forward(&self, input: &Tensor, dropout: &mut Dropout) -> TensorResult<Tensor> {
        let tokens = self.map.forward(&pooled(input, PATCH)?)?.broadcast_add(&self.places)?;
        let queries = self.pool.forward(&self.encoder.forward(&tokens, dropout)?)?;
        dropout.apply(&queries, DROPOUT)
    }
}

/// A token for each of a stream's rows, for each change between them, and for its end.
struct Stream {
    norm: InputNorm,
    map: Linear,
    places: Tensor,
    encoder: Layer,
    answer: CrossLayer,
    /// Predicts from this stream alone, so that training cannot neglect it.
    output: Linear,
}

impl Stream {
    fn load(params: &Params, columns: usize, width: usize, classes: usize) -> Result<Self> {
        Ok(Self {
            norm: InputNorm::load(&params.at("norm"), columns)?,
            map: Linear::load(&params.at("map"), columns, width)?,
            places: learnt(params, "places", 2 * STREAM_ROWS, width)?,
            encoder: layer(&params.at("encoder"), width)?,
            answer: CrossLayer::load(&params.at("answer"), width, DROPOUT)?,
            output: Linear::load(&params.at("output"), width, classes)?,
        })
    }

    fn tokens(&self, rows: &Tensor, dropout: &mut Dropout) -> TensorResult<Tensor> {
        let rows = self.map.forward(&self.norm.forward(rows)?)?;
        let changes = (rows.narrow(1, 1, STREAM_ROWS - 1)? - rows.narrow(1, 0, STREAM_ROWS - 1)?)?;
        let late = rows.narrow(1, STREAM_ROWS - LATE_ROWS, LATE_ROWS)?.mean_keepdim(1)?;
        self.encoder.forward(&Tensor::cat(&[rows, changes, late], 1)?.broadcast_add(&self.places)?, dropout)
    }
}

pub(in crate::transitions) struct DriverInput {
    hub: Hub,
    streams: Vec<Stream>,
    /// The other signals, if there are any.
    context: Option<(Groups, CrossLayer)>,
    fusion: Vec<Layer>,
    head: Perceptron,
    cross: CrossNetwork,
}

impl DriverInput {
    pub(super) fn load(params: &Params, inputs: &Inputs, width: usize, classes: usize) -> Result<Self> {
        let members = Members::of(Group::DriverInput, inputs).ok_or_else(|| {
            Error::Invalid(
                "di-rg-hbt-q needs a signal of the pedals, the steering torque or the blinkers, and the \
                 routes have none that this task may read"
                    .into(),
            )
        })?;
        let channels = inputs.channels.len();
        let features = (STATISTICS + 1) * channels + RECENT_ROWS.len() * members.count();
        let context = (members.count() < channels).then(|| -> Result<_> {
            let others = Group::ALL.into_iter().filter(|&group| group != Group::DriverInput);
            let params = params.at("context");
            let groups = Groups::load(&params, inputs, others, width, DROPOUT)?;
            Ok((groups, CrossLayer::load(&params.at("answer"), width, DROPOUT)?))
        });
        let streams = inputs.streams.iter().enumerate().map(|(index, &(_, columns))| {
            Stream::load(&params.at("streams").at(index), columns, width, classes)
        });
        let summaries = 1 + 3 * inputs.streams.len() + 2 * usize::from(context.is_some());
        Ok(Self {
            hub: Hub::load(&params.at("hub"), members, width)?,
            streams: streams.collect::<Result<_>>()?,
            context: context.transpose()?,
            fusion: (0..FUSION_LAYERS)
                .map(|index| layer(&params.at("fusion").at(index), width))
                .collect::<Result<_>>()?,
            head: Perceptron::load(&params.at("head"), [summaries * width, width, classes])?,
            cross: CrossNetwork::load(&params.at("cross"), [features, width / 2, classes])?,
        })
    }

    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> TensorResult<Logits> {
        let input = self.hub.members.select(&batch.parts[0])?;
        let queries = self.hub.forward(&input, dropout)?;
        let (mut tokens, mut auxiliary) = (vec![queries.clone()], Vec::new());
        for (stream, rows) in self.streams.iter().zip(&batch.parts[1..]) {
            let own = stream.tokens(rows, dropout)?;
            auxiliary.push(stream.output.forward(&mean_of_rows(&own)?)?);
            tokens.push(stream.answer.forward(&queries, &own, dropout)?);
        }
        if let Some((groups, answer)) = &self.context {
            let own = Tensor::cat(&groups.forward(&batch.parts[0], dropout)?, 1)?;
            tokens.push(answer.forward(&queries, &own, dropout)?);
        }

        let fused =
            self.fusion.iter().try_fold(Tensor::cat(&tokens, 1)?, |x, layer| layer.forward(&x, dropout))?;
        let summaries = dropout.apply(&self.interactions(&fused)?, DROPOUT)?;
        let main = (self.head.forward(&summaries)? + self.cross.forward(&features(batch, &input)?)?)?;
        Ok(Logits { main, auxiliary })
    }

    /// Each branch's mean token and its product with the hub's, and for a stream its distance from that.
    fn interactions(&self, fused: &Tensor) -> TensorResult<Tensor> {
        let mean = |branch| mean_of_rows(&fused.narrow(1, branch * QUERIES, QUERIES)?.contiguous()?);
        let hub = mean(0)?;
        let mut all = vec![hub.clone()];
        for branch in 1..fused.dim(1)? / QUERIES {
            let own = mean(branch)?;
            if branch <= self.streams.len() {
                all.push((&hub - &own)?.abs()?);
            }
            all.extend([(&hub * &own)?, own]);
        }
        Tensor::cat(&all, 1)
    }
}

/// The signals' statistics and how far each moved, and the peaks of the driver's latest `input`.
fn features(batch: &Batch, input: &Tensor) -> TensorResult<Tensor> {
    let signals = &batch.parts[0];
    let statistics = batch.statistics.narrow(1, 0, STATISTICS * signals.dim(2)?);
    let moved = last_step(signals)? - signals.get_on_dim(1, 0)?;
    let peaks = RECENT_ROWS.map(|rows| input.narrow(1, ROWS - rows, rows)?.max(1));
    Tensor::cat(&[statistics, moved].into_iter().chain(peaks).collect::<TensorResult<Vec<_>>>()?, 1)
}
