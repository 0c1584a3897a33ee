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
    Dense(Box<Dense>),
    /// For a window that Winograd's method never takes, so that no floats are kept.
    Bytes(Box<narrow::Weights>),
    Depthwise(depthwise::Weights),
}

/// Winograd's weights are four times the size, so they wait for an input that they pay on.
pub(super) struct Dense {
    direct: Panels,
    transformed: OnceLock<Panels>,
    /// In int8, what takes the place of each of those.
    bytes: Option<narrow::Weights>,
    halves: Option<(Words, OnceLock<narrow::Weights>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Algorithm<'a> {
    Pointwise(&'a Panels),
    Depthwise(&'a depthwise::Weights),
    Winograd(&'a Dense),
    Rowwise(&'a Panels),
    Direct(&'a Panels),
    NarrowPointwise(&'a narrow::Weights),
    NarrowDirect(&'a narrow::Weights),
}

impl Kernel {
    /// An empty `bias` is all zeros.
    pub(super) fn new(set: InstructionSet, filter: &Filter, weight: &[f32], bias: &[f32]) -> Self {
        let weights = match filter.groups {
            Groups::Dense => {
                let direct = direct::pack(set, filter, weight);
                Weights::Dense(Box::new(Dense {
                    direct,
                    transformed: OnceLock::new(),
                    bytes: None,
                    halves: None,
                }))
            }
            Groups::Depthwise => Weights::Depthwise(depthwise::Weights::new(set, filter, weight)),
        };
        Self { outputs: filter.outputs, bias: padded(bias, filter.outputs), slopes: None, weights }
    }

    /// Takes integers for the products, if that is faster.
    pub(super) fn narrowed(mut self, filter: &Filter) -> Self {
        let Weights::Dense(dense) = &mut self.weights else { return self };
        let (Integers { bytes, halves }, pays) = (dense.direct.set.integers(), narrow::pays(filter));
        let Geometry { kernel, stride, .. } = filter.geometry;
        match (kernel, stride) {
            // Without a product of four bytes or two halves, Winograd's floats beat direct integers.
            ([_, 3, 3], [1, 1, 1]) if pays && (halves.is_some() || bytes == Words::FusedQuads) => {
                dense.bytes = Some(narrow::Weights::bytes(&dense.direct));
                dense.halves = halves.map(|words| (words, OnceLock::new()));
            }
            ([_, 3, 3], [1, 1, 1]) => {}
            ([_, 7, 7], [1, 2, 2]) => dense.halves = halves.map(|words| (words, OnceLock::new())),
            _ if pays => self.weights = Weights::Bytes(Box::new(narrow::Weights::bytes(&dense.direct))),
            _ => {}
        }
        self
    }

    fn algorithm(&self, sweep: &Sweep) -> Algorithm<'_> {
        let is_pointwise = sweep.geometry == Geometry::POINT;
        match &self.weights {
            Weights::Depthwise(weights) => Algorithm::Depthwise(weights),
            Weights::Bytes(weights) if is_pointwise => Algorithm::NarrowPointwise(weights),
            Weights::Bytes(weights) => Algorithm::NarrowDirect(weights),
            Weights::Dense(dense) => {
                let pays = winograd::pays(&phases::sweep(sweep).unwrap_or(*sweep), self.outputs);
                match &dense.bytes {
                    _ if is_pointwise => Algorithm::Pointwise(&dense.direct),
                    Some(bytes) if !pays || dense.halves.is_none() => Algorithm::NarrowDirect(bytes),
                    _ if pays => Algorithm::Winograd(dense),
                    _ if rowwise::pays(sweep, &dense.direct) => Algorithm::Rowwise(&dense.direct),
                    _ => Algorithm::Direct(&dense.direct),
                }
            }
        }
    }

    pub(super) fn set_slopes(&mut self, slopes: &[f32]) {
        self.slopes = Some(padded(slopes, self.outputs));
    }
}

impl Dense {
    /// # Safety
    /// The weights, `input` and the epilogue must all have the sizes that `sweep` implies.
    unsafe fn by_winograd(&self, sweep: &Sweep, input: &[f32], epilogue: Epilogue) {
        let joined = phases::sweep(sweep).map(|joined| (joined, phases::input(input, sweep)));
        let transformed = || match &joined {
            Some((joined, _)) => winograd::transform_weights(&phases::weights(&self.direct, sweep), joined),
            None => winograd::transform_weights(&self.direct, sweep),
        };
        let (sweep, input) = joined.as_ref().map_or((sweep, input), |(sweep, input)| (sweep, input));
        // SAFETY: the caller vouches for the sizes, which phases keep in step.
        unsafe {
            match &self.halves {
                Some((words, halves)) => {
                    let weights = once(halves, || halves::weights(&transformed(), sweep, *words));
                    winograd::convolve(&weights.panels, &weights.steps, sweep, input, epilogue);
                }
                None => winograd::convolve(once(&self.transformed, transformed), &[], sweep, input, epilogue),
            }
        }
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
    pub algorithm: Algorithm<'a>,
    pub fusion: Fusion,
    /// One tensor, or for a dense pointwise convolution several that share its channels.
    pub parts: &'a [&'a [f32]],
    pub residual: Option<&'a [f32]>,
}

impl<'a> Call<'a> {
    /// With no input yet.
    pub(super) fn new(kernel: &'a Kernel, sweep: Sweep, fusion: Fusion) -> Self {
        Self { kernel, sweep, algorithm: kernel.algorithm(&sweep), fusion, parts: &[], residual: None }
    }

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
            match (self.algorithm, parts) {
                (Algorithm::Pointwise(weights), _) => pointwise::convolve(weights, pixels, parts, epilogue),
                (Algorithm::Depthwise(weights), [input]) => {
                    depthwise::convolve(weights, sweep, input, epilogue)
                }
                (Algorithm::Winograd(weights), [input]) => weights.by_winograd(sweep, input, epilogue),
                (Algorithm::Rowwise(weights), [input]) => rowwise::convolve(weights, sweep, input, epilogue),
                (Algorithm::Direct(weights), [input]) => direct::convolve(weights, sweep, input, epilogue),
                (Algorithm::NarrowPointwise(weights), _) => {
                    narrow::pointwise::convolve(weights, pixels, parts, epilogue)
                }
                (Algorithm::NarrowDirect(weights), [input]) => {
                    direct::convolve_narrow(weights, sweep, input, epilogue)
                }
                _ => unreachable!("only a dense pointwise convolution is given several parts"),
            }
        }
    }

    pub(super) fn describe(&self) -> (String, usize) {
        let name = match self.algorithm {
            Algorithm::Depthwise(_) => "depthwise",
            Algorithm::Pointwise(_) => "pointwise",
            Algorithm::Winograd(Dense { halves: None, .. }) => "winograd",
            Algorithm::Winograd(_) => "16-bit winograd",
            Algorithm::Rowwise(_) => "rowwise",
            Algorithm::Direct(_) => "direct",
            Algorithm::NarrowPointwise(_) => "8-bit pointwise",
            Algorithm::NarrowDirect(_) => "8-bit direct",
        };
        let inputs = if let Algorithm::Depthwise(_) = self.algorithm { 1 } else { self.sweep.channels };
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
