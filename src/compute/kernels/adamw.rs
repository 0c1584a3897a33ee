//! AdamW's update in place: two passes over memory, where Candle's ops make a dozen.

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Tensor, Var, bail};
use rayon::prelude::*;

use super::{has_kernel, values};

const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;
const VALUES_PER_JOB: usize = 1 << 15;

/// The settings of one AdamW step. The rest are PyTorch's defaults.
#[derive(Clone, Copy, Debug)]
pub struct AdamwStep {
    /// Counted from 1.
    pub number: usize,
    /// The learning rate.
    pub rate: f64,
    /// The decoupled weight decay.
    pub decay: f64,
}

impl AdamwStep {
    /// Updates a variable and its `moments`, `(2, values)`, which start as zeros.
    pub fn apply(self, variable: &Var, moments: &Var, gradient: &Tensor) -> Result<()> {
        if gradient.shape() != variable.shape() || moments.dims() != [2, variable.elem_count()] {
            bail!(
                "a variable of {:?} got a gradient of {:?} and moments of {:?}",
                variable.shape(),
                gradient.shape(),
                moments.shape()
            );
        }
        if !has_kernel(variable) {
            return self.composed(variable, moments, gradient);
        }
        moments.inplace_op2(&gradient.contiguous()?, &MoveMoments)?;
        variable.inplace_op2(moments, &self)
    }

    /// What the variable, the first moment and the root of the second are each multiplied by.
    fn factors(self) -> [f64; 3] {
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(self.number as f64));
        [1.0 - self.rate * self.decay, self.rate / first, second.sqrt().recip()]
    }

    fn composed(self, variable: &Var, moments: &Var, gradient: &Tensor) -> Result<()> {
        let (gradient, [kept, rate, root]) = (gradient.detach().flatten_all()?, self.factors());
        let moved = |index: usize, towards: Tensor| {
            (moments.as_detached_tensor().get(index)? * BETAS[index])? + (towards * (1.0 - BETAS[index]))?
        };
        let (first, second) = (moved(0, gradient.clone())?, moved(1, gradient.sqr()?)?);
        let step = ((&first * rate)? / second.sqrt()?.affine(root, EPSILON)?)?;
        moments.set(&Tensor::stack(&[first, second], 0)?)?;
        variable.set(&((variable.as_detached_tensor() * kept)? - step.reshape(variable.shape())?)?)
    }
}

fn values_mut<'a>(storage: &'a mut CpuStorage, layout: &Layout) -> Result<&'a mut [f32]> {
    match (storage, layout.contiguous_offsets()) {
        (CpuStorage::F32(values), Some((start, end))) => Ok(&mut values[start..end]),
        _ => bail!("AdamW needs contiguous f32 values"),
    }
}

struct MoveMoments;

impl InplaceOp2 for MoveMoments {
    fn name(&self) -> &'static str {
        "adamw-moments"
    }

    fn cpu_fwd(
        &self,
        moments: &mut CpuStorage,
        layout: &Layout,
        gradient: &CpuStorage,
        gradient_layout: &Layout,
    ) -> Result<()> {
        let gradient = values(gradient, gradient_layout)?;
        let (first, second) = values_mut(moments, layout)?.split_at_mut(gradient.len());
        let shares = BETAS.map(|beta| (1.0 - beta) as f32);
        // With no gradient, moments decay through the subnormal numbers, which are very slow.
        let flushed = |value: f32| if value.abs() < 1e-30 { 0.0 } else { value };
        let jobs = (
            first.par_chunks_mut(VALUES_PER_JOB),
            second.par_chunks_mut(VALUES_PER_JOB),
            gradient.par_chunks(VALUES_PER_JOB),
        );
        jobs.into_par_iter().for_each(|(first, second, gradient)| {
            for ((first, second), gradient) in first.iter_mut().zip(second).zip(gradient) {
                *first = flushed(*first + (gradient - *first) * shares[0]);
                *second = flushed(*second + (gradient * gradient - *second) * shares[1]);
            }
        });
        Ok(())
    }
}

impl InplaceOp2 for AdamwStep {
    fn name(&self) -> &'static str {
        "adamw"
    }

    fn cpu_fwd(
        &self,
        variable: &mut CpuStorage,
        layout: &Layout,
        moments: &CpuStorage,
        moments_layout: &Layout,
    ) -> Result<()> {
        let variable = values_mut(variable, layout)?;
        let (first, second) = values(moments, moments_layout)?.split_at(variable.len());
        let [kept, rate, root] = self.factors().map(|factor| factor as f32);
        let jobs = (
            variable.par_chunks_mut(VALUES_PER_JOB),
            first.par_chunks(VALUES_PER_JOB),
            second.par_chunks(VALUES_PER_JOB),
        );
        jobs.into_par_iter().for_each(|(variable, first, second)| {
            for ((value, first), second) in variable.iter_mut().zip(first).zip(second) {
                *value = *value * kept - rate * first / (second.sqrt() * root + EPSILON as f32);
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_close, noise};

    #[test]
    fn kernel_equals_the_composed_version() {
        let [actual, expected] = [AdamwStep::apply, AdamwStep::composed].map(|apply| {
            let variable = Var::from_tensor(&noise((7, 9), 0)).unwrap();
            let moments = Var::from_tensor(&noise((2, 63), 0).zeros_like().unwrap()).unwrap();
            for number in 1..5 {
                apply(
                    AdamwStep { number, rate: 0.1, decay: 0.2 },
                    &variable,
                    &moments,
                    &noise((7, 9), number as u64),
                )
                .unwrap();
            }
            variable
        });
        assert_close(&actual, &expected, 1e-6);
    }
}
