//! Measures of a classifier, defined as scikit-learn defines them.

use std::collections::BTreeMap;
use std::iter::Sum;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

/// Counts of predictions, by truth and then by prediction, negative first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confusion(pub [[usize; 2]; 2]);

fn ratio(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Confusion {
    /// From pairs of truth and prediction.
    pub fn count(pairs: impl IntoIterator<Item = (bool, bool)>) -> Self {
        let mut counts = [[0; 2]; 2];
        pairs
            .into_iter()
            .for_each(|(truth, predicted)| counts[usize::from(truth)][usize::from(predicted)] += 1);
        Self(counts)
    }

    /// The share that is right.
    pub fn accuracy(&self) -> Option<f64> {
        ratio(self.0[0][0] + self.0[1][1], self.0.as_flattened().iter().sum())
    }

    /// The mean of each class's precision. A class that is never predicted counts as 0.
    pub fn macro_precision(&self) -> Option<f64> {
        self.over_classes(|right, _, predicted| ratio(right, predicted))
    }

    /// The mean of each class's recall.
    pub fn macro_recall(&self) -> Option<f64> {
        self.over_classes(|right, truly, _| ratio(right, truly))
    }

    /// The share of negatives that are called positive.
    pub fn false_positive_rate(&self) -> Option<f64> {
        ratio(self.0[0][1], self.0[0][0] + self.0[0][1])
    }

    /// The mean of a measure over the classes that occur, as truth or as prediction.
    fn over_classes(&self, measure: impl Fn(usize, usize, usize) -> Option<f64>) -> Option<f64> {
        let counts = [0, 1].map(|class| {
            (self.0[class][class], self.0[class][0] + self.0[class][1], self.0[0][class] + self.0[1][class])
        });
        let occurring = counts.into_iter().filter(|&(_, truly, predicted)| truly + predicted > 0);
        Spread::of(occurring.map(|(right, truly, predicted)| measure(right, truly, predicted).unwrap_or(0.0)))
            .map(|spread| spread.mean)
    }
}

impl Sum for Confusion {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| {
            Self([0, 1].map(|row| [0, 1].map(|column| total.0[row][column] + part.0[row][column])))
        })
    }
}

/// Each different score with its positives and negatives, the highest first.
fn by_score(scored: &[(f32, bool)]) -> Vec<(f32, usize, usize)> {
    let mut sorted = scored.to_vec();
    sorted.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let count = |tie: &[(f32, bool)]| {
        let positives = tie.iter().filter(|(_, truth)| *truth).count();
        (tie[0].0, positives, tie.len() - positives)
    };
    sorted.chunk_by(|a, b| a.0 == b.0).map(count).collect()
}

/// The area under the ROC curve of scores with their truths. `None` unless both classes occur.
pub fn auroc(scored: &[(f32, bool)]) -> Option<f64> {
    let (mut above, mut twice_area) = (0, 0);
    for (_, positives, negatives) in by_score(scored) {
        twice_area += negatives * (2 * above + positives);
        above += positives;
    }
    ratio(twice_area, 2 * above * (scored.len() - above))
}

/// Each threshold with its precision and recall, the highest first. It is empty with no positives.
fn precisions(scored: &[(f32, bool)]) -> Vec<(f32, f64, f64)> {
    let (all, mut found, mut fired) = (scored.iter().filter(|(_, truth)| *truth).count(), 0, 0);
    let point = |(score, positives, negatives)| {
        (found, fired) = (found + positives, fired + positives + negatives);
        Some((score, ratio(found, fired)?, ratio(found, all)?))
    };
    by_score(scored).into_iter().filter_map(point).collect()
}

/// The area under the curve of precision against recall, in steps. Equal scores enter together.
pub fn average_precision(scored: &[(f32, bool)]) -> Option<f64> {
    let mut last = 0.0;
    let steps = precisions(scored)
        .into_iter()
        .map(|(_, precision, recall)| precision * (recall - std::mem::replace(&mut last, recall)));
    steps.reduce(|area, step| area + step)
}

/// The best precision with at least this recall.
pub fn precision_at_recall(scored: &[(f32, bool)], least: f64) -> Option<f64> {
    precisions(scored)
        .into_iter()
        .filter(|&(.., recall)| recall >= least)
        .map(|(_, precision, _)| precision)
        .reduce(f64::max)
}

/// The score from which calling samples positive gives the best F1.
pub fn best_f1_threshold(scored: &[(f32, bool)]) -> Option<f32> {
    let f1 = |&(_, precision, recall): &(f32, f64, f64)| precision * recall / (precision + recall).max(1e-12);
    precisions(scored).into_iter().max_by(|a, b| f1(a).total_cmp(&f1(b))).map(|(score, ..)| score)
}

/// The F1 of each class that occurs, from pairs of truth and prediction.
pub fn f1_by_class(pairs: &[(usize, usize)]) -> BTreeMap<usize, f64> {
    let mut counts = BTreeMap::<usize, (usize, usize)>::new();
    for &(truth, predicted) in pairs {
        for class in [truth, predicted] {
            let (right, all) = counts.entry(class).or_default();
            (*right, *all) = (*right + usize::from(truth == predicted), *all + 1);
        }
    }
    counts.into_iter().map(|(class, (right, all))| (class, right as f64 / all as f64)).collect()
}

/// The mean of [`f1_by_class`].
pub fn macro_f1(pairs: &[(usize, usize)]) -> Option<f64> {
    Spread::of(f1_by_class(pairs).into_values()).map(|spread| spread.mean)
}

/// The mean of [`f1_by_class`], each class weighed by how often it is the truth.
pub fn weighted_f1(pairs: &[(usize, usize)]) -> Option<f64> {
    let by_class = f1_by_class(pairs);
    Spread::of(pairs.iter().map(|(truth, _)| by_class[truth])).map(|spread| spread.mean)
}

/// The middle value, or the mean of the middle two.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// The mean gap between probability and frequency, over ten equal bins of probability.
pub fn calibration_error(scored: &[(f32, bool)]) -> Option<f64> {
    const BINS: usize = 10;
    let mut gaps = [0f64; BINS];
    for &(probability, truth) in scored {
        let bin = (1..BINS).filter(|&edge| f64::from(probability) > edge as f64 / BINS as f64).count();
        gaps[bin] += f64::from(probability) - f64::from(u8::from(truth));
    }
    (!scored.is_empty()).then(|| gaps.iter().map(|gap| gap.abs()).sum::<f64>() / scored.len() as f64)
}

/// A mean with its sample standard deviation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    /// The mean.
    pub mean: f64,
    /// 0 for a single value.
    pub deviation: f64,
}

impl Spread {
    /// `None` of no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<_> = values.into_iter().collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Self { mean, deviation: (squares / values.len().checked_sub(1)?.max(1) as f64).sqrt() })
    }
}

/// The 95 % interval of a measure, from drawing whole groups with replacement 1,000 times.
///
/// `None` with fewer than two groups, which say nothing about how groups differ.
pub fn bootstrap<G>(groups: &[G], measure: impl Fn(&[&G]) -> Option<f64>) -> Option<[f64; 2]> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let draws = if groups.len() < 2 { 0 } else { 1000 };
    let draw =
        |_| measure(&groups.iter().map(|_| &groups[rng.random_range(0..groups.len())]).collect::<Vec<_>>());
    let mut values: Vec<_> = (0..draws).filter_map(draw).collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)? as f64;
    Some([0.025, 0.975].map(|share| values[(share * last).round() as usize]))
}
