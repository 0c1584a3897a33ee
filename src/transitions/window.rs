//! Five seconds of signals, as the models read them.

use serde::{Deserialize, Serialize};

use super::Channel;

pub(super) const SECONDS: f64 = 5.0;
/// Rows a second, of signals and of a stream.
pub(super) const RATE: f64 = 50.0;
pub(super) const STREAM_RATE: f64 = 2.0;
pub(super) const ROWS: usize = 250;
pub(super) const STREAM_ROWS: usize = 10;
/// A stream of more columns than this, such as a video network's, is summed up by its means alone.
const WIDE: usize = 128;
const STATISTICS: usize = 5;

/// What a model reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Inputs {
    pub channels: Vec<Channel>,
    /// Each stream's name and width.
    pub streams: Vec<(String, usize)>,
}

impl Inputs {
    /// The columns of the signals, and then of each stream.
    pub(super) fn widths(&self) -> impl Iterator<Item = usize> {
        [self.channels.len()].into_iter().chain(self.streams.iter().map(|&(_, width)| width))
    }

    pub(super) fn statistics(&self) -> usize {
        self.widths().map(|width| if width > WIDE { width } else { STATISTICS * width }).sum()
    }
}

/// The signals and then each stream, row by row. What is absent is zero.
#[derive(Clone, Debug)]
pub(super) struct Window(pub Vec<Vec<f32>>);

/// The row of a grid from `start` at which a window that ends at `end_s` begins.
pub(super) fn first_row(start: f64, end_s: f64, rate: f64) -> i64 {
    ((end_s - SECONDS - start) * rate).round() as i64
}

impl Window {
    /// For each part, a block each of its columns' means, deviations, minima, maxima and last values.
    pub(super) fn statistics(&self, inputs: &Inputs) -> Vec<f32> {
        let mut all = Vec::with_capacity(inputs.statistics());
        for (values, width) in self.0.iter().zip(inputs.widths()) {
            let summary = |column: usize| {
                let column = || values.iter().skip(column).step_by(width).map(|&value| f64::from(value));
                let rows = (values.len() / width) as f64;
                let mean = column().sum::<f64>() / rows;
                let deviation = (column().map(|value| (value - mean).powi(2)).sum::<f64>() / rows).sqrt();
                let [least, most] = [f64::min, f64::max].map(|pick| column().reduce(pick).unwrap_or(0.0));
                [mean, deviation, least, most, column().next_back().unwrap_or(0.0)]
            };
            let summaries: Vec<_> = (0..width).map(summary).collect();
            for block in 0..if width > WIDE { 1 } else { STATISTICS } {
                all.extend(summaries.iter().map(|summary| summary[block] as f32));
            }
        }
        all
    }
}

/// Each column's mean and deviation in the training data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Scaler(pub Vec<(f32, f32)>);

/// The sums that a [`Scaler`] is made from.
pub(super) struct Moments {
    sums: Vec<(f64, f64)>,
    rows: usize,
}

impl Moments {
    pub(super) fn new(width: usize) -> Self {
        Self { sums: vec![(0.0, 0.0); width], rows: 0 }
    }

    pub(super) fn add(&mut self, rows: &[f32]) {
        for row in rows.chunks(self.sums.len()) {
            for ((sum, squares), &value) in self.sums.iter_mut().zip(row) {
                (*sum, *squares) = (*sum + f64::from(value), *squares + f64::from(value).powi(2));
            }
            self.rows += 1;
        }
    }

    pub(super) fn scaler(&self) -> Scaler {
        let rows = self.rows.max(1) as f64;
        let column = |&(sum, squares): &(f64, f64)| {
            ((sum / rows) as f32, (squares / rows - (sum / rows).powi(2)).max(0.0).sqrt() as f32)
        };
        Scaler(self.sums.iter().map(column).collect())
    }
}

impl Scaler {
    /// A column that never varied tells nothing, so it is zero whatever it holds now.
    pub(super) fn apply<'a>(&'a self, rows: &'a [f32]) -> impl Iterator<Item = f32> + 'a {
        rows.iter().zip(self.0.iter().cycle()).map(|(value, &(mean, deviation))| {
            if deviation > 1e-6 * mean.abs().max(1.0) {
                ((value - mean) / deviation).clamp(-100.0, 100.0)
            } else {
                0.0
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_come_in_five_blocks() {
        let inputs = Inputs { channels: Channel::all().take(2).collect(), streams: Vec::new() };
        let statistics = Window(vec![vec![3.0, 5.0, 1.0, 5.0]]).statistics(&inputs);
        assert_eq!(statistics, [2.0, 5.0, 1.0, 0.0, 1.0, 5.0, 3.0, 5.0, 1.0, 5.0]);
    }
}
