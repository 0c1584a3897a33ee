//! AdamW with a state that can be saved. Candle's keeps its moments private.

use candle_core::backprop::GradStore;
use candle_core::{DType, Var};

use crate::Result;
use crate::kernels::AdamwStep;
use crate::nn::Variables;

/// AdamW, with PyTorch's equations and default betas.
pub struct AdamW {
    variables: Variables,
    pub(super) moments: Variables,
    pub(super) steps: usize,
    decay: f64,
}

impl AdamW {
    /// For these variables, with a weight decay.
    pub fn new(variables: Variables, decay: f64) -> Result<Self> {
        let zeros = |(name, variable): (&String, &Var)| {
            Ok((name.clone(), Var::zeros((2, variable.elem_count()), DType::F32, variable.device())?))
        };
        Ok(Self { moments: variables.iter().map(zeros).collect::<Result<_>>()?, variables, steps: 0, decay })
    }

    /// Moves each variable that has a gradient.
    pub fn step(&mut self, gradients: &GradStore, rate: f64) -> Result<()> {
        self.steps += 1;
        let step = AdamwStep { number: self.steps, rate, decay: self.decay };
        for (variable, moments) in self.variables.values().zip(self.moments.values()) {
            gradients.get(variable).map_or(Ok(()), |gradient| step.apply(variable, moments, gradient))?;
        }
        Ok(())
    }
}
