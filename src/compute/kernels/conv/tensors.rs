//! Choosing among a GPU's convolutions: fused, by kernels and a product, or composed.

use std::sync::OnceLock;

use candle_core::{Result, Tensor};

use super::{Backend, Groups, PackedConv, composed};
use crate::kernels::Activation;
use crate::kernels::elementwise::cast;
use crate::kernels::geometry::Geometry;
use crate::kernels::gpu::{self, fused, layers};

/// Past this many products for each sample, the vendor's tensor cores repay more launches.
const MAX_FUSED_PRODUCTS: usize = 100_000_000;

/// A convolution's tensors, which are all rows of one.
pub(super) struct Parameters {
    all: Tensor,
    /// `(taps * in, out)`, or `(taps, C)` if depthwise.
    pub weight: Tensor,
    pub bias: Tensor,
    slopes: Option<Tensor>,
    /// The weights transposed, once cuDNN has asked for them.
    by_output: OnceLock<Tensor>,
}

impl Parameters {
    pub(super) fn new(weight: &Tensor, bias: &Tensor, slopes: Option<&Tensor>) -> Result<Self> {
        let rows = [bias].into_iter().chain(slopes).map(|row| row.to_dtype(weight.dtype())?.unsqueeze(0));
        let all = Tensor::cat(&[Ok(weight.clone())].into_iter().chain(rows).collect::<Result<Vec<_>>>()?, 0)?;
        let depth = weight.dim(0)?;
        let slopes = slopes.map(|_| all.get(depth + 1)).transpose()?;
        Ok(Self {
            weight: all.narrow(0, 0, depth)?,
            bias: all.get(depth)?,
            slopes,
            all,
            by_output: OnceLock::new(),
        })
    }
}

/// What a fused convolution does to its input as it reads it.
#[derive(Clone, Copy)]
pub(super) enum Before<'a> {
    Nothing,
    Gates(&'a Tensor),
    Depthwise(&'a PackedConv),
}

impl PackedConv {
    /// [`PackedConv::forward_then`], for convolutions that are not all packed for the CPU.
    pub(super) fn on_tensors_then(
        &self,
        later: &[&Self],
        input: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let Some((next, after)) = later.split_first() else { return self.alone(input, residual) };
        match (next.fused(Before::Depthwise(self), input, residual.filter(|_| after.is_empty()))?, after) {
            (Some(output), []) => Ok(output),
            (Some(output), [third, rest @ ..]) => third.on_tensors_then(rest, &output, residual),
            (None, _) => next.on_tensors_then(after, &self.alone(input, None)?, residual),
        }
    }

    fn alone(&self, input: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let Backend::Tensors(Parameters { weight, bias, slopes, by_output, .. }) = &self.backend else {
            return self.forward(input, residual);
        };
        if let Some(output) = self.fused(Before::Nothing, input, residual)? {
            return Ok(output);
        }
        let (&Self { filter, fusion, .. }, sweep) =
            (self, &self.filter.sweep_adding(input.dims(), residual)?);
        let input = &cast(input, weight.dtype())?;
        let residual = residual.map(|residual| cast(residual, weight.dtype())).transpose()?;
        let output = match (gpu::takes(&[input]), filter.groups) {
            (true, Groups::Depthwise) => {
                layers::depthwise([input, weight, bias], residual.as_ref(), sweep, fusion)?
            }
            (true, Groups::Dense) => layers::finish(
                &layers::dense_sums(input, weight, by_output, sweep)?,
                bias,
                residual.as_ref(),
                fusion,
            )?,
            (false, _) => fusion.apply(
                &composed::convolve(input, weight, &filter, sweep)?.broadcast_add(bias)?,
                residual.as_ref(),
            )?,
        };
        match slopes {
            Some(slopes) => output.relu()? + output.minimum(0.0)?.broadcast_mul(slopes)?,
            None => Ok(output),
        }
    }

    /// The whole of it in one launch, if it suits that.
    pub(super) fn fused(
        &self,
        before: Before,
        input: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Option<Tensor>> {
        let (Backend::Tensors(own), Groups::Dense, true) =
            (&self.backend, self.filter.groups, gpu::fuses(&[input, residual.unwrap_or(input)]))
        else {
            return Ok(None);
        };
        let (dtype, gates) = (own.all.dtype(), &mut None);
        let (sweep, reading) = match before {
            Before::Nothing => (self.filter.sweep_adding(input.dims(), residual)?, fused::Reading::Windows),
            Before::Gates(given) => {
                let sweep = self.filter.sweep_adding(input.dims(), residual)?;
                (sweep, fused::Reading::Gated(gates.insert(cast(given, dtype)?)))
            }
            Before::Depthwise(Self {
                filter,
                fusion,
                backend: Backend::Tensors(Parameters { all, slopes: None, .. }),
            }) if (filter.groups, self.filter.geometry) == (Groups::Depthwise, Geometry::POINT)
                && !matches!(fusion.activation, Activation::LeakyRelu(_)) =>
            {
                let sweep = filter.sweep(input.dims())?;
                self.filter.sweep_adding(sweep.output_shape(filter.outputs).dims(), residual)?;
                (sweep, fused::Reading::Depthwise(all, fusion.activation))
            }
            Before::Depthwise(_) => return Ok(None),
        };
        if (sweep.output_pixels() / sweep.batch).saturating_mul(own.weight.elem_count()) > MAX_FUSED_PRODUCTS
        {
            return Ok(None);
        }
        let residual = residual.map(|residual| cast(residual, dtype)).transpose()?;
        fused::convolve([&cast(input, dtype)?, &own.all], reading, residual.as_ref(), &sweep, self.fusion)
            .map(Some)
    }
}
