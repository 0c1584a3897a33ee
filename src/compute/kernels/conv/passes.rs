//! Making several of the CPU's convolutions in turn, in as few passes over memory as can be.

use candle_core::{Result, Tensor};

use super::banded::{self, Banded, Window};
use super::cpu::{Algorithm, Call};
use crate::kernels::buffer::{Filled, Output};
use crate::kernels::profile::timed;

impl Call<'_> {
    /// This call, and then each of `later` on the output of the one before, not on its own input.
    pub(super) fn then(&self, later: &[Call]) -> Result<Tensor> {
        let (mut output, mut left) = self.first_pass(later);
        while let [call, after @ ..] = left {
            (output, left) = Call { parts: &[&output], ..*call }.first_pass(after);
        }
        output.into_tensor(later.last().unwrap_or(self).shape())
    }

    /// Makes this call, with any of the next that can share its pass, and gives those that are left.
    fn first_pass<'l, 'c>(&self, later: &'l [Call<'c>]) -> (Filled, &'l [Call<'c>]) {
        if let [window, last, left @ ..] = later
            && let Some(output) = self.in_bands(Some(self), window, last)
        {
            return (output, left);
        }
        if let [last, left @ ..] = later
            && let Some(output) = self.in_bands(None, self, last)
        {
            return (output, left);
        }
        (self.fill(), later)
    }

    /// Takes this call's input through some calls, of which it is the first, if they suit [`Banded`].
    fn in_bands(&self, first: Option<&Call>, window: &Call, last: &Call) -> Option<Filled> {
        let (Algorithm::Pointwise(panels), &[input]) = (last.algorithm, self.parts) else { return None };
        let (sweep, unused) = (&window.sweep, Output::over(&mut []));
        let (weights, name) = match (first.map(|call| call.algorithm), window.algorithm) {
            (None, Algorithm::Rowwise(weights)) => (Window::Dense(weights), "rowwise and pointwise"),
            (None, Algorithm::Depthwise(weights)) => (Window::Depthwise(weights), "separable"),
            (Some(Algorithm::Pointwise(first)), Algorithm::Depthwise(weights))
                if banded::expanding_pays(sweep) =>
            {
                assert_eq!(
                    [self.sweep.input_pixels(), first.columns],
                    [sweep.input_pixels(), sweep.channels]
                );
                (Window::Expanded((first, self.epilogue(unused)), weights), "expanded separable")
            }
            _ => return None,
        };
        let band_rows = banded::band_rows(sweep, window.kernel.outputs)?;
        assert_eq!(input.len(), sweep.input_pixels() * self.sweep.channels);
        assert_eq!(
            [last.sweep.output_pixels(), panels.depth],
            [sweep.output_pixels(), window.kernel.outputs]
        );
        let write = |output| {
            let (window, last) = ((weights, window.epilogue(unused)), (panels, last.epilogue(output)));
            // SAFETY: the weights were packed for these sweeps, and the lengths are checked above.
            unsafe { Banded { sweep, input, band_rows, window, last }.convolve() }
        };
        let describe = || {
            let operations = first.into_iter().chain([window, last]).map(|call| call.describe().1).sum();
            (sweep.describe(name, 0, last.kernel.outputs).0, operations)
        };
        // SAFETY: the bands cover every channel of every pixel.
        Some(timed(describe, || unsafe { Filled::new(last.output_len(), write) }))
    }
}
