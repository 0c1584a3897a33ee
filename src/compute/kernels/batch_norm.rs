//! Batch normalisation while training, fused with the residual and ReLU that follow it.

use candle_core::{CpuStorage, CustomOp3, Layout, Result, Shape, Tensor, bail};
use rayon::prelude::*;

use super::by_rows::values_by_rows;
use super::{Activation, Fusion, Residual, has_kernel, values, with_values};

/// Rows are summed in blocks of a fixed size, so that the threads cannot change the result.
const BLOCK_ROWS: usize = 256;

/// The result of [`batch_norm`].
#[derive(Debug)]
pub struct Normalised {
    /// The shape of the input.
    pub output: Tensor,
    /// The mean of each channel.
    pub mean: Tensor,
    /// The biased variance of each channel.
    pub variance: Tensor,
}

/// Normalises each channel of `x`, `(..., C)`, by its statistics in this batch, scales it by
/// `weight`, shifts it by `bias`, and applies `fusion`.
pub fn batch_norm(
    x: &Tensor,
    weight: &Tensor,
    bias: &Tensor,
    epsilon: f64,
    residual: Option<&Tensor>,
    fusion: Fusion,
) -> Result<Normalised> {
    let channels = weight.dims1()?;
    if x.elem_count() == 0
        || x.dims().last() != Some(&channels)
        || residual.is_some_and(|residual| residual.shape() != x.shape())
    {
        bail!("a norm of {channels} channels got a tensor of {:?} and a residual of {residual:?}", x.shape());
    }
    let fusable = matches!(fusion.activation, Activation::Identity | Activation::Relu)
        && fusion.residual == Residual::BeforeActivation;
    if !has_kernel(x) || !fusable {
        return composed(x, weight, bias, epsilon, residual, fusion);
    }

    let x = x.contiguous()?;
    let (mean, variance) = with_values([&x], |[x]| {
        let mean = column_means(x.len() / channels, channels, |at, sums| add(sums, x[at..].iter().copied()));
        let deviations = |at: usize| x[at..].iter().zip(&mean).map(|(x, mean)| (x - mean) * (x - mean));
        let variance = column_means(x.len() / channels, channels, |at, sums| add(sums, deviations(at)));
        Ok((mean, variance))
    })?;
    let scale = variance.iter().map(|variance| (variance + epsilon as f32).sqrt().recip()).collect();
    let op = BatchNorm {
        mean: mean.clone(),
        scale,
        relu: fusion.activation == Activation::Relu,
        residual: residual.is_some(),
    };
    // An op takes three tensors at most, and no fewer for want of a residual.
    let third = residual.map_or_else(|| Ok(x.detach()), Tensor::contiguous)?;
    Ok(Normalised {
        output: x.apply_op3(&Tensor::stack(&[weight, bias], 0)?, &third, op)?,
        mean: Tensor::new(mean, x.device())?,
        variance: Tensor::new(variance, x.device())?,
    })
}

fn composed(
    x: &Tensor,
    weight: &Tensor,
    bias: &Tensor,
    epsilon: f64,
    residual: Option<&Tensor>,
    fusion: Fusion,
) -> Result<Normalised> {
    let rows = x.reshape(((), weight.dims1()?))?;
    let mean = rows.mean(0)?;
    let centred = rows.broadcast_sub(&mean)?;
    let variance = centred.sqr()?.mean(0)?;
    let scaled = centred.broadcast_mul(&(weight / (&variance + epsilon)?.sqrt()?)?)?;
    let output = fusion.apply(&scaled.broadcast_add(bias)?.reshape(x.shape())?, residual)?;
    Ok(Normalised { output, mean: mean.detach(), variance: variance.detach() })
}

fn add(sums: &mut [f32], terms: impl Iterator<Item = f32>) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// The mean over rows of what `add_row` adds for the row that starts at an index.
fn column_means(rows: usize, channels: usize, add_row: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    let blocks = (0..rows).into_par_iter().step_by(BLOCK_ROWS).map(|first| {
        let mut sums = vec![0.0; channels];
        (first..rows.min(first + BLOCK_ROWS)).for_each(|row| add_row(row * channels, &mut sums));
        sums
    });
    let blocks: Vec<_> = blocks.collect();
    (0..channels)
        .map(|channel| (blocks.iter().map(|sums| f64::from(sums[channel])).sum::<f64>() / rows as f64) as f32)
        .collect()
}

/// Fills a tensor's values row by row, given the index at which each row starts.
fn by_rows(len: usize, channels: usize, fill_row: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    values_by_rows(len, channels, |row, values| fill_row(row * channels, values))
}

struct BatchNorm {
    mean: Vec<f32>,
    /// One over the deviation.
    scale: Vec<f32>,
    relu: bool,
    residual: bool,
}

impl BatchNorm {
    fn standardised(&self, row: &[f32]) -> impl Iterator<Item = f32> {
        row.iter().zip(&self.mean).zip(&self.scale).map(|((x, mean), scale)| (x - mean) * scale)
    }
}

impl CustomOp3 for BatchNorm {
    fn name(&self) -> &'static str {
        "batch-norm"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        layout: &Layout,
        affine: &CpuStorage,
        affine_layout: &Layout,
        residual: &CpuStorage,
        residual_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (x, residual) = (values(x, layout)?, values(residual, residual_layout)?);
        let (weight, bias) = values(affine, affine_layout)?.split_at(self.mean.len());
        let output = by_rows(x.len(), weight.len(), |at, row| {
            add(
                row,
                self.standardised(&x[at..])
                    .zip(weight)
                    .zip(bias)
                    .map(|((x, weight), bias)| x * weight + bias),
            );
            if self.residual {
                add(row, residual[at..].iter().copied());
            }
            if self.relu {
                row.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
            }
        });
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        affine: &Tensor,
        _: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let channels = self.mean.len();
        let rows = input.elem_count() / channels;
        let [to_x, to_affine, passed] =
            with_values([input, affine, output, gradient], |[x, weight, output, gradient]| {
                let passed = by_rows(x.len(), channels, |at, row| {
                    add(
                        row,
                        gradient[at..]
                            .iter()
                            .zip(&output[at..])
                            .map(|(&gradient, &y)| if y > 0.0 || !self.relu { gradient } else { 0.0 }),
                    );
                });
                let mean = column_means(rows, channels, |at, sums| add(sums, passed[at..].iter().copied()));
                let along = column_means(rows, channels, |at, sums| {
                    add(sums, self.standardised(&x[at..]).zip(&passed[at..]).map(|(x, g)| x * g))
                });
                let gain: Vec<f32> =
                    weight.iter().zip(&self.scale).map(|(weight, scale)| weight * scale).collect();
                let to_x = by_rows(x.len(), channels, |at, row| {
                    let terms =
                        self.standardised(&x[at..]).zip(&passed[at..]).zip(&mean).zip(&along).zip(&gain);
                    add(
                        row,
                        terms.map(|((((x, gradient), mean), along), gain)| {
                            gain * (gradient - mean - x * along)
                        }),
                    );
                });
                Ok([to_x, along.iter().chain(&mean).map(|mean| mean * rows as f32).collect(), passed])
            })?;
        let shaped = |values, like: &Tensor| Tensor::from_vec(values, like.shape(), like.device());
        Ok((
            Some(shaped(to_x, input)?),
            Some(shaped(to_affine, affine)?),
            self.residual.then(|| shaped(passed, input)).transpose()?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_close, assert_same_gradients, noise};

    #[test]
    fn kernel_and_gradients_equal_the_composed_version() {
        let (x, weight, bias) = ((noise((2, 9, 17, 21), 1) + 3.0).unwrap(), noise(21, 2), noise(21, 3));
        let relu = Fusion { activation: Activation::Relu, ..Fusion::default() };
        assert_same_gradients(
            [x.clone(), weight.clone(), bias.clone(), noise(x.shape(), 4)],
            |_, [x, weight, bias, residual]| {
                Ok(batch_norm(x, weight, bias, 1e-5, Some(residual), relu)?.output)
            },
            |[x, weight, bias, residual]| Ok(composed(x, weight, bias, 1e-5, Some(residual), relu)?.output),
        );
        assert_same_gradients(
            [x.clone(), weight.clone(), bias.clone()],
            |_, [x, weight, bias]| Ok(batch_norm(x, weight, bias, 1e-5, None, Fusion::default())?.output),
            |[x, weight, bias]| Ok(composed(x, weight, bias, 1e-5, None, Fusion::default())?.output),
        );
        let [actual, expected] =
            [batch_norm, composed].map(|norm| norm(&x, &weight, &bias, 1e-5, None, relu).unwrap());
        assert_close(&actual.mean, &expected.mean, 1e-6);
        assert_close(&actual.variance, &expected.variance, 1e-6);
    }
}
