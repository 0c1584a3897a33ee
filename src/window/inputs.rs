//! From windows to the tensors that Driver-Net reads.

use candle_core::{Device, Tensor};
use rayon::prelude::*;

use super::{Window, extended};
use crate::frame::Rect;
use crate::perception::Observation;
use crate::readiness::{Batch, Inputs, Stream, Variant, WIDTH, WINDOW};
use crate::{Result, Side, View};

/// Far outside anything that a real observation gives.
const LIMIT: f32 = 8.0;

/// A window's values for one stream, tick by tick. Whatever is not set stays zero.
pub(super) struct Rows<'a> {
    values: &'a mut [f32],
    width: usize,
}

impl Rows<'_> {
    /// No NaN or infinity gets past here, so none can reach a recurrent state.
    pub(super) fn set(&mut self, tick: usize, start: usize, values: impl IntoIterator<Item = f32>) {
        let row = &mut self.values[tick * self.width..][start..self.width];
        row.iter_mut()
            .zip(values)
            .for_each(|(slot, value)| *slot = if value.is_nan() { 0.0 } else { value.clamp(-LIMIT, LIMIT) });
    }
}

/// The inputs that a variant needs for these windows.
pub(crate) fn batch(windows: &[Window], variant: Variant, device: &Device) -> Result<Batch> {
    let encodings = variant.aggregation().map(|_| encodings(windows, device));
    let streams = variant.features().map(|features| streams(windows, features.inputs, device));
    Ok(Batch { encodings: encodings.transpose()?, streams: streams.transpose()? })
}

fn encodings(windows: &[Window], device: &Device) -> Result<Tensor> {
    let mut values = vec![0.0; windows.len() * WINDOW * View::ALL.len() * WIDTH];
    let ticks = windows.iter().flat_map(|window| window.ticks().map(move |tick| (window, tick)));
    for (row, (window, tick)) in values.chunks_mut(View::ALL.len() * WIDTH).zip(ticks) {
        for (view, track) in window.tracks.iter() {
            let encoding = tick.and_then(|tick| track.at(tick)).map_or(&[][..], |(_, encoding)| encoding);
            let slots = row[view as usize * WIDTH..][..WIDTH].iter_mut();
            slots
                .zip(encoding)
                .for_each(|(slot, &value)| *slot = if value.is_finite() { value } else { 0.0 });
        }
    }
    Ok(Tensor::from_vec(values, (windows.len(), WINDOW, View::ALL.len(), WIDTH), device)?)
}

/// Body, head and hands, each `(B, N, its width)`.
pub(crate) fn streams(windows: &[Window], inputs: Inputs, device: &Device) -> Result<[Tensor; 3]> {
    let widths = Stream::ALL.map(|stream| inputs.width(stream));
    let [mut body, mut head, mut hands] = widths.map(|width| vec![0.0; windows.len() * WINDOW * width]);
    let chunks = (
        body.par_chunks_mut(WINDOW * widths[0]),
        head.par_chunks_mut(WINDOW * widths[1]),
        hands.par_chunks_mut(WINDOW * widths[2]),
    );
    chunks.into_par_iter().zip(windows).for_each(|((body, head, hands), window)| {
        let mut rows = [body, head, hands].map(|values| Rows { width: values.len() / WINDOW, values });
        for (view, track) in window.tracks.iter() {
            let seen: Vec<_> = window.ticks().map(|tick| track.driver_at(tick?)).collect();
            match inputs {
                Inputs::Paper => paper(view, &seen, &mut rows),
                Inputs::Extended => extended::fill(view, &window.rig, &seen, &mut rows),
            }
        }
    });
    let tensor = |values| Tensor::from_vec(values, (windows.len(), WINDOW, ()), device);
    Ok([tensor(body)?, tensor(head)?, tensor(hands)?])
}

/// Each camera gives one stream, as shares of the picture or of a right angle. The paper has no
/// way to mark what was not seen, so that is zero.
fn paper(view: View, seen: &[Option<&Observation>], [body, head, hands]: &mut [Rows; 3]) {
    for (tick, observation) in seen.iter().enumerate().filter_map(|(tick, seen)| Some((tick, (*seen)?))) {
        let size = [observation.width, observation.height];
        match view {
            View::Side => {
                for (index, point) in
                    (0..17).filter_map(|index| Some((index, observation.pose?.point(index)?)))
                {
                    body.set(tick, 2 * index, [point.x / size[0], point.y / size[1]]);
                }
            }
            View::Front => head.set(
                tick,
                0,
                observation
                    .head
                    .iter()
                    .flat_map(|head| [head.yaw, head.pitch, head.roll])
                    .map(|angle| angle / 90.0),
            ),
            View::Shoulder => {
                for (side, Rect { left, top, right, bottom }) in
                    Side::BOTH.into_iter().filter_map(|side| Some((side, observation.hand(side)?.rect)))
                {
                    hands.set(
                        tick,
                        4 * side as usize,
                        [left / size[0], top / size[1], right / size[0], bottom / size[1]],
                    );
                }
            }
        }
    }
}
