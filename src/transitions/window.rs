//! The last seconds of signals, as the models read them.

use serde::{Deserialize, Serialize};

use super::Channel;

/// A sample's length, and that of most models' windows.
pub(super) const SHORT_S: usize = 5;
pub(super) const SECONDS: f64 = SHORT_S as f64;
/// A longer window's statistics are also taken over its last so many seconds, to tell recent from old.
const SPANS_S: [usize; 2] = [SHORT_S, 30];
/// Rows a second, of signals and of a stream.
pub(super) const RATE: f64 = 50.0;
pub(super) const STREAM_RATE: f64 = 2.0;
pub(super) const ROWS: usize = 250;
pub(super) const STREAM_ROWS: usize = 10;
/// A stream of more columns than this, such as a video network's, is summed up by its means alone.
const WIDE: usize = 128;
pub(super) const STATISTICS: usize = 5;

/// What a model reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Inputs {
    pub channels: Vec<Channel>,
    /// Each stream's name and width.
    pub streams: Vec<(String, usize)>,
    #[serde(default = "short_s")]
    pub window_s: usize,
}

fn short_s() -> usize {
    SHORT_S
}

/// Of the signals, which are part 0, or of a stream.
pub(super) fn rows_per_second(part: usize) -> usize {
    (if part == 0 { RATE } else { STREAM_RATE }) as usize
}

impl Inputs {
    /// The columns of the signals, and then of each stream.
    pub(super) fn widths(&self) -> impl Iterator<Item = usize> {
        [self.channels.len()].into_iter().chain(self.streams.iter().map(|&(_, width)| width))
    }

    pub(super) fn statistics(&self) -> usize {
        self.spans_s().count() * self.widths().map(|width| blocks(width) * width).sum::<usize>()
    }

    fn spans_s(&self) -> impl Iterator<Item = usize> {
        SPANS_S.into_iter().filter(|&span| span < self.window_s).chain([self.window_s])
    }

    /// The length of the window that ends this far into a drive. A long one is cut at the drive's start.
    pub(super) fn seconds_after(&self, elapsed_s: f64) -> usize {
        ((elapsed_s + 1e-6) as usize).min(self.window_s).max(SHORT_S)
    }
}

/// How many of the statistics a part of this width has.
fn blocks(width: usize) -> usize {
    if width > WIDE { 1 } else { STATISTICS }
}

/// The signals and then each stream, row by row. What is absent is zero.
#[derive(Clone, Debug)]
pub(super) struct Window(pub Vec<Vec<f32>>);

/// The row of the signals' grid from `start` at which the `seconds` up to `end_s` begin.
pub(super) fn first_row(start: f64, end_s: f64, seconds: usize) -> i64 {
    ((end_s - seconds as f64 - start) * RATE).round() as i64
}

impl Window {
    /// For each span and each part, its [`summary`].
    pub(super) fn statistics(&self, inputs: &Inputs) -> Vec<f32> {
        let mut all = Vec::with_capacity(inputs.statistics());
        for span in inputs.spans_s() {
            for (part, (values, width)) in self.0.iter().zip(inputs.widths()).enumerate() {
                let first = values.len().saturating_sub(span * rows_per_second(part) * width);
                all.extend(summary(&values[first..], width).take(blocks(width) * width));
            }
        }
        all
    }
}

/// A block each of the columns' means, deviations, minima, maxima and last values.
fn summary(values: &[f32], width: usize) -> impl Iterator<Item = f32> {
    let (rows, last) = ((values.len() / width) as f64, &values[values.len() - width..]);
    let (mut sums, mut least, mut most) = (vec![0.0; width], last.to_vec(), last.to_vec());
    for row in values.chunks_exact(width) {
        for (((sum, least), most), &value) in sums.iter_mut().zip(&mut least).zip(&mut most).zip(row) {
            (*sum, *least, *most) = (*sum + f64::from(value), least.min(value), most.max(value));
        }
    }
    let (means, mut squares): (Vec<_>, Vec<_>) = sums.iter().map(|sum| (sum / rows, 0.0)).unzip();
    for row in values.chunks_exact(width) {
        for ((squares, mean), &value) in squares.iter_mut().zip(&means).zip(row) {
            *squares += (f64::from(value) - mean).powi(2);
        }
    }
    let deviations = squares.into_iter().map(move |squares| (squares / rows).sqrt());
    let moments = means.into_iter().chain(deviations).map(|value| value as f32);
    moments.chain(least).chain(most).chain(last.iter().copied())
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
        let inputs = Inputs { channels: Channel::all().take(2).collect(), streams: Vec::new(), window_s: 5 };
        let statistics = Window(vec![vec![3.0, 5.0, 1.0, 5.0]]).statistics(&inputs);
        assert_eq!(statistics, [2.0, 5.0, 1.0, 0.0, 1.0, 5.0, 3.0, 5.0, 1.0, 5.0]);
    }

    #[test]
    fn a_long_window_has_them_for_its_last_5_and_30_seconds_and_for_all_that_there_is() {
        let inputs = Inputs { channels: vec![Channel::SPEED], streams: vec![("a".into(), 1)], window_s: 60 };
        // 40 seconds, each holding its age.
        let window =
            Window([50, 2].map(|rate| (0..40 * rate).rev().map(|row| (row / rate) as f32).collect()).into());
        let statistics = window.statistics(&inputs);
        assert_eq!(statistics.len(), inputs.statistics());
        assert_eq!(
            Vec::from_iter(statistics.chunks(5).map(|own| own[3])),
            [4.0, 4.0, 29.0, 29.0, 39.0, 39.0]
        );
        assert_eq!([-3.0, 5.0, 41.9, 1e9].map(|elapsed_s| inputs.seconds_after(elapsed_s)), [5, 5, 41, 60]);
    }
}
