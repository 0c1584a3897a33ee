//! V-JEPA 2's rotary places: a third of each head turns with a token's time, row and column.

use candle_core::{Device, Result, Tensor};

/// The tables for one clip's tokens.
pub(super) struct Rotary {
    /// `(1, tokens, width)`
    cosines: Tensor,
    /// The same, negative for the first of each pair of features.
    sines: Tensor,
    /// For each feature, the other of its pair.
    partners: Tensor,
}

impl Rotary {
    pub(super) fn new(steps: usize, grid: usize, heads: usize, head: usize, device: &Device) -> Result<Self> {
        // The pairs on each axis. The features that are left over do not turn.
        let pairs = head / 6;
        let turns = move |feature: usize| feature % head < 6 * pairs;
        let angle = move |token: usize, feature: usize| {
            let (places, own) = ([token / (grid * grid), token / grid % grid, token % grid], feature % head);
            // The two of a pair get different speeds. That is no rotation, but the weights were trained so.
            let speed = 10_000f32.powf(-((own % pairs) as f32) / pairs as f32);
            places[own / (2 * pairs)] as f32 * speed
        };
        let is_first = |feature: usize| (feature % head).is_multiple_of(2);
        let (tokens, width) = (steps * grid * grid, heads * head);
        let table = |value: &dyn Fn(f32, usize) -> f32| {
            let values =
                (0..tokens * width).map(|index| (index / width, index % width)).map(|(token, feature)| {
                    value(if turns(feature) { angle(token, feature) } else { 0.0 }, feature)
                });
            Tensor::from_vec(values.collect(), (1, tokens, width), device)
        };
        let partner = |feature: usize| match (turns(feature), is_first(feature)) {
            (false, _) => feature as u32,
            (true, true) => feature as u32 + 1,
            (true, false) => feature as u32 - 1,
        };
        Ok(Self {
            cosines: table(&|angle, _| angle.cos())?,
            sines: table(&|angle, feature| if is_first(feature) { -angle.sin() } else { angle.sin() })?,
            partners: Tensor::from_iter((0..width).map(partner), device)?,
        })
    }

    /// Queries or keys, `(1, tokens, width)`, to the same.
    pub(super) fn apply(&self, x: &Tensor) -> Result<Tensor> {
        (x * &self.cosines)? + x.index_select(&self.partners, 2)? * &self.sines
    }
}
