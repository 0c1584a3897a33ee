//! Choosing among the CPU's convolutions, and holding weights in the form that each needs.

use std::sync::OnceLock;

use candle_core::{CpuStorage, Shape};

use super::epilogue::{Epilogue, look_ahead};
use super::winograd::{self, halves, phases};
use super::{Filter, Fusion, Groups, depthwise, direct, narrow, pointwise, rowwise};
use crate::kernels::buffer::{Aligned, Filled, Output};
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::matmul::Panels;
use crate::kernels::profile::timed;
use crate::kernels::simd::{InstructionSet, Integers, MAX_LANES, Words};

/// Weights and bias, laid out for one instruction set.
pub(super) struct Kernel {
    pub outputs: usize,
    /// Padded, so that its last vector can be loaded whole.
    bias: Aligned,
    slopes: Option<Aligned>,
    weights: Weights,
}

enum Weights {
    /// Winograd's weights are four times the size, so they wait for an input that they pay on.
    Dense {
        direct: Panels,
        winograd: OnceLock<Panels>,
    },
    /// With the floats that Winograd's are made from, if the window suits it.
    Narrow {
        direct: Box<narrow::Weights>,
        winograd: Option<Box<(Panels, OnceLock<narrow::Weights>)>>,
    },
    Depthwise(depthwise::Weights),
}

pub(super) enum Algorithm<'a> {
    Pointwise(&'a Panels),
    Depthwise(&'a depthwise::Weights),
    /// With the sweep over [`phases`], if it takes those.
    Winograd {
        direct: &'a Panels,
        transformed: &'a OnceLock<Panels>,
        phases: Option<Sweep>,
    },
    Rowwise(&'a Panels),
    Direct(&'a Panels),
    NarrowDirect(&'a narrow::Weights),
    NarrowWinograd {
        direct: &'a Panels,
        transformed: &'a OnceLock<narrow::Weights>,
        words: Words,
    },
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
        Self { outputs: filter.outputs, bias: padded(bias, filter.outputs), slopes: None, weights }
    }

    /// Takes integers for the products, if that is faster.
    pub(super) fn narrowed(self, filter: &Filter) -> Self {
        let Weights::Dense { direct: floats, .. } = &self.weights else { return self };
        let suits_winograd = matches!(filter.geometry.kernel, [_, 3, 3]) && filter.geometry.stride == [1; 3];
        let Integers { bytes, halves } = floats.set.integers();
        // Without a product of four bytes, Winograd's floats beat direct integers.
        if !narrow::pays(filter) || (suits_winograd && halves.is_none() && bytes != Words::FusedQuads) {
            return self;
        }
        let direct = Box::new(narrow::Weights::bytes(floats));
        let winograd = match self.weights {
            Weights::Dense { direct, .. } if suits_winograd => Some(Box::new((direct, OnceLock::new()))),
            _ => None,
        };
        Self { weights: Weights::Narrow { direct, winograd }, ..self }
    }

    pub(super) fn set_slopes(&mut self, slopes: &[f32]) {
        self.slopes = Some(padded(slopes, self.outputs));
    }
}

fn padded(values: &[f32], channels: usize) -> Aligned {
    let mut padded = Aligned::zeros(channels + MAX_LANES);
    padded[..values.len()].copy_from_slice(values);
    padded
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
    pub(super) fn fill(&self) -> Filled {
        // SAFETY: each algorithm stores every channel of every pixel.
        timed(|| self.describe(), || unsafe { Filled::new(self.output_len(), |output| self.write(output)) })
    }

    pub(super) fn into_storage(self) -> (CpuStorage, Shape) {
        // SAFETY: each algorithm stores every channel of every pixel of that shape.
        let convolve = || unsafe { Output::collect(self.output_len(), |output| self.write(output)) };
        (CpuStorage::F32(timed(|| self.describe(), convolve)), self.shape())
    }

    pub(super) fn output_len(&self) -> usize {
        self.sweep.output_pixels() * self.kernel.outputs
    }

    pub(super) fn shape(&self) -> Shape {
        self.sweep.output_shape(self.kernel.outputs)
    }

    pub(super) fn epilogue(&self, output: Output) -> Epilogue<'_> {
        let Self { kernel, ref sweep, fusion, residual, .. } = *self;
        let (pixels, channels) = (sweep.output_pixels(), kernel.outputs);
        assert!(residual.is_none_or(|residual| residual.len() == pixels * channels));
        Epilogue {
            bias: &kernel.bias,
            slopes: kernel.slopes.as_deref(),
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
                (Algorithm::Winograd { direct, transformed, phases: None }, [input]) => {
                    let weights = once(transformed, || winograd::transform_weights(direct, sweep));
                    winograd::convolve(weights, sweep, input, epilogue);
                }
                (Algorithm::Winograd { direct, transformed, phases: Some(joined) }, [input]) => {
                    let weights = once(transformed, || {
                        winograd::transform_weights(&phases::weights(direct, sweep), &joined)
                    });
                    winograd::convolve(weights, &joined, &phases::input(input, sweep), epilogue);
                }
                (Algorithm::Rowwise(weights), [input]) => rowwise::convolve(weights, sweep, input, epilogue),
                (Algorithm::Direct(weights), [input]) => direct::convolve(weights, sweep, input, epilogue),
                (Algorithm::NarrowDirect(weights), _) => {
                    direct::convolve_narrow(weights, sweep, parts, epilogue)
                }
                (Algorithm::NarrowWinograd { direct, transformed, words }, [input]) => {
                    let weights = once(transformed, || halves::weights(direct, sweep, words));
                    winograd::convolve_narrow(weights, sweep, input, epilogue);
                }
                _ => unreachable!("only a dense pointwise convolution is given several parts"),
            }
        }
    }

    pub(super) fn algorithm(&self) -> Algorithm<'_> {
        let phases = phases::sweep(&self.sweep);
        match &self.kernel.weights {
            Weights::Depthwise(weights) => Algorithm::Depthwise(weights),
            Weights::Narrow { winograd: Some(both), direct: bytes } => {
                let (direct, transformed) = &**both;
                match direct
                    .set
                    .integers()
                    .halves
                    .filter(|_| winograd::pays(&self.sweep, self.kernel.outputs))
                {
                    Some(words) => Algorithm::NarrowWinograd { direct, transformed, words },
                    None => Algorithm::NarrowDirect(bytes),
                }
            }
            Weights::Narrow { direct, .. } => Algorithm::NarrowDirect(direct),
            Weights::Dense { direct, .. } if self.sweep.geometry == Geometry::POINT => {
                Algorithm::Pointwise(direct)
            }
            Weights::Dense { direct, winograd }
                if winograd::pays(&phases.unwrap_or(self.sweep), self.kernel.outputs) =>
            {
                Algorithm::Winograd { direct, transformed: winograd, phases }
            }
            Weights::Dense { direct, .. } if rowwise::pays(&self.sweep, direct) => Algorithm::Rowwise(direct),
            Weights::Dense { direct, .. } => Algorithm::Direct(direct),
        }
    }

    pub(super) fn describe(&self) -> (String, usize) {
        let (name, inputs) = match self.algorithm() {
            Algorithm::Depthwise(_) => ("depthwise", 1),
            Algorithm::Pointwise(_) => ("pointwise", self.sweep.channels),
            Algorithm::Winograd { .. } => ("winograd", self.sweep.channels),
            Algorithm::Rowwise(_) => ("rowwise", self.sweep.channels),
            Algorithm::Direct(_) => ("direct", self.sweep.channels),
            Algorithm::NarrowDirect(_) => ("8-bit direct", self.sweep.channels),
            Algorithm::NarrowWinograd { .. } => ("16-bit winograd", self.sweep.channels),
        };
        self.sweep.describe(name, inputs, self.kernel.outputs)
    }
}

/// Not `get_or_init`: a rayon thread that waits inside that can steal a job that enters it again.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let panels = make();
        cell.get_or_init(|| panels)
    })
}
