//! LCAT, of which the paper gives only the name: attention over a long window, a token to a second.

use candle_core::Tensor;

use super::Batch;
use super::layers::{Layer, POOLINGS, Pool, pooled};
use crate::Result;
use crate::nn::{Dropout, LayerNorm, Linear, Params, last_step};
use crate::transitions::window::{Inputs, RATE, STREAM_RATE};

const LAYERS: usize = 2;
const DROPOUT: f32 = 0.1;

pub(in crate::transitions) struct LongContext {
    /// For the signals, and then each stream.
    maps: Vec<Linear>,
    /// `(seconds, width)`
    ages: Tensor,
    layers: Vec<Layer>,
    norm: LayerNorm,
    pool: Pool,
}

/// Cosines of each token's place, from half a turn over the window upwards. Unlike learnt places,
/// they make neighbouring seconds alike from the start, which few events could not teach.
fn ages(seconds: usize, width: usize) -> impl Iterator<Item = f32> {
    let half_turns = move |column: usize| (seconds as f32).powf(column as f32 / width as f32);
    (0..seconds).flat_map(move |second| {
        let place = std::f32::consts::PI * (second as f32 + 0.5) / seconds as f32;
        (0..width).map(move |column| (place * half_turns(column)).cos())
    })
}

impl LongContext {
    pub(super) fn load(params: &Params, inputs: &Inputs, width: usize) -> Result<Self> {
        let maps = inputs.widths().enumerate().map(|(index, columns)| {
            Linear::load(
                &params.at("maps").at(index),
                if index == 0 { POOLINGS * columns } else { columns },
                width,
            )
        });
        let layer = |index| Layer::load(&params.at("layers").at(index), width, 2 * width, DROPOUT);
        let seconds = inputs.window_s;
        Ok(Self {
            maps: maps.collect::<Result<_>>()?,
            ages: Tensor::from_iter(ages(seconds, width), params.device())?.reshape((seconds, width))?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
            norm: LayerNorm::load(&params.at("norm"), width)?,
            pool: Pool::load(params, 1, width)?,
        })
    }

    /// `(B, width)`
    pub(super) fn forward(&self, batch: &Batch, dropout: &mut Dropout) -> candle_core::Result<Tensor> {
        let mut tokens = self.maps[0].forward(&pooled(&batch.parts[0], RATE as usize)?)?;
        for (map, rows) in self.maps.iter().zip(&batch.parts).skip(1) {
            let (count, _, columns) = rows.dims3()?;
            let means = rows.reshape((count, (), STREAM_RATE as usize, columns))?.mean(2)?;
            tokens = (tokens + map.forward(&means)?)?;
        }
        let tokens = tokens.broadcast_add(&self.ages)?;
        let encoded = self.layers.iter().try_fold(tokens, |x, layer| layer.forward(&x, dropout))?;
        let encoded = self.norm.forward(&encoded)?;
        // In the summary alone, the present would start as one token among many.
        self.pool.forward(&encoded)?.squeeze(1)? + last_step(&encoded)?
    }
}
