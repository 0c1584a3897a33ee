//! Scaled dot-product attention, one head of one sample at a time, so that its weights never
//! leave the cache. The backward pass works them out again.

use candle_core::{CpuStorage, CustomOp3, D, DType, Layout, Result, Shape, Tensor, bail};

use super::buffer::{Output, Scratch};
use super::gpu::{self, fused};
use super::matrix::{Lanes, Matrix, dot, largest, sum};
use super::profile::timed;
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};
use super::{has_kernel, values, with_values};

/// Mixes `values`, `(B, K, heads * V)`, for each of the `queries`, `(B, Q, heads * D)`, by its
/// likeness to the `keys`, `(B, K, heads * D)`. The result is `(B, Q, heads * V)`.
pub fn attend(queries: &Tensor, keys: &Tensor, values: &Tensor, heads: usize) -> Result<Tensor> {
    let sizes = Sizes::new([queries, keys, values], heads)?;
    if sizes.keys.count * sizes.keys.width <= fused::MAX_KEY_VALUES && gpu::fuses(&[queries, keys, values]) {
        return fused::attend([queries, keys, values], heads);
    }
    if !has_kernel(queries) {
        // Likenesses can be past what f16 holds.
        let [q, k, v] = [queries, keys, values].map(|x| x.to_dtype(DType::F32));
        return composed([&q?, &k?, &v?], sizes)?.to_dtype(values.dtype());
    }
    let describe = || {
        let operations =
            2 * sizes.keys.count * (queries.elem_count() + sizes.shape(sizes.output).elem_count());
        (format!("attention, {heads} heads of {} on {}", sizes.queries.count, sizes.keys.count), operations)
    };
    let op = Attention { set: InstructionSet::best(), sizes };
    timed(describe, || queries.contiguous()?.apply_op3(&keys.contiguous()?, &values.contiguous()?, op))
}

#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    heads: usize,
    queries: Tokens,
    keys: Tokens,
    values: Tokens,
    output: Tokens,
}

/// How many tokens a sample has, and how wide one head of each is.
#[derive(Clone, Copy)]
struct Tokens {
    count: usize,
    width: usize,
}

impl Sizes {
    fn new(inputs: [&Tensor; 3], heads: usize) -> Result<Self> {
        let (q, k, v) = (inputs[0].dims3()?, inputs[1].dims3()?, inputs[2].dims3()?);
        let empty = inputs.iter().any(|input| input.elem_count() == 0);
        if empty
            || (q.0, q.2) != (k.0, k.2)
            || (k.0, k.1) != (v.0, v.1)
            || !q.2.is_multiple_of(heads)
            || !v.2.is_multiple_of(heads)
        {
            bail!("{heads} heads cannot attend with queries of {q:?}, keys of {k:?} and values of {v:?}");
        }
        let tokens = |count, width| Tokens { count, width: width / heads };
        Ok(Self {
            batch: q.0,
            heads,
            queries: tokens(q.1, q.2),
            keys: tokens(k.1, k.2),
            values: tokens(v.1, v.2),
            output: tokens(q.1, v.2),
        })
    }

    fn scale(&self) -> f32 {
        (self.keys.width as f32).sqrt().recip()
    }

    fn shape(&self, tokens: Tokens) -> Shape {
        (self.batch, tokens.count, self.heads * tokens.width).into()
    }

    /// Where a task's head starts in a tensor of such tokens.
    #[inline(always)]
    fn start(&self, tokens: Tokens, task: usize) -> usize {
        (task / self.heads * tokens.count * self.heads + task % self.heads) * tokens.width
    }

    #[inline(always)]
    fn head<'a>(&self, values: &'a [f32], tokens: Tokens, task: usize) -> Matrix<'a> {
        Matrix::new(
            &values[self.start(tokens, task)..],
            tokens.count,
            tokens.width,
            self.heads * tokens.width,
        )
    }

    /// Writes `left` times `right` as a task's head of `output`.
    ///
    /// # Safety
    /// `output` must be a tensor of `tokens`, and the product have the size of one head of them.
    #[inline(always)]
    unsafe fn write<S: Simd>(
        &self,
        simd: S,
        (left, right): (Matrix, Matrix),
        output: Output,
        tokens: Tokens,
        task: usize,
    ) {
        // SAFETY: no other task has this head, and the caller vouches for the sizes.
        unsafe {
            left.multiply_into(
                simd,
                &right.pack(simd),
                output.at(self.start(tokens, task)),
                self.heads * tokens.width,
            )
        }
    }

    /// The softmax of each query's likeness to the keys.
    #[inline(always)]
    fn weights<S: Simd>(&self, simd: S, queries: Matrix, keys: Matrix) -> Scratch {
        let mut weights = queries.multiply(simd, &keys.transposed().pack(simd));
        let scale = self.scale();
        for row in weights.chunks_exact_mut(keys.rows) {
            let shift = simd.splat(-largest(row) * scale);
            for at in (0..row.len()).step_by(S::LANES) {
                let power = simd.exp(simd.mul_add(row.lanes_at(simd, at), simd.splat(scale), shift));
                row.set_lanes_at(simd, at, power);
            }
            let share = sum(row).recip();
            for weight in row {
                *weight *= share;
            }
        }
        weights
    }
}

fn composed([queries, keys, values]: [&Tensor; 3], sizes: Sizes) -> Result<Tensor> {
    let by_head = |x: &Tensor, tokens: Tokens| {
        x.reshape((sizes.batch, tokens.count, sizes.heads, tokens.width))?.transpose(1, 2)?.contiguous()
    };
    let likeness = by_head(queries, sizes.queries)?.matmul(&by_head(keys, sizes.keys)?.t()?)?;
    // Not `softmax_last_dim`, which silently passes no gradient.
    let weights = candle_nn::ops::softmax(&(likeness * f64::from(sizes.scale()))?, D::Minus1)?;
    weights.matmul(&by_head(values, sizes.values)?)?.transpose(1, 2)?.reshape(sizes.shape(sizes.output))
}

struct Attention {
    set: InstructionSet,
    sizes: Sizes,
}

impl CustomOp3 for Attention {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn cpu_fwd(
        &self,
        q: &CpuStorage,
        q_layout: &Layout,
        k: &CpuStorage,
        k_layout: &Layout,
        v: &CpuStorage,
        v_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (sizes, shape) = (self.sizes, self.sizes.shape(self.sizes.output));
        let inputs = [values(q, q_layout)?, values(k, k_layout)?, values(v, v_layout)?];
        // SAFETY: the tasks cover every head of every sample.
        let output = unsafe {
            Output::collect(shape.elem_count(), |output| {
                run_all(self.set, &Forward { sizes, inputs, output })
            })
        };
        Ok((CpuStorage::F32(output), shape))
    }

    fn bwd(
        &self,
        q: &Tensor,
        k: &Tensor,
        v: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let mut results = [q, k, v].map(|input| vec![0.0; input.elem_count()]);
        with_values([q, k, v, gradient], |inputs| {
            run_all(
                self.set,
                &Backward {
                    sizes: self.sizes,
                    inputs,
                    outputs: results.each_mut().map(|result| Output::over(result)),
                },
            );
            Ok(())
        })?;
        let shaped = |values, like: &Tensor| Tensor::from_vec(values, like.shape(), like.device()).map(Some);
        let [to_q, to_k, to_v] = results;
        Ok((shaped(to_q, q)?, shaped(to_k, k)?, shaped(to_v, v)?))
    }
}

struct Forward<'a> {
    sizes: Sizes,
    inputs: [&'a [f32]; 3],
    output: Output,
}

impl Tasks for Forward<'_> {
    fn count(&self) -> usize {
        self.sizes.batch * self.sizes.heads
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (sizes, [q, k, v]) = (&self.sizes, self.inputs);
        let weights =
            sizes.weights(simd, sizes.head(q, sizes.queries, task), sizes.head(k, sizes.keys, task));
        let factors = (Matrix::dense(&weights, sizes.keys.count), sizes.head(v, sizes.values, task));
        // SAFETY: the product has a row for each query, as wide as a head of the values.
        unsafe { sizes.write(simd, factors, self.output, sizes.output, task) };
    }
}

struct Backward<'a> {
    sizes: Sizes,
    /// Queries, keys, values and the output's gradient.
    inputs: [&'a [f32]; 4],
    outputs: [Output; 3],
}

impl Tasks for Backward<'_> {
    fn count(&self) -> usize {
        self.sizes.batch * self.sizes.heads
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (sizes, [q, k, v, gradient], [to_q, to_k, to_v]) = (&self.sizes, self.inputs, self.outputs);
        let (q, k) = (sizes.head(q, sizes.queries, task), sizes.head(k, sizes.keys, task));
        let (v, gradient) = (sizes.head(v, sizes.values, task), sizes.head(gradient, sizes.output, task));

        let (weights, scale) = (sizes.weights(simd, q, k), sizes.scale());
        let mut to_likeness = gradient.multiply(simd, &v.transposed().pack(simd));
        for (row, weights) in to_likeness.chunks_exact_mut(k.rows).zip(weights.chunks_exact(k.rows)) {
            let mean = dot(row, weights);
            for (value, weight) in row.iter_mut().zip(weights) {
                *value = (*value - mean) * weight * scale;
            }
        }
        let (weights, to_likeness) = (Matrix::dense(&weights, k.rows), Matrix::dense(&to_likeness, k.rows));
        // SAFETY: each product has the size of a head of the input whose gradient it is.
        unsafe {
            sizes.write(simd, (to_likeness, k), to_q, sizes.queries, task);
            sizes.write(simd, (to_likeness.transposed(), q), to_k, sizes.keys, task);
            sizes.write(simd, (weights.transposed(), gradient), to_v, sizes.values, task);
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
        fn the_gpu_kernel_equals_the_composed_version([heads, queries, keys, key_width, value_width] in [1..4usize, 1..9, 1..50, 1..20, 1..20]) {
            let inputs = [(queries, key_width), (keys, key_width), (keys, value_width)].map(|(count, width)| noise((2, count, heads * width), count as u64));
            let expected = composed(inputs.each_ref(), Sizes::new(inputs.each_ref(), heads).unwrap()).unwrap();
            assert_same_on_gpu(inputs.each_ref(), &expected, |[q, k, v]| attend(q, k, v, heads));
        }

        #[test]
        fn kernel_and_gradients_equal_the_composed_version(
            heads in 1..4usize, queries in 1..20usize, keys in 1..80usize, key_width in 1..40usize, value_width in 1..70usize,
        ) {
            let inputs = [(queries, key_width), (keys, key_width), (keys, value_width)]
                .map(|(count, width)| (noise((2, count, heads * width), (count * width) as u64) * 3.0).unwrap());
            let sizes = Sizes::new(inputs.each_ref(), heads).unwrap();
            assert_same_gradients(inputs, |set, [q, k, v]| q.apply_op3(k, v, Attention { set, sizes }), |inputs| composed(inputs, sizes));
        }
    }
}
