//! Max pooling with padding, which Candle's lacks.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};
use rayon::prelude::*;

use super::buffer::{Output, Scratch};
use super::geometry::{Geometry, Sweep};
use super::profile::timed;
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};
use super::{Path, gather, gpu, has_kernel, values, with_values};

/// The largest value in each window of a channels-last tensor. Padding never wins.
///
/// The gradient goes to the first of the largest, as in PyTorch.
pub fn max_pool(input: &Tensor, geometry: Geometry) -> Result<Tensor> {
    let sweep = Sweep::new(geometry, input.dims())?;
    if Path::on(input.device()) == Path::Fused {
        return gpu::gradients::max_pool(input, sweep);
    }
    if gpu::takes(&[input]) {
        return gpu::layers::max_pool(input, &sweep);
    }
    if !has_kernel(input) {
        return composed(input, &sweep);
    }
    let op = MaxPool { sweep, set: InstructionSet::best() };
    if input.track_op() {
        return input.contiguous()?.apply_op1(op);
    }
    // SAFETY: the tasks are the rows of the output, and each writes all of its row.
    let pool = |[input]: [&[f32]; 1]| unsafe { Output::tensor(op.shape(), |output| op.write(input, output)) };
    timed(|| sweep.describe("max-pool", 0, sweep.channels), || with_values([input], pool))
}

fn composed(input: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    let windows = gather::windows(input, sweep, f32::NEG_INFINITY)?.contiguous()?;
    // The gradient of Candle's `max` would go to every tie.
    let largest = if input.track_op() {
        windows.gather(&windows.detach().argmax_keepdim(1)?, 1)
    } else {
        windows.max(1)
    };
    largest?.reshape(sweep.output_shape(sweep.channels))
}

struct MaxPool {
    sweep: Sweep,
    set: InstructionSet,
}

impl MaxPool {
    fn shape(&self) -> Shape {
        self.sweep.output_shape(self.sweep.channels)
    }

    fn write(&self, input: &[f32], output: Output) {
        run_all(self.set, &Rows { sweep: &self.sweep, input, output });
    }
}

impl CustomOp1 for MaxPool {
    fn name(&self) -> &'static str {
        "max-pool"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (input, shape) = (values(storage, layout)?, self.shape());
        // SAFETY: the tasks are the rows of the output, and each writes all of its row.
        let output = unsafe { Output::collect(shape.elem_count(), |output| self.write(input, output)) };
        Ok((CpuStorage::F32(output), shape))
    }

    fn bwd(&self, input: &Tensor, output: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let routed = with_values([input, output, gradient], |[input, output, gradient]| {
            Ok(route_gradient(&self.sweep, input, output, gradient))
        })?;
        Tensor::from_vec(routed, input.shape(), input.device()).map(Some)
    }
}

struct Rows<'a> {
    sweep: &'a Sweep,
    input: &'a [f32],
    output: Output,
}

impl Tasks for Rows<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        self.sweep.output_rows()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let Sweep { channels, input: [.., width], output: [.., outputs], .. } = *self.sweep;
        let len = width * channels;
        // Down the window first, which reads the input in the order that it is stored in.
        let mut columns = Scratch::new(len + S::LANES);
        let columns = columns.as_mut_ptr();
        for (index, (_, row)) in self.sweep.rows_under(task).enumerate() {
            let row = self.input[row * len..][..len].as_ptr();
            for at in (0..len).step_by(S::LANES) {
                // SAFETY: the lanes are inside the row, and the scratch has a vector to spare.
                unsafe {
                    let value = simd.load_first(row.add(at), S::LANES.min(len - at));
                    let largest =
                        if index == 0 { value } else { simd.max(simd.load(columns.add(at)), value) };
                    simd.store(columns.add(at), largest);
                }
            }
        }
        for x in 0..outputs {
            let taps = self.sweep.taps_inside(2, x);
            let first = columns.wrapping_add(self.sweep.source(2, x, taps.start) * channels);
            for channel in (0..channels).step_by(S::LANES) {
                // SAFETY: the taps are inside the scratch, and the lanes in this task's row.
                unsafe {
                    let mut largest = simd.load(first.add(channel));
                    for tap in 1..taps.len() {
                        largest = simd.max(largest, simd.load(first.add(tap * channels + channel)));
                    }
                    let output = self.output.at((task * outputs + x) * channels + channel);
                    simd.store_first(output, largest, S::LANES.min(channels - channel));
                }
            }
        }
    }
}

fn route_gradient(sweep: &Sweep, input: &[f32], output: &[f32], gradient: &[f32]) -> Vec<f32> {
    let channels = sweep.channels;
    let (sample_len, sample_pixels) = (input.len() / sweep.batch, sweep.output_pixels() / sweep.batch);
    let mut routed = vec![0.0; input.len()];
    routed.par_chunks_mut(sample_len).enumerate().for_each(|(index, routed)| {
        let mut unclaimed = vec![0.0; channels];
        for window in index * sample_pixels..(index + 1) * sample_pixels {
            let largest = &output[window * channels..][..channels];
            unclaimed.copy_from_slice(&gradient[window * channels..][..channels]);
            sweep.for_each_tap(window, |_, pixel| {
                let input = &input[pixel * channels..][..channels];
                let routed = &mut routed[pixel * channels - index * sample_len..][..channels];
                for channel in 0..channels {
                    let claimed = if input[channel] == largest[channel] { unclaimed[channel] } else { 0.0 };
                    routed[channel] += claimed;
                    unclaimed[channel] -= claimed;
                }
            });
        }
    });
    routed
}

#[cfg(test)]
mod tests {
    use candle_core::Device;
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::geometry::strategy::geometry_and_input;
    use crate::kernels::testing::{assert_same_gradients, assert_same_gradients_on_gpu, flat, noise, seeded};

    #[test]
    fn padding_does_not_win_over_negative_values() {
        let input = Tensor::new(&[[[[-4f32], [-3.]], [[-2.], [-5.]]]], &Device::Cpu).unwrap();
        assert_eq!(flat(&max_pool(&input, Geometry::square(3, 1)).unwrap()), [-2.0; 4]);
    }

    #[test]
    fn sizes_that_overflow_are_refused() {
        let input = noise((1, 2, 2, 2, 3), 0);
        for size in [usize::MAX, usize::MAX / 2, (usize::MAX >> 32) + 1, 1 << 22, 1 << 12] {
            let wide = Geometry::new([size; 3], [1; 3], [size - 1; 3]);
            assert!(max_pool(&input, wide).is_err(), "{size}");
        }
        assert!(max_pool(&input, Geometry { stride: [usize::MAX; 3], ..Geometry::POINT }).is_err());
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn kernel_and_gradient_equal_the_composed_version((geometry, size) in geometry_and_input(), channels in 1..40usize) {
            // Rounding makes ties.
            let input = noise(&[2, size[0], size[1], size[2], channels], 1).affine(4.0, 0.0).unwrap().round().unwrap();
            let sweep = Sweep::new(geometry, input.dims()).unwrap();
            assert_same_gradients([input], |set, [input]| input.apply_op1(MaxPool { sweep, set }), |[input]| composed(input, &sweep));
        }

        #[test]
        #[ignore = "needs a GPU or a C++ compiler"]
        fn the_gpu_kernel_and_gradient_equal_the_cpus((geometry, size) in geometry_and_input(), channels in 1..40usize) {
            let input = noise(&[2, size[0], size[1], size[2], channels], 1).affine(4.0, 0.0).unwrap().round().unwrap();
            assert_same_gradients_on_gpu([&input], |[input]| max_pool(input, geometry), |[input]| max_pool(input, geometry));
        }
    }
}
