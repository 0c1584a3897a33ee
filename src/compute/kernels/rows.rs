//! Small operations on the rows of a tensor that Candle runs on one thread, or in many passes.

use candle_core::{D, Device, Result, Shape, Tensor, bail};

use super::buffer::Output;
use super::by_rows::tensor_by_rows;
use super::constants::constant;
use super::elementwise::{contiguous, is_plain, to_f32};
use super::gpu::{self, fused};
use super::matrix::Lanes;
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};
use super::{has_kernel, with_all_values, with_values};

pub(super) fn with_last(dims: &[usize], last: usize) -> Shape {
    Shape::from([&dims[..dims.len() - 1], &[last]].concat())
}

/// Joins tensors along their last axis.
pub fn concat_channels(parts: &[Tensor]) -> Result<Tensor> {
    let same_rows =
        |part: &Tensor| part.rank() > 0 && with_last(part.dims(), 1) == with_last(parts[0].dims(), 1);
    if parts.len() < 2 || !parts.iter().all(same_rows) {
        return Tensor::cat(parts, D::Minus1);
    }
    join(parts, 0)
}

/// With so many channels of `zeros` after its own.
pub(crate) fn pad_channels(x: &Tensor, zeros: usize) -> Result<Tensor> {
    if zeros == 0 { Ok(x.clone()) } else { join(std::slice::from_ref(x), zeros) }
}

/// There must be parts, alike in all but their channels.
fn join(parts: &[Tensor], zeros: usize) -> Result<Tensor> {
    let widths = parts.iter().map(|part| part.dim(D::Minus1)).collect::<Result<Vec<_>>>()?;
    let (width, borrowed) = (widths.iter().sum::<usize>() + zeros, Vec::from_iter(parts));
    let shape = with_last(parts[0].dims(), width);
    if parts.len() <= fused::MAX_PARTS && gpu::fuses(&borrowed) {
        return fused::join(parts, shape);
    }
    if !is_plain(&borrowed) {
        return Tensor::cat(parts, D::Minus1)?.pad_with_zeros(D::Minus1, 0, zeros);
    }
    with_all_values(parts, |parts| {
        tensor_by_rows(shape, width, |row, joined| {
            let mut at = 0;
            for (part, &len) in parts.iter().zip(&widths) {
                joined[at..][..len].copy_from_slice(&part[row * len..][..len]);
                at += len;
            }
        })
    })
}

/// Doubles the height and width of `(N, H, W, C)` by repeating each pixel.
pub fn upsample(x: &Tensor) -> Result<Tensor> {
    let (batch, height, width, channels) = x.dims4()?;
    let shape = Shape::from((batch, 2 * height, 2 * width, channels));
    if !is_plain(&[x]) {
        let pixels = x.reshape((batch * height, 1, width, 1, channels))?;
        return contiguous(&pixels.broadcast_as((batch * height, 2, width, 2, channels))?)?.reshape(shape);
    }
    with_values([x], |[values]| {
        tensor_by_rows(shape, 2 * width * channels, |row, doubled| {
            for (column, pixel) in doubled.chunks_exact_mut(channels).enumerate() {
                pixel.copy_from_slice(&values[(row / 2 * width + column / 2) * channels..][..channels]);
            }
        })
    })
}

/// The mean over the last axis but one, in f32.
pub fn mean_of_rows(x: &Tensor) -> Result<Tensor> {
    if gpu::fuses(&[x]) {
        return fused::sum_rows(x, None);
    }
    let rows = x.dim(D::Minus2)?;
    weigh_rows(&to_f32(x)?, &Tensor::full(1.0 / rows as f32, rows, x.device())?)
}

/// The sum over the last axis but one, with a weight for each of its rows.
pub fn weigh_rows(x: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (rows, columns) = (x.dim(D::Minus2)?, x.dim(D::Minus1)?);
    let leading = &x.dims()[..x.rank() - 2];
    let (batch, shape) = (leading.iter().product(), [leading, &[columns]].concat());
    if weights.dims() == [rows] && gpu::fuses(&[x, weights]) {
        return fused::sum_rows(x, Some(weights));
    }
    if !is_plain(&[x, weights]) || weights.dims() != [rows] {
        // Candle's reductions over an inner axis are many times slower than this product.
        let weights = weights.broadcast_as((batch, 1, rows))?.contiguous()?;
        return weights.matmul(&x.reshape((batch, rows, columns))?)?.reshape(shape);
    }
    // Each of Candle's products reads /proc/cpuinfo, which takes longer than these sums.
    with_values([x, weights], |[x, weights]| {
        tensor_by_rows(
            shape.into(),
            columns,
            #[inline(always)]
            |sample, sums| {
                // Four rows at a time, or each sum would wait for its own last store.
                let (matrix, (fours, rest)) =
                    (&x[sample * rows * columns..][..rows * columns], weights.as_chunks::<4>());
                for (four, weights) in matrix.chunks_exact(4 * columns).zip(fours) {
                    let [a, b, c, d] = [0, 1, 2, 3].map(|row| &four[row * columns..][..columns]);
                    for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                        *sum += (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d);
                    }
                }
                for (row, weight) in matrix[4 * fours.len() * columns..].chunks_exact(columns).zip(rest) {
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
                }
            },
        )
    })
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
        let (bins, zero) = (self.positions.len(), simd.splat(0.0));
        // Added to the lanes past the last bin, so that they never count.
        let mut absent = vec![f32::MIN; bins.next_multiple_of(S::LANES)];
        absent[..bins].fill(0.0);
        for (index, logits) in
            self.logits.chunks_exact(bins).enumerate().skip(task * Self::PER_TASK).take(Self::PER_TASK)
        {
            let (mut top, mut total, mut weighted) = (simd.splat(f32::MIN), zero, zero);
            for at in (0..bins).step_by(S::LANES) {
                top = simd.max(top, simd.add(logits.lanes_at(simd, at), absent.lanes_at(simd, at)));
            }
            let top = simd.splat(simd.largest(top));
            for at in (0..bins).step_by(S::LANES) {
                let power =
                    simd.exp(simd.add(simd.sub(logits.lanes_at(simd, at), top), absent.lanes_at(simd, at)));
                (total, weighted) = (
                    simd.add(total, power),
                    simd.mul_add(power, self.positions.lanes_at(simd, at), weighted),
                );
            }
            // SAFETY: the output has a value for each distribution, and this one is this task's.
            unsafe { *self.output.at(index) = simd.total(weighted) / simd.total(total) };
        }
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Var;

    use super::*;
    use crate::kernels::testing::{assert_close, assert_same_on_gpu, noise};

    #[test]
    fn joining_equals_candles() {
        let parts = [3, 17, 64].map(|width| noise((2, 300, width), width as u64));
        assert_close(&concat_channels(&parts).unwrap(), &Tensor::cat(&parts, 2).unwrap(), 0.0);
        assert!(concat_channels(&[noise((2, 3), 0), noise((3, 2), 0)]).is_err());
    }

    #[test]
    fn upsampling_and_padding_equal_candles() {
        let x = noise((2, 3, 5, 7), 0);
        let expected = x
            .permute((0, 3, 1, 2))
            .unwrap()
            .upsample_nearest2d(6, 10)
            .unwrap()
            .permute((0, 2, 3, 1))
            .unwrap();
        assert_close(&upsample(&x).unwrap(), &expected, 0.0);
        assert_close(&upsample(&Var::from_tensor(&x).unwrap()).unwrap(), &expected, 0.0);
        assert_close(&pad_channels(&x, 4).unwrap(), &x.pad_with_zeros(3, 0, 4).unwrap(), 0.0);
    }

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn the_gpus_equal_the_cpus() {
        let inputs = [&noise((2, 3, 77, 13), 0), &noise((2, 3, 77, 5), 1), &noise(77, 2)];
        type Operation = fn([&Tensor; 3]) -> Result<Tensor>;
        let all: [Operation; 5] = [
            |[x, y, _]| concat_channels(&[x, y, y, x].map(Tensor::clone)),
            |[x, ..]| pad_channels(x, 6),
            |[x, ..]| upsample(x),
            |[x, ..]| mean_of_rows(x),
            |[x, _, weights]| weigh_rows(x, weights),
        ];
        all.into_iter()
            .for_each(|operation| assert_same_on_gpu(inputs, &operation(inputs).unwrap(), operation));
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
