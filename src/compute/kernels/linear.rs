//! A fully connected layer with its bias and ReLU, and their gradients.

use candle_core::{CpuStorage, CustomOp3, Layout, Result, Shape, Tensor, bail};

use super::buffer::Output;
use super::gpu::{self, fused};
use super::matrix::{Matrix, column_sums, dot};
use super::rows::with_last;
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};
use super::{Activation, has_kernel, values, with_values};

/// `activation(x W' + b)` over the last axis of `x`, with `weight` as `(outputs, inputs)`.
pub fn linear(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>, activation: Activation) -> Result<Tensor> {
    let (outputs, inputs) = weight.dims2()?;
    if x.dims().last() != Some(&inputs)
        || x.elem_count() == 0
        || outputs == 0
        || bias.is_some_and(|bias| bias.dims() != [outputs])
    {
        bail!(
            "weights of shape {:?} do not fit an input of {:?} and a bias of {bias:?}",
            weight.shape(),
            x.shape()
        );
    }
    if gpu::fuses(&[x, weight, bias.unwrap_or(weight)]) {
        return fused::linear(x, weight, bias, activation);
    }
    if !has_kernel(x) || !matches!(activation, Activation::Identity | Activation::Relu) {
        return composed(x, weight, bias, activation);
    }
    let bias = bias.map_or_else(|| Tensor::zeros(outputs, x.dtype(), x.device()), Tensor::contiguous)?;
    let op = Linear { set: InstructionSet::best(), relu: activation == Activation::Relu };
    x.contiguous()?.apply_op3(&weight.contiguous()?, &bias, op)
}

fn composed(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>, activation: Activation) -> Result<Tensor> {
    let sums = x.reshape(((), weight.dim(1)?))?.matmul(&weight.t()?)?;
    let sums = bias.map_or(Ok(sums.clone()), |bias| sums.broadcast_add(bias))?;
    activation.apply(&sums)?.reshape(with_last(x.dims(), weight.dim(0)?))
}

struct Linear {
    set: InstructionSet,
    relu: bool,
}

impl Linear {
    /// The right side of a product has to be repacked, so that should be the smaller of the two.
    fn sums(&self, x: Matrix, weight: Matrix) -> Vec<f32> {
        if x.rows == 1 || 2 * x.rows > weight.rows {
            return product(self.set, x, weight.transposed());
        }
        let by_output = product(self.set, weight, x.transposed());
        let mut sums = Vec::with_capacity(by_output.len());
        (0..x.rows).for_each(|row| sums.extend(by_output.chunks_exact(x.rows).map(|sums| sums[row])));
        sums
    }
}

impl CustomOp3 for Linear {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        x_layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (outputs, inputs) = weight_layout.shape().dims2()?;
        let (x, weight) = (
            Matrix::dense(values(x, x_layout)?, inputs),
            Matrix::dense(values(weight, weight_layout)?, inputs),
        );
        let (mut sums, bias) = (self.sums(x, weight), values(bias, bias_layout)?);
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };
        for row in sums.chunks_exact_mut(outputs) {
            row.iter_mut()
                .zip(bias)
                .for_each(|(sum, bias)| *sum = if *sum + bias < floor { floor } else { *sum + bias });
        }
        Ok((CpuStorage::F32(sums), with_last(x_layout.dims(), outputs)))
    }

    fn bwd(
        &self,
        x: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let (outputs, inputs) = weight.dims2()?;
        with_values([x, weight, output, gradient], |[x_values, weights, output, gradient]| {
            let passed = self.relu.then(|| {
                gradient.iter().zip(output).map(|(&g, &y)| if y > 0.0 { g } else { 0.0 }).collect::<Vec<_>>()
            });
            let gradient = passed.as_deref().unwrap_or(gradient);
            let rows = Matrix::dense(gradient, outputs);
            let gradient_of = |tensor: &Tensor, make: &dyn Fn() -> Vec<f32>| {
                tensor
                    .track_op()
                    .then(|| Tensor::from_vec(make(), tensor.shape(), tensor.device()))
                    .transpose()
            };
            Ok((
                gradient_of(x, &|| product(self.set, rows, Matrix::dense(weights, inputs)))?,
                gradient_of(weight, &|| {
                    product(self.set, rows.transposed(), Matrix::dense(x_values, inputs))
                })?,
                gradient_of(bias, &|| column_sums(gradient, outputs))?,
            ))
        })
    }
}

/// `left` times `right`, on every thread.
pub(super) fn product(set: InstructionSet, left: Matrix, right: Matrix) -> Vec<f32> {
    let panels = right.columns.div_ceil(set.tile_width());
    // Each task packs its own panel, so rows are split only as far as the threads need.
    let small = left.rows * left.columns * right.columns < 1 << 18;
    let for_threads = if small { 1 } else { rayon::current_num_threads().div_ceil(panels) };
    let group_rows = left.rows.div_ceil(for_threads.max(left.rows.div_ceil(Product::MAX_ROWS)));
    let fill = |output| run_all(set, &Product { left, right, output, panels, group_rows });
    // SAFETY: the tasks cover every row of every panel.
    unsafe { Output::collect(left.rows * right.columns, fill) }
}

struct Product<'a> {
    left: Matrix<'a>,
    right: Matrix<'a>,
    output: Output,
    panels: usize,
    group_rows: usize,
}

impl Product<'_> {
    const MAX_ROWS: usize = 768;
}

impl Tasks for Product<'_> {
    fn count(&self) -> usize {
        self.left.rows.div_ceil(self.group_rows) * self.panels
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let width = S::TILE_VECTORS * S::LANES;
        let (first_row, first_column) = (task / self.panels * self.group_rows, task % self.panels * width);
        let left = self.left.rows_from(first_row, self.group_rows);
        let columns = self.right.transposed().rows_from(first_column, width);
        let out = self.output.at(first_row * self.right.columns + first_column);
        // SAFETY: these rows and columns are inside the output, and only this task has them.
        unsafe {
            // For a single row, packing would cost more than the product.
            if let (1, Some(row), Some(_)) = (self.left.rows, left.row(0), columns.row(0)) {
                for column in 0..columns.rows {
                    *out.add(column) = dot(row, columns.row(column).unwrap_or_default());
                }
                return;
            }
            left.multiply_into(simd, &columns.transposed().pack(simd), out, self.right.columns);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::{assert_same_gradients, assert_same_on_gpu, noise, seeded};

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        #[ignore = "needs a GPU or a C++ compiler"]
        fn the_gpu_kernel_equals_the_composed_version(rows in 1..40usize, inputs in 1..99usize, outputs in 1..70usize, biased: bool) {
            let tensors @ [x, weight, bias] = [&noise((2, rows, inputs), 1), &noise((outputs, inputs), 2), &noise(outputs, 3)];
            let expected = composed(x, weight, biased.then_some(bias), Activation::Relu).unwrap();
            assert_same_on_gpu(tensors, &expected, |[x, weight, bias]| linear(x, weight, biased.then_some(bias), Activation::Relu));
        }

        #[test]
        fn kernel_and_gradients_equal_the_composed_version(
            rows in prop_oneof![Just(1usize), 1..40usize, 700..900usize], inputs in 1..300usize, outputs in 1..150usize, relu: bool,
        ) {
            let activation = if relu { Activation::Relu } else { Activation::Identity };
            // Whole numbers sum exactly, so rounding cannot put the two on different sides of the ReLU.
            let whole = |shape: &[usize], seed| (noise(shape, seed) * 3.0).unwrap().round().unwrap();
            assert_same_gradients(
                [whole(&[1, rows, inputs], 1), whole(&[outputs, inputs], 2), whole(&[outputs], 3)],
                |set, [x, weight, bias]| x.apply_op3(weight, bias, Linear { set, relu }),
                |[x, weight, bias]| composed(x, weight, Some(bias), activation),
            );
        }
    }
}
