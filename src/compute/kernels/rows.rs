//! Small operations on the rows of a tensor that Candle runs on one thread, or in many passes.

use candle_core::{D, Device, Result, Shape, Tensor, bail};
use rayon::prelude::*;

use super::buffer::Output;
use super::constants::constant;
use super::matrix::{Lanes, dot, largest, sum};
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};
use super::{has_kernel, with_all_values, with_values};

/// Fewer values than this are not worth another thread.
const VALUES_PER_JOB: usize = 1 << 14;

pub(super) fn with_last(dims: &[usize], last: usize) -> Shape {
    Shape::from([&dims[..dims.len() - 1], &[last]].concat())
}

/// Joins tensors along their last axis.
pub fn concat_channels(parts: &[Tensor]) -> Result<Tensor> {
    let fits = |part: &Tensor| {
        let same_rows = part.rank() > 0 && with_last(part.dims(), 1) == with_last(parts[0].dims(), 1);
        same_rows && has_kernel(part) && !part.track_op() && part.elem_count() > 0
    };
    if parts.len() < 2 || !parts.iter().all(fits) {
        return Tensor::cat(parts, D::Minus1);
    }
    let widths = parts.iter().map(|part| part.dim(D::Minus1)).collect::<Result<Vec<_>>>()?;
    let shape = with_last(parts[0].dims(), widths.iter().sum());
    let width = shape.dim(D::Minus1)?;
    with_all_values(parts, |parts| {
        let copy_row = |output: Output, row: usize| {
            let mut at = row * width;
            for (part, &len) in parts.iter().zip(&widths) {
                // SAFETY: the parts' widths add up to this row, which no other call has.
                unsafe { output.at(at).copy_from_nonoverlapping(part[row * len..][..len].as_ptr(), len) };
                at += len;
            }
        };
        let rows =
            (0..shape.elem_count() / width).into_par_iter().with_min_len(VALUES_PER_JOB.div_ceil(width));
        // SAFETY: every row is copied.
        unsafe { Output::tensor(shape.clone(), |output| rows.for_each(|row| copy_row(output, row))) }
    })
}

/// The sum over the last axis but one, with a weight for each of its rows.
pub fn weigh_rows(x: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (rows, columns) = (x.dim(D::Minus2)?, x.dim(D::Minus1)?);
    let leading = &x.dims()[..x.rank() - 2];
    let (batch, shape) = (leading.iter().product(), [leading, &[columns]].concat());
    if !has_kernel(x) || x.track_op() || weights.track_op() || weights.dims() != [rows] || x.elem_count() == 0
    {
        // Candle's reductions over an inner axis are many times slower than this product.
        let weights = weights.broadcast_as((batch, 1, rows))?.contiguous()?;
        return weights.matmul(&x.reshape((batch, rows, columns))?)?.reshape(shape);
    }
    // Each of Candle's products reads /proc/cpuinfo, which takes longer than these sums.
    let mut sums = vec![0.0; batch * columns];
    with_values([x, weights], |[x, weights]| {
        for (sums, matrix) in sums.chunks_mut(columns).zip(x.chunks(rows * columns)) {
            for (row, weight) in matrix.chunks(columns).zip(weights) {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Ok(())
    })?;
    Tensor::from_vec(sums, shape, x.device())
}

/// Takes each `bins` values of the last axis as the logits of 0, 1, 2 ... and gives their mean.
pub fn softmax_mean(logits: &Tensor, bins: usize) -> Result<Tensor> {
    let width = logits.dim(D::Minus1)?;
    if width == 0 || !width.is_multiple_of(bins) {
        bail!("a tensor of shape {:?} does not divide into {bins} bins", logits.shape());
    }
    let shape = with_last(logits.dims(), width / bins);
    let positions: Vec<f32> = (0..bins).map(|bin| bin as f32).collect();
    if !has_kernel(logits) || logits.track_op() {
        let shares = candle_nn::ops::softmax(&logits.reshape(((), bins))?, 1)?;
        let positions =
            constant(&[bins], logits.device(), || Tensor::from_vec(positions, (bins, 1), &Device::Cpu))?;
        return shares.matmul(&positions.to_dtype(logits.dtype())?)?.reshape(shape);
    }
    let means = with_values([logits], |[logits]| {
        let fill =
            |output| run_all(InstructionSet::best(), &SoftmaxMean { logits, positions: &positions, output });
        // SAFETY: the tasks cover every distribution.
        Ok(unsafe { Output::collect(shape.elem_count(), fill) })
    })?;
    Tensor::from_vec(means, shape, logits.device())
}

struct SoftmaxMean<'a> {
    logits: &'a [f32],
    positions: &'a [f32],
    output: Output,
}

impl SoftmaxMean<'_> {
    const PER_TASK: usize = 1024;
}

impl Tasks for SoftmaxMean<'_> {
    fn count(&self) -> usize {
        self.logits.len().div_ceil(self.positions.len() * Self::PER_TASK)
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let mut powers = self.positions.to_vec();
        for (index, logits) in self
            .logits
            .chunks_exact(powers.len())
            .enumerate()
            .skip(task * Self::PER_TASK)
            .take(Self::PER_TASK)
        {
            let top = simd.splat(largest(logits));
            for at in (0..logits.len()).step_by(S::LANES) {
                powers.set_lanes_at(simd, at, simd.exp(simd.sub(logits.lanes_at(simd, at), top)));
            }
            // SAFETY: the output has a value for each distribution, and this one is this task's.
            unsafe { *self.output.at(index) = dot(&powers, self.positions) / sum(&powers) };
        }
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Var;

    use super::*;
    use crate::kernels::testing::{assert_close, noise};

    #[test]
    fn joining_equals_candles() {
        let parts = [3, 17, 64].map(|width| noise((2, 300, width), width as u64));
        assert_close(&concat_channels(&parts).unwrap(), &Tensor::cat(&parts, 2).unwrap(), 0.0);
        assert!(concat_channels(&[noise((2, 3), 0), noise((3, 2), 0)]).is_err());
    }

    #[test]
    fn weighing_rows_equals_the_composed_version() {
        let (x, weights) = (noise((2, 3, 49, 37), 1), noise(49, 2));
        let composed = weigh_rows(&Var::from_tensor(&x).unwrap(), &weights).unwrap();
        assert_close(&weigh_rows(&x, &weights).unwrap(), &composed, 1e-6);
        assert!(weigh_rows(&x, &noise(48, 2)).is_err());
    }

    #[test]
    fn the_softmax_mean_equals_the_composed_version() {
        for bins in [5, 16] {
            let logits = (noise((700, 4 * bins), 1) * 20.0).unwrap();
            let composed = softmax_mean(&Var::from_tensor(&logits).unwrap(), bins).unwrap();
            assert_close(&softmax_mean(&logits, bins).unwrap(), &composed, 1e-6);
        }
    }
}
