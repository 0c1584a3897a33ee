//! Convolution in one to three dimensions, channels last.
//!
//! Weights arrive as PyTorch stores them, `(out, in, [[T,] H,] W)`.

mod banded;
mod composed;
mod cpu;
mod depthwise;
mod direct;
mod epilogue;
mod finish;
mod gradient;
mod narrow;
mod padding;
mod passes;
mod pointwise;
mod rowwise;
mod strip;
mod tensors;
#[cfg(test)]
mod tests;
mod winograd;

use std::iter::once;

use candle_core::{Result, Tensor, bail};

use self::cpu::{Call, Kernel};
pub use self::epilogue::{Fusion, Residual};
pub use self::gradient::conv_with_gradients;
use self::tensors::{Before, Parameters};
use super::geometry::{Geometry, Sweep};
use super::simd::InstructionSet;
use super::{concat_channels, has_kernel, scale_channels, with_all_values, with_values};
use crate::opaque::opaque_debug;

/// Which input channels each output channel reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Groups {
    /// All of them.
    Dense,
    /// Only its own.
    Depthwise,
}

/// The sizes of a convolution, checked against its weights.
#[derive(Clone, Copy, Debug)]
struct Filter {
    geometry: Geometry,
    groups: Groups,
    inputs: usize,
    outputs: usize,
}

impl Filter {
    fn new(weight: &Tensor, geometry: Geometry, groups: Groups) -> Result<Self> {
        let (outputs, inputs) = match (groups, weight.dims()) {
            (Groups::Dense, &[outputs, inputs, ..]) => (outputs, inputs),
            (Groups::Depthwise, &[outputs, 1, ..]) => (outputs, outputs),
            (_, dims) => bail!("{dims:?} is not the shape of {groups:?} weights"),
        };
        if weight.elem_count() == 0 || weight.dims()[2..].iter().product::<usize>() != geometry.taps() {
            bail!("weights of shape {:?} do not match {geometry:?}", weight.dims());
        }
        Ok(Self { geometry, groups, inputs, outputs })
    }

    fn sweep(&self, input: &[usize]) -> Result<Sweep> {
        let sweep = Sweep::new(self.geometry, input)?;
        if sweep.channels != self.inputs {
            bail!("a convolution over {} channels got a tensor of shape {input:?}", self.inputs);
        }
        Ok(sweep)
    }

    fn sweep_adding(&self, input: &[usize], residual: Option<&Tensor>) -> Result<Sweep> {
        let sweep = self.sweep(input)?;
        let shape = sweep.output_shape(self.outputs);
        if let Some(residual) = residual.filter(|residual| residual.shape() != &shape) {
            bail!("an output of shape {shape:?} got a residual of shape {:?}", residual.shape());
        }
        Ok(sweep)
    }
}

fn check_frozen(input: &Tensor, residual: Option<&Tensor>) -> Result<()> {
    if input.track_op() || residual.is_some_and(Tensor::track_op) {
        bail!("a frozen convolution passes no gradient, but its input tracks one");
    }
    Ok(())
}

/// A convolution for inference: weights packed once, with bias, residual and activation fused.
pub struct PackedConv {
    filter: Filter,
    fusion: Fusion,
    backend: Backend,
}

opaque_debug!(PackedConv, filter, fusion);

enum Backend {
    Cpu(Kernel),
    /// For the composed version and the GPU kernels, which give outputs in their precision.
    Tensors(Parameters),
}

impl PackedConv {
    /// Packs `weight` and `bias` for the fastest path that their device has.
    pub fn new(
        weight: &Tensor,
        bias: &Tensor,
        geometry: Geometry,
        groups: Groups,
        fusion: Fusion,
    ) -> Result<Self> {
        let set = has_kernel(weight).then(InstructionSet::best);
        Self::with_instructions(set, weight, bias, geometry, groups, fusion)
    }

    /// Like [`PackedConv::new`] on one instruction set, or with none as on a GPU.
    pub fn with_instructions(
        set: Option<InstructionSet>,
        weight: &Tensor,
        bias: &Tensor,
        geometry: Geometry,
        groups: Groups,
        fusion: Fusion,
    ) -> Result<Self> {
        let filter = Filter::new(weight, geometry, groups)?;
        if bias.dims() != [filter.outputs] {
            bail!("{} output channels got a bias of shape {:?}", filter.outputs, bias.dims());
        }
        let backend = match set {
            Some(set) => {
                Backend::Cpu(Kernel::new(set, &filter, &weight.flatten_all()?.to_vec1()?, &bias.to_vec1()?))
            }
            None => Backend::Tensors(Parameters::new(
                &composed::arrange(&weight.detach(), &filter)?,
                &bias.detach(),
                None,
            )?),
        };
        Ok(Self { filter, fusion, backend })
    }

    /// The same with its products in integers, on the CPU and where that is faster.
    #[must_use]
    pub fn narrowed(self) -> Self {
        match self.backend {
            Backend::Cpu(kernel) => Self { backend: Backend::Cpu(kernel.narrowed(&self.filter)), ..self },
            Backend::Tensors(_) => self,
        }
    }

    /// The same followed by a PReLU, with a slope for each output channel.
    pub fn with_slopes(mut self, given: &Tensor) -> Result<Self> {
        if given.dims() != [self.filter.outputs] {
            bail!("{} output channels got slopes of shape {:?}", self.filter.outputs, given.dims());
        }
        match &mut self.backend {
            Backend::Cpu(kernel) => kernel.set_slopes(&given.to_vec1()?),
            Backend::Tensors(own) => *own = Parameters::new(&own.weight, &own.bias, Some(given))?,
        }
        Ok(self)
    }

    /// Convolves tensors as if they were joined along their channels. On the CPU a pointwise
    /// convolution reads them where they are.
    pub fn forward_joined(&self, parts: &[Tensor]) -> Result<Tensor> {
        let pixels = parts.first().and_then(|first| first.dims().split_last()).map(|(_, pixels)| pixels);
        let fits = |part: &Tensor| {
            !part.track_op()
                && part.elem_count() > 0
                && part.dims().split_last().map(|(_, own)| own) == pixels
        };
        let is_pointwise = self.filter.geometry == Geometry::POINT && self.filter.groups == Groups::Dense;
        let (Backend::Cpu(kernel), Some(pixels), true) =
            (&self.backend, pixels, is_pointwise && parts.iter().all(fits))
        else {
            return self.forward(&concat_channels(parts)?, None);
        };
        let channels = parts.iter().map(|part| part.dims()[pixels.len()]).sum();
        let sweep = self.filter.sweep(&[pixels, &[channels]].concat())?;
        with_all_values(parts, |parts| Call { parts, ..Call::new(kernel, sweep, self.fusion) }.then(&[]))
    }

    /// This convolution and then each of `later`, of which the last adds `residual`. Some neighbours
    /// share a pass, and on the CPU no tensors are made between them.
    pub fn forward_then(&self, later: &[&Self], input: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        check_frozen(input, residual)?;
        let convs = || once(self).chain(later.iter().copied()).enumerate();
        let residual_of = |index: usize| residual.filter(|_| index == later.len());
        let (mut calls, mut shape) = (Vec::with_capacity(1 + later.len()), input.shape().clone());
        for (index, &Self { filter, fusion, ref backend }) in convs() {
            let Backend::Cpu(kernel) = backend else { return self.on_tensors_then(later, input, residual) };
            let sweep = filter.sweep_adding(shape.dims(), residual_of(index))?;
            shape = sweep.output_shape(filter.outputs);
            calls.push(Call::new(kernel, sweep, fusion));
        }
        with_values([input, residual.unwrap_or(input)], |[input, added]| {
            let (mut calls, parts): (Vec<Call>, _) = (calls, [input]);
            calls[0].parts = &parts;
            calls[later.len()].residual = residual.map(|_| added);
            calls[0].then(&calls[1..])
        })
    }

    /// Convolves `input`, and adds `residual`, which has the output's shape.
    ///
    /// Inputs that track gradients are refused, because none would pass.
    pub fn forward(&self, input: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        self.forward_then(&[], input, residual)
    }

    /// The same for `input`, `(N, H, W, C)`, times each sample's `gates`, `(N, 1, 1, C)`.
    pub(crate) fn forward_gated(
        &self,
        input: &Tensor,
        gates: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        match self.fused(Before::Gates(gates), input, residual)? {
            Some(output) => Ok(output),
            None => self.forward(&scale_channels(input, gates)?, residual),
        }
    }
}
