//! Convolution in one to three dimensions, channels last.
//!
//! Weights arrive as PyTorch stores them, `(out, in, [[T,] H,] W)`.

mod composed;
mod depthwise;
mod direct;
mod epilogue;
mod gradient;
mod padding;
mod pointwise;
#[cfg(test)]
mod tests;
mod winograd;

use std::sync::OnceLock;

use candle_core::{CpuStorage, CustomOp1, CustomOp2, Layout, Result, Shape, Tensor, bail};

use self::epilogue::Epilogue;
pub use self::epilogue::{Fusion, Residual};
pub use self::gradient::conv_with_gradients;
use super::buffer::{Aligned, Output};
use super::geometry::{Geometry, Sweep};
use super::matmul::Panels;
use super::profile::timed;
use super::simd::{InstructionSet, MAX_LANES};
use super::{concat_channels, has_kernel, values, with_all_values};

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
}

/// A convolution for inference: weights packed once, with bias, residual and activation fused.
pub struct PackedConv {
    filter: Filter,
    fusion: Fusion,
    backend: Backend,
}

enum Backend {
    Kernel(Kernel),
    Composed { weight: Tensor, bias: Tensor },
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

    /// Like [`PackedConv::new`] on one instruction set, or with none on plain Candle ops.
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
            Some(set) => Backend::Kernel(Kernel::new(
                set,
                &filter,
                &weight.flatten_all()?.to_vec1()?,
                &bias.to_vec1()?,
            )),
            None => Backend::Composed {
                weight: composed::arrange(&weight.detach(), &filter)?,
                bias: bias.detach(),
            },
        };
        Ok(Self { filter, fusion, backend })
    }

    /// Convolves tensors as if they were joined along their channels. On the CPU a pointwise
    /// convolution reads them where they are.
    pub fn forward_joined(&self, parts: &[Tensor]) -> Result<Tensor> {
        let (Backend::Kernel(kernel), [first, ..]) = (&self.backend, parts) else {
            return self.forward(&concat_channels(parts)?, None);
        };
        let pixels = |part: &Tensor| part.dims().split_last().map(|(_, pixels)| pixels.to_vec());
        let fits = |part: &Tensor| !part.track_op() && part.elem_count() > 0 && pixels(part) == pixels(first);
        let (Weights::Dense { direct, .. }, Some(pixels), true) = (
            &kernel.weights,
            pixels(first),
            parts.iter().all(fits) && self.filter.geometry == Geometry::POINT,
        ) else {
            return self.forward(&concat_channels(parts)?, None);
        };
        let channels = parts.iter().map(|part| part.dims()[pixels.len()]).sum();
        let sweep = self.filter.sweep(&[pixels, vec![channels]].concat())?;
        let shape = sweep.output_shape(self.filter.outputs);
        let convolve = |parts: &[&[f32]]| {
            // SAFETY: the parts have the sweep's pixels, and together the weights' channels.
            let fill = |output| unsafe {
                pointwise::convolve(
                    direct,
                    sweep.output_pixels(),
                    parts,
                    kernel.epilogue(self.fusion, None, output),
                )
            };
            // SAFETY: the kernel stores every channel of every pixel.
            Ok(unsafe { Output::collect(shape.elem_count(), fill) })
        };
        let output = timed(
            || sweep.describe("pointwise", channels, kernel.outputs),
            || with_all_values(parts, convolve),
        )?;
        Tensor::from_vec(output, shape, first.device())
    }

    /// Convolves `input`, and adds `residual`, which has the output's shape.
    ///
    /// Inputs that track gradients are refused, because none would pass.
    pub fn forward(&self, input: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        if input.track_op() || residual.is_some_and(Tensor::track_op) {
            bail!("a frozen convolution passes no gradient, but its input tracks one");
        }
        let sweep = self.filter.sweep(input.dims())?;
        let shape = sweep.output_shape(self.filter.outputs);
        if let Some(residual) = residual.filter(|residual| residual.shape() != &shape) {
            bail!("an output of shape {shape:?} got a residual of shape {:?}", residual.shape());
        }
        match &self.backend {
            Backend::Composed { weight, bias } => {
                let sums = composed::convolve(input, weight, &self.filter, &sweep)?;
                self.fusion.apply(&sums.broadcast_add(bias)?, residual)
            }
            Backend::Kernel(kernel) => {
                let call = Call { kernel, sweep, fusion: self.fusion };
                match residual {
                    Some(residual) => input.contiguous()?.apply_op2_no_bwd(&residual.contiguous()?, &call),
                    None => input.contiguous()?.apply_op1_no_bwd(&call),
                }
            }
        }
    }
}

/// Weights and bias, laid out for one instruction set.
struct Kernel {
    outputs: usize,
    /// Padded, so that its last vector can be loaded whole.
    bias: Aligned,
    weights: Weights,
}

enum Weights {
    /// Winograd's weights are four times the size, so they wait for an input that they pay on.
    Dense {
        direct: Panels,
        winograd: OnceLock<Panels>,
    },
    Depthwise(depthwise::Weights),
}

impl Kernel {
    /// An empty `bias` is all zeros.
    fn new(set: InstructionSet, filter: &Filter, weight: &[f32], bias: &[f32]) -> Self {
        let weights = match filter.groups {
            Groups::Dense => {
                Weights::Dense { direct: direct::pack(set, filter, weight), winograd: OnceLock::new() }
            }
            Groups::Depthwise => Weights::Depthwise(depthwise::Weights::new(set, filter, weight)),
        };
        let mut padded = Aligned::zeros(filter.outputs + MAX_LANES);
        padded[..bias.len()].copy_from_slice(bias);
        Self { outputs: filter.outputs, bias: padded, weights }
    }

    fn epilogue<'a>(&'a self, fusion: Fusion, residual: Option<&'a [f32]>, output: Output) -> Epilogue<'a> {
        Epilogue { bias: &self.bias, residual, fusion, output, channels: self.outputs }
    }
}

/// A kernel and an input size that [`Filter::sweep`] accepted for it.
struct Call<'a> {
    kernel: &'a Kernel,
    sweep: Sweep,
    fusion: Fusion,
}

impl Call<'_> {
    fn run(&self, input: &[f32], residual: Option<&[f32]>) -> (CpuStorage, Shape) {
        let Self { kernel, ref sweep, fusion } = *self;
        let shape = sweep.output_shape(kernel.outputs);
        assert_eq!(input.len(), sweep.input_pixels() * sweep.channels);
        assert!(residual.is_none_or(|residual| residual.len() == shape.elem_count()));

        let fill = |output| {
            let epilogue = kernel.epilogue(fusion, residual, output);
            // SAFETY: the weights were packed for this sweep, and the lengths are checked above.
            unsafe {
                match &kernel.weights {
                    Weights::Depthwise(weights) => depthwise::convolve(weights, sweep, input, epilogue),
                    Weights::Dense { direct, .. } if sweep.geometry == Geometry::POINT => {
                        pointwise::convolve(direct, sweep.output_pixels(), &[input], epilogue);
                    }
                    Weights::Dense { direct, winograd } if winograd::pays(sweep, kernel.outputs) => {
                        // Not `get_or_init`: a rayon thread that waits inside it can steal a job
                        // that enters it again.
                        let weights = winograd.get().unwrap_or_else(|| {
                            let transformed = winograd::transform_weights(direct, sweep);
                            winograd.get_or_init(|| transformed)
                        });
                        winograd::convolve(weights, sweep, input, epilogue);
                    }
                    Weights::Dense { direct, .. } => direct::convolve(direct, sweep, input, epilogue),
                }
            }
        };
        // SAFETY: each algorithm stores every channel of every pixel.
        let convolve = || unsafe { Output::collect(shape.elem_count(), fill) };
        (CpuStorage::F32(timed(|| self.describe(), convolve)), shape)
    }

    fn describe(&self) -> (String, usize) {
        let (sweep, outputs) = (&self.sweep, self.kernel.outputs);
        match self.kernel.weights {
            Weights::Depthwise(_) => sweep.describe("depthwise", 1, outputs),
            _ if sweep.geometry == Geometry::POINT => sweep.describe("pointwise", sweep.channels, outputs),
            _ if winograd::pays(sweep, outputs) => sweep.describe("winograd", sweep.channels, outputs),
            _ => sweep.describe("direct", sweep.channels, outputs),
        }
    }
}

impl CustomOp1 for Call<'_> {
    fn name(&self) -> &'static str {
        "conv"
    }

    fn cpu_fwd(&self, input: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok(self.run(values(input, layout)?, None))
    }
}

impl CustomOp2 for Call<'_> {
    fn name(&self) -> &'static str {
        "conv-residual"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        layout: &Layout,
        residual: &CpuStorage,
        residual_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        Ok(self.run(values(input, layout)?, Some(values(residual, residual_layout)?)))
    }
}
