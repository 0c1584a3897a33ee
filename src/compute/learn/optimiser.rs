//! AdamW with a state that can be saved. Candle's keeps its moments private.

use candle_core::backprop::GradStore;
use candle_core::{DType, Var};

use crate::Result;
use crate::kernels::AdamwStep;
use crate::nn::Variables;
use crate::opaque::opaque_debug;

/// AdamW, with PyTorch's equations and default betas.
pub struct AdamW {
    variables: Variables,
    pub(super) moments: Variables,
    pub(super) steps: usize,
    decay: f64,
}

opaque_debug!(AdamW, steps, decay);

impl AdamW {
    /// For these variables, with a weight decay.
    pub fn new(variables: Variables, decay: f64) -> Result<Self> {
        let zeros = |(name, variable): (&String, &Var)| {
            Ok((name.clone(), Var::zeros((2, variable.elem_count()), DType::F32, variable.device())?))
        };
        Ok(Self { moments: variables.iter().map(zeros).collect::<Result<_>>()?, variables, steps: 0, decay })
    }

    /// Scales the gradients down to a length of `most`, if together they are longer.
    pub(super) fn clip(&self, gradients: &mut GradStore, most: f32) -> Result<()> {
        let own: Vec<_> = self
            .variables
            .values()
            .filter_map(|variable| Some((variable, gradients.get(variable)?.clone())))
            .collect();
        let squares = own.iter().map(|(_, gradient)| gradient.sqr()?.sum_all()?.to_scalar::<f32>());
        let length = squares.sum::<candle_core::Result<f32>>()?.sqrt();
        for (variable, gradient) in own.into_iter().filter(|_| length > most) {
            gradients.insert(variable, (gradient * f64::from(most / length))?);
        }
        Ok(())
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
