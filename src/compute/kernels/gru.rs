//! The recurrence of a GRU as one op. As separate Candle ops it is a dozen small ones a step.

use candle_core::{CpuStorage, CustomOp3, Layout, Result, Shape, Tensor, bail};
use candle_nn::ops::sigmoid;

use super::buffer::{Output, Scratch};
use super::linear::product;
use super::matmul::TILE_ROWS;
use super::matrix::{Lanes, Matrix, column_sums};
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};
use super::{Path, gpu, has_kernel, values, with_values};

/// Runs a GRU from a zero state, and returns the state after each step, `(B, T, H)`.
///
/// `gates`, `(B, T, 3 H)`, is the input's share of the reset, update and new gates. `weight`,
/// `(3 H, H)`, and `bias` give the state's share.
pub fn gru(gates: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    let ((batch, steps, gate_width), width) = (gates.dims3()?, weight.dim(1)?);
    if gates.elem_count() == 0
        || gate_width != 3 * width
        || weight.dims() != [gate_width, width]
        || bias.dims() != [gate_width]
    {
        bail!(
            "gates of {:?}, weights of {:?} and a bias of {:?} are no GRU",
            gates.shape(),
            weight.shape(),
            bias.shape()
        );
    }
    if width <= gpu::gradients::MAX_GRU_WIDTH && Path::on(gates.device()) == Path::Fused {
        return gpu::gradients::gru([gates, weight, bias]);
    }
    if gpu::takes(&[gates, weight, bias]) {
        return gpu::layers::gru([gates, weight, bias]);
    }
    if !has_kernel(gates) {
        return composed([gates, weight, bias]);
    }
    gates.contiguous()?.apply_op3(
        &weight.contiguous()?,
        &bias.contiguous()?,
        Gru { set: InstructionSet::best(), batch, steps, width },
    )
}

fn composed([gates, weight, bias]: [&Tensor; 3]) -> Result<Tensor> {
    let mut state = Tensor::zeros((gates.dim(0)?, weight.dim(1)?), gates.dtype(), gates.device())?;
    let mut states = Vec::new();
    for step in 0..gates.dim(1)? {
        let input = gates.narrow(1, step, 1)?.squeeze(1)?.chunk(3, 1)?;
        let own = state.matmul(&weight.t()?)?.broadcast_add(bias)?.chunk(3, 1)?;
        let (reset, update) = (sigmoid(&(&input[0] + &own[0])?)?, sigmoid(&(&input[1] + &own[1])?)?);
        let new = (&input[2] + (reset * &own[2])?)?.tanh()?;
        state = ((update * (state - &new)?)? + new)?;
        states.push(state.clone());
    }
    Tensor::stack(&states, 1)
}

#[derive(Clone, Copy)]
struct Gru {
    set: InstructionSet,
    batch: usize,
    steps: usize,
    width: usize,
}

impl Gru {
    /// A task takes this many samples through every step.
    fn task_samples(&self) -> usize {
        self.batch.div_ceil(rayon::current_num_threads()).min(8 * TILE_ROWS)
    }
}

impl CustomOp3 for Gru {
    fn name(&self) -> &'static str {
        "gru"
    }

    fn cpu_fwd(
        &self,
        gates: &CpuStorage,
        layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let inputs = [values(gates, layout)?, values(weight, weight_layout)?, values(bias, bias_layout)?];
        let shape = Shape::from((self.batch, self.steps, self.width));
        let fill =
            |output| run_all(self.set, &Forward { gru: *self, samples: self.task_samples(), inputs, output });
        // SAFETY: the tasks cover every step of every sample.
        Ok((CpuStorage::F32(unsafe { Output::collect(shape.elem_count(), fill) }), shape))
    }

    fn bwd(
        &self,
        gates: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        states: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let Self { set, steps, width, .. } = *self;
        let [to_gates, to_weight, to_bias] = with_values(
            [gates, weight, bias, states, gradient],
            |[gates, weight, bias, states, gradient]| {
                let mut before = vec![0.0; states.len()];
                for (before, after) in before.chunks_mut(steps * width).zip(states.chunks(steps * width)) {
                    before[width..].copy_from_slice(&after[..after.len() - width]);
                }
                let own =
                    product(set, Matrix::dense(&before, width), Matrix::dense(weight, width).transposed());
                let (mut to_gates, mut to_own) = (vec![0.0; gates.len()], vec![0.0; gates.len()]);
                let (inputs, outputs) = (
                    [gates, weight, bias, &before, &own, gradient],
                    [Output::over(&mut to_gates), Output::over(&mut to_own)],
                );
                run_all(set, &Backward { gru: *self, samples: self.task_samples(), inputs, outputs });
                let to_weight = product(
                    set,
                    Matrix::dense(&to_own, 3 * width).transposed(),
                    Matrix::dense(&before, width),
                );
                Ok([to_gates, to_weight, column_sums(&to_own, 3 * width)])
            },
        )?;
        let shaped = |values, like: &Tensor| Tensor::from_vec(values, like.shape(), like.device()).map(Some);
        Ok((shaped(to_gates, gates)?, shaped(to_weight, weight)?, shaped(to_bias, bias)?))
    }
}

/// One vector of a step's gates.
struct Gates<S: Simd> {
    reset: S::Vector,
    update: S::Vector,
    new: S::Vector,
    /// The state's share of `new`, before the reset.
    own_new: S::Vector,
}

impl<S: Simd> Gates<S> {
    /// From the input's share, the state's share and its bias, each `3 H` long.
    #[inline(always)]
    fn at(simd: S, at: usize, input: &[f32], own: &[f32], bias: &[f32]) -> Self {
        let width = bias.len() / 3;
        let mut shares = [(simd.splat(0.0), simd.splat(0.0)); 3];
        for (gate, share) in shares.iter_mut().enumerate() {
            let at = gate * width + at;
            *share = (input.lanes_at(simd, at), simd.add(own.lanes_at(simd, at), bias.lanes_at(simd, at)));
        }
        let [reset, update, (input_new, own_new)] = shares;
        let (reset, update) =
            (simd.sigmoid(simd.add(reset.0, reset.1)), simd.sigmoid(simd.add(update.0, update.1)));
        let sum = simd.mul_add(reset, own_new, input_new);
        let tanh = simd.mul_add(simd.sigmoid(simd.add(sum, sum)), simd.splat(2.0), simd.splat(-1.0));
        Self { reset, update, new: tanh, own_new }
    }
}

struct Forward<'a> {
    gru: Gru,
    samples: usize,
    inputs: [&'a [f32]; 3],
    output: Output,
}

impl Tasks for Forward<'_> {
    fn count(&self) -> usize {
        self.gru.batch.div_ceil(self.samples)
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (Gru { batch, steps, width, .. }, [gates, weight, bias]) = (self.gru, self.inputs);
        let first = task * self.samples;
        let weight = Matrix::dense(weight, width).transposed().pack(simd);
        let mut states = Scratch::new(self.samples.min(batch - first) * width);
        states.fill(0.0);
        for step in 0..steps {
            let own = Matrix::dense(&states, width).multiply(simd, &weight);
            for (sample, (state, own)) in
                states.chunks_exact_mut(width).zip(own.chunks_exact(3 * width)).enumerate()
            {
                let row = (first + sample) * steps + step;
                for at in (0..width).step_by(S::LANES) {
                    let Gates::<S> { update, new, .. } =
                        Gates::at(simd, at, &gates[row * 3 * width..][..3 * width], own, bias);
                    let next = simd.mul_add(update, simd.sub(state.lanes_at(simd, at), new), new);
                    state.set_lanes_at(simd, at, next);
                }
                // SAFETY: the row is in one of this task's samples.
                unsafe { self.output.at(row * width).copy_from_nonoverlapping(state.as_ptr(), width) };
            }
        }
    }
}

struct Backward<'a> {
    gru: Gru,
    samples: usize,
    /// The three inputs, the state before each step, its share of the gates, and the gradient.
    inputs: [&'a [f32]; 6],
    /// The gradients of the input's and the state's share of the gates.
    outputs: [Output; 2],
}

impl Tasks for Backward<'_> {
    fn count(&self) -> usize {
        self.gru.batch.div_ceil(self.samples)
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (Gru { batch, steps, width, .. }, [gates, weight, bias, before, own, gradient]) =
            (self.gru, self.inputs);
        let (first, one) = (task * self.samples, simd.splat(1.0));
        let samples = self.samples.min(batch - first);
        let weight = Matrix::dense(weight, width).pack(simd);
        let (start, len) = (first * steps * 3 * width, samples * steps * 3 * width);
        // SAFETY: these are this task's samples, in outputs that start zeroed.
        let [to_gates, to_own] =
            self.outputs.map(|output| unsafe { std::slice::from_raw_parts_mut(output.at(start), len) });

        let mut to_state = Scratch::new(samples * width);
        to_state.fill(0.0);
        for step in (0..steps).rev() {
            for (sample, to_state) in to_state.chunks_exact_mut(width).enumerate() {
                let (row, local) = ((first + sample) * steps + step, (sample * steps + step) * 3 * width);
                let (input, own) =
                    (&gates[row * 3 * width..][..3 * width], &own[row * 3 * width..][..3 * width]);
                for at in (0..width).step_by(S::LANES) {
                    let Gates::<S> { reset, update, new, own_new } = Gates::at(simd, at, input, own, bias);
                    let to_next =
                        simd.add(to_state.lanes_at(simd, at), gradient.lanes_at(simd, row * width + at));
                    let replaced = simd.mul(to_next, simd.sub(one, update));
                    let to_new = simd.mul(replaced, simd.sub(one, simd.mul(new, new)));
                    let to_update = simd.mul(
                        simd.mul(replaced, update),
                        simd.sub(before.lanes_at(simd, row * width + at), new),
                    );
                    let to_own_new = simd.mul(to_new, reset);
                    let to_reset = simd.mul(simd.mul(to_own_new, own_new), simd.sub(one, reset));
                    for (gate, (input, own)) in
                        [(to_reset, to_reset), (to_update, to_update), (to_new, to_own_new)]
                            .into_iter()
                            .enumerate()
                    {
                        to_gates[local + gate * width..][..width].set_lanes_at(simd, at, input);
                        to_own[local + gate * width..][..width].set_lanes_at(simd, at, own);
                    }
                    to_state.set_lanes_at(simd, at, simd.mul(to_next, update));
                }
            }
            let through_gates =
                Matrix::new(&to_own[step * 3 * width..], samples, 3 * width, steps * 3 * width)
                    .multiply(simd, &weight);
            for (total, share) in to_state.iter_mut().zip(through_gates.iter()) {
                *total += share;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::{
        assert_same_gradients, assert_same_gradients_on_gpu, assert_same_on_gpu, noise, seeded,
    };

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn kernel_and_gradients_equal_the_composed_version(batch in 1..16usize, steps in 1..9usize, width in 1..40usize) {
            let weight = (noise((3 * width, width), 2) / (width as f64).sqrt()).unwrap();
            assert_same_gradients(
                [noise((batch, steps, 3 * width), 1), weight, noise(3 * width, 3)],
                |set, [gates, weight, bias]| gates.apply_op3(weight, bias, Gru { set, batch, steps, width }),
                composed,
            );
        }

        #[test]
        #[ignore = "needs a GPU or a C++ compiler"]
        fn the_gpu_kernel_equals_the_composed_version(batch in 1..5usize, steps in 1..9usize, width in 1..40usize) {
            let weight = (noise((3 * width, width), 2) / (width as f64).sqrt()).unwrap();
            let inputs = [&noise((batch, steps, 3 * width), 1), &weight, &noise(3 * width, 3)];
            assert_same_on_gpu(inputs, &composed(inputs).unwrap(), gpu::layers::gru);
            assert_same_gradients_on_gpu(inputs, |[gates, weight, bias]| gru(gates, weight, bias), composed);
        }
    }
}
