//! Ridge regression of classes on more features than there are samples, by conjugate gradients.
//!
//! The rows are read a batch at a time, so memory does not grow with them.

use candle_core::{DType, Tensor};

use crate::Result;
use crate::learn::splits::Member;

const BATCH: usize = 32;
/// The penalty on the weights, for each feature.
const PENALTY: f64 = 0.1;
/// This share of the mean deviation is added to each, so that a feature which hardly varied stays small.
const FLOOR: f64 = 0.1;
const MAX_STEPS: usize = 200;
/// The residual that ends the search, as a share of the first.
const TOLERANCE: f64 = 1e-3;

/// Outputs near 1 for a row's own class, and near 0 for the others.
pub(super) struct Ridge {
    /// `(classes, features)`
    pub weight: Tensor,
    /// `(classes)`
    pub bias: Tensor,
}

fn dot(a: &Tensor, b: &Tensor) -> Result<f64> {
    Ok((a * b)?.to_dtype(DType::F64)?.sum_all()?.to_scalar()?)
}

impl Ridge {
    /// `rows` gives some members' features, `(B, features)`. Each counts as much as its class's weight.
    pub(super) fn fit(
        members: &[Member],
        class_weights: &[f32],
        rows: impl Fn(&[Member]) -> Result<Tensor>,
    ) -> Result<Self> {
        let (classes, first) = (class_weights.len(), rows(&members[..1])?);
        let (features, device) = (first.dim(1)?, first.device());
        // `term` is given a batch's rows, and as columns its weights and its classes.
        let sum = |term: &dyn Fn(Tensor, Tensor, Tensor) -> candle_core::Result<Tensor>| {
            let mut terms = members.chunks(BATCH).map(|batch| -> Result<Tensor> {
                let weights = batch.iter().map(|member| class_weights[member.class]);
                let truths = batch
                    .iter()
                    .flat_map(|member| (0..classes).map(|class| f32::from(class == member.class)));
                let [weights, truths] = [weights.collect(), truths.collect()]
                    .map(|values: Vec<f32>| Tensor::from_vec(values, (batch.len(), ()), device));
                Ok(term(rows(batch)?, weights?, truths?)?)
            });
            let first = terms.next().unwrap_or_else(|| Ok(first.zeros_like()?))?;
            terms.try_fold(first, |sum, term| -> Result<Tensor> { Ok((sum + term?)?) })
        };
        let total: f64 = members.iter().map(|member| f64::from(class_weights[member.class])).sum();
        let means = (sum(&|x, weights, _| weights.t()?.matmul(&x))? / total)?;
        let shares = (sum(&|_, weights, truths| weights.t()?.matmul(&truths))? / total)?;
        let deviations =
            (sum(&|x, weights, _| weights.t()?.matmul(&x.broadcast_sub(&means)?.sqr()?))? / total)?.sqrt()?;
        let scales = deviations.broadcast_add(&deviations.mean_all()?.affine(FLOOR, 1e-6)?)?.recip()?;

        // Standardising is folded into the products, since going through every row for it costs as much.
        let unscaled = |weight: &Tensor| -> candle_core::Result<Self> {
            let weight = weight.broadcast_mul(&scales)?;
            Ok(Self { bias: (&shares - means.matmul(&weight.t()?)?)?.squeeze(0)?, weight })
        };
        let pulled_back =
            |errors: &dyn Fn(&Tensor, Tensor) -> candle_core::Result<Tensor>| -> Result<Tensor> {
                // The weighted errors add up to zero, so the rows need no centring.
                let product = sum(&|x, weights, truths| {
                    errors(&x, truths)?.broadcast_sub(&shares)?.broadcast_mul(&weights)?.t()?.matmul(&x)
                })?;
                Ok(product.broadcast_mul(&scales)?)
            };
        let normal = |direction: &Tensor| {
            let ridge = unscaled(direction)?;
            Ok((pulled_back(&|x, _| ridge.forward(x))? + direction * (PENALTY * features as f64))?)
        };
        Ok(unscaled(&solve(normal, pulled_back(&|_, truths| Ok(truths))?)?)?)
    }

    /// `(B, features)` to `(B, classes)`.
    pub(super) fn forward(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        rows.matmul(&self.weight.t()?)?.broadcast_add(&self.bias)
    }
}

/// The tensor that `apply`, which is symmetric and positive definite, turns into `target`.
fn solve(apply: impl Fn(&Tensor) -> Result<Tensor>, target: Tensor) -> Result<Tensor> {
    let (mut solution, mut direction, mut residual) = (target.zeros_like()?, target.clone(), target);
    let mut square = dot(&residual, &residual)?;
    let enough = square * TOLERANCE.powi(2);
    for _ in 0..MAX_STEPS {
        if square <= enough {
            break;
        }
        let turned = apply(&direction)?;
        let step = square / dot(&direction, &turned)?;
        (solution, residual) = ((solution + &direction * step)?, (residual - turned * step)?);
        let before = std::mem::replace(&mut square, dot(&residual, &residual)?);
        direction = (&residual + direction * (square / before))?;
    }
    Ok(solution)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::{flat, noise, seeded};

    proptest! {
        #![proptest_config(seeded(10))]

        /// Where the loss is least, its gradient is zero. That is worked out here value by value.
        #[test]
        fn the_fit_is_the_least_of_the_penalised_weighted_squares(count in 4..70usize, features in 1..90usize, seed in 0..9u64) {
            let (table, class_weights) = (noise((count, features), seed).affine(0.5, 2.0).unwrap(), [2.0, 0.5, 1.0]);
            let members: Vec<_> = (0..count).map(|index| Member { index, group: 0, class: index % 3 }).collect();
            let ridge = Ridge::fit(&members, &class_weights, |batch| Ok(table.narrow(0, batch[0].index, batch.len())?)).unwrap();
            let (x, outputs, fitted) = (flat(&table), flat(&ridge.forward(&table).unwrap()), flat(&ridge.weight));

            let sum = |term: &dyn Fn(usize) -> f32| (0..count).map(|row| class_weights[row % 3] * term(row)).sum::<f32>();
            let total = sum(&|_| 1.0);
            let centred = |column: usize| {
                let (x, mean) = (&x, sum(&|row| x[row * features + column]) / total);
                move |row: usize| x[row * features + column] - mean
            };
            let deviations: Vec<_> = (0..features).map(centred).map(|own| (sum(&|row| own(row).powi(2)) / total).sqrt()).collect();
            let floor = FLOOR as f32 * deviations.iter().sum::<f32>() / features as f32;
            for class in 0..3 {
                let error = |row: usize| outputs[3 * row + class] - f32::from(row % 3 == class);
                prop_assert!(sum(&error).abs() < 1e-3 * total);
                for (column, spread) in deviations.iter().map(|deviation| deviation + floor).enumerate() {
                    let (own, weight) = (centred(column), fitted[class * features + column] * spread);
                    let gradient = sum(&|row| error(row) * own(row) / spread) + PENALTY as f32 * features as f32 * weight;
                    prop_assert!(gradient.abs() < 2e-3 * total, "{gradient}");
                }
            }
        }
    }
}
