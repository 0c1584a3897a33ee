//! Groups of signals, each encoded and pooled alone before they meet.

use candle_core::Tensor;

use super::layers::{Layer, Pool, Tokeniser};
use crate::Result;
use crate::nn::{Dropout, Params};
use crate::transitions::channels::Group;
use crate::transitions::window::Inputs;

/// The tokens that a group is summed up in.
pub(super) const SUMMARY: usize = 2;

/// Which of a model's signals are in one group.
pub(super) struct Members(Vec<u32>);

impl Members {
    /// `None` if there are none.
    pub(super) fn of(group: Group, inputs: &Inputs) -> Option<Self> {
        let members = (0u32..).zip(&inputs.channels).filter(|(_, channel)| channel.group() == group);
        Some(Self(members.map(|(index, _)| index).collect())).filter(|members| members.count() > 0)
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// Their columns of `(B, rows, channels)`.
    pub(super) fn select(&self, signals: &Tensor) -> candle_core::Result<Tensor> {
        signals.index_select(&Tensor::new(self.0.as_slice(), signals.device())?, 2)
    }
}

/// The groups share their encoder and their pooling.
pub(super) struct Groups {
    groups: Vec<(Members, Tokeniser)>,
    within: Layer,
    pool: Pool,
}

impl Groups {
    /// Those of the `wanted` groups that the inputs have.
    pub(super) fn load(
        params: &Params,
        inputs: &Inputs,
        wanted: impl Iterator<Item = Group>,
        width: usize,
        dropout: f32,
    ) -> Result<Self> {
        let groups =
            wanted.filter_map(|group| Some((group, Members::of(group, inputs)?))).map(|(group, members)| {
                let params = params.at("groups").at(group as usize);
                Tokeniser::of_signals(&params, members.count(), width).map(|tokeniser| (members, tokeniser))
            });
        Ok(Self {
            groups: groups.collect::<Result<_>>()?,
            within: Layer::load(&params.at("within"), width, 2 * width, dropout)?,
            pool: Pool::load(params, SUMMARY, width)?,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.groups.len()
    }

    /// From `(B, 250, channels)` to `(B, 2, width)` for each group.
    pub(super) fn forward(
        &self,
        signals: &Tensor,
        dropout: &mut Dropout,
    ) -> candle_core::Result<Vec<Tensor>> {
        let summary = |(members, tokeniser): &(Members, Tokeniser)| {
            self.pool.forward(&self.within.forward(&tokeniser.forward(&members.select(signals)?)?, dropout)?)
        };
        self.groups.iter().map(summary).collect()
    }
}
