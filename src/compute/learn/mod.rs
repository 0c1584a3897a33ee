//! Training loop, optimiser, splits and metrics. Nothing here knows a network.

mod fit;
#[doc(hidden)]
pub mod metrics;
mod optimiser;
#[doc(hidden)]
pub mod splits;

use candle_core::{D, Tensor};

pub use self::fit::{Epoch, Fall, Fitted, Problem, Schedule, fit, snapshot};
pub use self::optimiser::AdamW;
use crate::Result;

/// The mean cross-entropy of `logits`, `(B, classes)`, each sample weighed as its class is.
pub fn cross_entropy(logits: &Tensor, classes: &[usize], class_weights: &[f32]) -> Result<Tensor> {
    let weight = |class: usize| class_weights.get(class).copied().unwrap_or(0.0);
    let total: f32 = classes.iter().map(|&class| weight(class)).sum();
    let targets = classes.iter().flat_map(|&class| {
        (0..class_weights.len()).map(move |at| if at == class { -weight(class) / total } else { 0.0 })
    });
    let targets = Tensor::from_vec(targets.collect(), (classes.len(), class_weights.len()), logits.device())?;
    Ok((candle_nn::ops::log_softmax(logits, D::Minus1)? * targets)?.sum_all()?)
}

/// The weights that make each of `count` classes matter equally.
pub fn balanced_weights(classes: impl IntoIterator<Item = usize>, count: usize) -> Vec<f32> {
    let mut sizes = vec![0usize; count];
    classes.into_iter().filter(|&class| class < count).for_each(|class| sizes[class] += 1);
    let total: usize = sizes.iter().sum();
    sizes.iter().map(|&size| total as f32 / (count * size.max(1)) as f32).collect()
}

/// The mean cross-entropy of log odds, with both classes mattering equally.
pub fn balanced_log_loss(log_odds: &[f32], truths: &[bool]) -> f64 {
    let weights = balanced_weights(truths.iter().map(|&truth| truth.into()), 2);
    let losses = log_odds.iter().zip(truths).map(|(&log_odds, &truth)| {
        let against = f64::from(if truth { -log_odds } else { log_odds });
        f64::from(weights[usize::from(truth)]) * (against.max(0.0) + (-against.abs()).exp().ln_1p())
    });
    losses.sum::<f64>() / truths.len().max(1) as f64
}

/// The factor on log odds that calibrates them best: one over the temperature.
///
/// It cannot change a decision. A weak pull towards 1 keeps a small set that happens to be all
/// right from making the model certain.
pub fn fit_calibration(log_odds: &[f32], truths: &[bool]) -> f32 {
    let cost = |scale: f32| {
        let scaled: Vec<_> = log_odds.iter().map(|value| value * scale).collect();
        balanced_log_loss(&scaled, truths) * truths.len() as f64 + f64::from(2.0 * scale.ln().powi(2))
    };
    let candidates = (-150..=70).map(|step| (step as f32 / 50.0).exp()).map(|scale| (scale, cost(scale)));
    candidates.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(scale, _)| scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calibration_undoes_overconfidence() {
        // Right three times in four, but sure to 27 to 1.
        let truths: Vec<_> = (0..4000).map(|index| index % 2 == 0).collect();
        let log_odds: Vec<_> = (0..4000)
            .map(|index| if truths[index] == (index % 8 < 6) { 27f32.ln() } else { -(27f32.ln()) })
            .collect();
        assert!((fit_calibration(&log_odds, &truths) - 1.0 / 3.0).abs() < 0.01);
    }
}
