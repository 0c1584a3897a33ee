//! Choosing among the CPU's convolutions, and holding weights in the form that each needs.

use std::sync::OnceLock;

use candle_core::{CpuStorage, Result, Shape, Tensor};

use super::epilogue::{Epilogue, look_ahead};
use super::separable::{self, Separable};
use super::{Filter, Fusion, Groups, depthwise, direct, pointwise, winograd};
use crate::kernels::buffer::{Aligned, Output};
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::matmul::Panels;
use crate::kernels::profile::timed;
use crate::kernels::simd::{InstructionSet, MAX_LANES};

/// Weights and bias, laid out for one instruction set.
pub(super) struct Kernel {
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

enum Algorithm<'a> {
    Pointwise(&'a Panels),
    Depthwise(&'a depthwise::Weights),
    Winograd { direct: &'a Panels, transformed: &'a OnceLock<Panels> },
    Direct(&'a Panels),
}

impl Kernel {
    /// An empty `bias` is all zeros.
    pub(super) fn new(set: InstructionSet, filter: &Filter, weight: &[f32], bias: &[f32]) -> Self {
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
}

/// A kernel, and an input of a size that [`Filter::sweep`] accepted for it.
pub(super) struct Call<'a> {
    pub kernel: &'a Kernel,
    pub sweep: Sweep,
    pub fusion: Fusion,
    /// One tensor, or for a dense pointwise convolution several that share its channels.
    pub parts: &'a [&'a [f32]],
    pub residual: Option<&'a [f32]>,
}

impl Call<'_> {
    pub(super) fn into_tensor(self) -> Result<Tensor> {
        // SAFETY: each algorithm stores every channel of every pixel of that shape.
        timed(|| self.describe(), || unsafe { Output::tensor(self.shape(), |output| self.write(output)) })
    }

    pub(super) fn into_storage(self) -> (CpuStorage, Shape) {
        // SAFETY: each algorithm stores every channel of every pixel of that shape.
        let convolve = || unsafe { Output::collect(self.shape().elem_count(), |output| self.write(output)) };
        (CpuStorage::F32(timed(|| self.describe(), convolve)), self.shape())
    }

    /// This call and then `next`, whose own input is not read, if one pass can make both.
    pub(super) fn fused_with(&self, next: &Self) -> Option<Result<Tensor>> {
        let (Algorithm::Depthwise(filters), Algorithm::Pointwise(panels), &[input], Some(band_rows)) =
            (self.algorithm(), next.algorithm(), self.parts, separable::band_rows(&self.sweep))
        else {
            return None;
        };
        let sweep = &self.sweep;
        assert_eq!(input.len(), sweep.input_pixels() * sweep.channels);
        assert_eq!([next.sweep.output_pixels(), panels.depth], [sweep.output_pixels(), sweep.channels]);
        let write = |output| {
            let (depthwise, pointwise) = ((filters, self.epilogue(output)), (panels, next.epilogue(output)));
            // SAFETY: the weights were packed for these sweeps, and the lengths are checked above.
            unsafe { Separable { sweep, input, band_rows, depthwise, pointwise }.convolve() }
        };
        let describe = || {
            let (name, operations) = sweep.describe("separable", 0, next.kernel.outputs);
            (name, operations + self.describe().1 + next.describe().1)
        };
        // SAFETY: the bands cover every channel of every pixel of that shape.
        Some(timed(describe, || unsafe { Output::tensor(next.shape(), write) }))
    }

    fn shape(&self) -> Shape {
        self.sweep.output_shape(self.kernel.outputs)
    }

    fn epilogue(&self, output: Output) -> Epilogue<'_> {
        let Self { kernel, ref sweep, fusion, residual, .. } = *self;
        let (pixels, channels) = (sweep.output_pixels(), kernel.outputs);
        assert!(residual.is_none_or(|residual| residual.len() == pixels * channels));
        Epilogue {
            bias: &kernel.bias,
            residual,
            fusion,
            output,
            channels,
            ahead: look_ahead(pixels, channels),
        }
    }

    /// # Safety
    /// `output` must have room for [`Call::shape`].
    unsafe fn write(&self, output: Output) {
        let Self { ref sweep, parts, .. } = *self;
        let (pixels, epilogue) = (sweep.input_pixels(), self.epilogue(output));
        assert!(parts.iter().all(|part| part.len().is_multiple_of(pixels)));
        assert_eq!(parts.iter().map(|part| part.len()).sum::<usize>(), pixels * sweep.channels);
        // SAFETY: the weights were packed for this sweep, and the lengths are checked above.
        unsafe {
            match (self.algorithm(), parts) {
                (Algorithm::Pointwise(weights), _) => pointwise::convolve(weights, pixels, parts, epilogue),
                (Algorithm::Depthwise(weights), [input]) => {
                    depthwise::convolve(weights, sweep, input, epilogue)
                }
                (Algorithm::Winograd { direct, transformed }, [input]) => {
                    // Not `get_or_init`: a rayon thread that waits inside it can steal a job
                    // that enters it again.
                    let weights = transformed.get().unwrap_or_else(|| {
                        let weights = winograd::transform_weights(direct, sweep);
                        transformed.get_or_init(|| weights)
                    });
                    winograd::convolve(weights, sweep, input, epilogue);
                }
                (Algorithm::Direct(weights), [input]) => direct::convolve(weights, sweep, input, epilogue),
                _ => unreachable!("only a dense pointwise convolution is given several parts"),
            }
        }
    }

    fn algorithm(&self) -> Algorithm<'_> {
        match &self.kernel.weights {
            Weights::Depthwise(weights) => Algorithm::Depthwise(weights),
            Weights::Dense { direct, .. } if self.sweep.geometry == Geometry::POINT => {
                Algorithm::Pointwise(direct)
            }
            Weights::Dense { direct, winograd } if winograd::pays(&self.sweep, self.kernel.outputs) => {
                Algorithm::Winograd { direct, transformed: winograd }
            }
            Weights::Dense { direct, .. } => Algorithm::Direct(direct),
        }
    }

    fn describe(&self) -> (String, usize) {
        let (name, inputs) = match self.algorithm() {
            Algorithm::Depthwise(_) => ("depthwise", 1),
            Algorithm::Pointwise(_) => ("pointwise", self.sweep.channels),
            Algorithm::Winograd { .. } => ("winograd", self.sweep.channels),
            Algorithm::Direct(_) => ("direct", self.sweep.channels),
        };
        self.sweep.describe(name, inputs, self.kernel.outputs)
    }
}
