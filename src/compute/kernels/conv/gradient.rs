//! A bare convolution with a backward pass, for training.

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};
use rayon::prelude::*;

use super::cpu::{Call, Kernel};
use super::padding::Padded;
use super::{Filter, Fusion, Groups, composed};
use crate::kernels::buffer::{Output, Scratch};
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::matmul::{Panels, Runs, TILE_ROWS, Tile, share_of_upcoming};
use crate::kernels::simd::{InstructionSet, Simd};
use crate::kernels::tasks::{Tasks, run_all};
use crate::kernels::{Path, gpu, has_kernel, values};

/// Convolves a channels-last `input` with `weight`, `(out, in, [[T,] H,] W)`, passing gradients to
/// both.
pub fn conv_with_gradients(
    input: &Tensor,
    weight: &Tensor,
    geometry: Geometry,
    groups: Groups,
) -> Result<Tensor> {
    let filter = Filter::new(weight, geometry, groups)?;
    if Path::on(input.device()) == Path::Fused {
        return gpu::gradients::convolve(
            input,
            &composed::arrange(weight, &filter)?,
            filter.sweep(input.dims())?,
            groups,
        );
    }
    on_instructions(
        (has_kernel(input) && groups == Groups::Dense).then(InstructionSet::best),
        input,
        weight,
        filter,
    )
}

pub(super) fn on_instructions(
    set: Option<InstructionSet>,
    input: &Tensor,
    weight: &Tensor,
    filter: Filter,
) -> Result<Tensor> {
    let sweep = filter.sweep(input.dims())?;
    match set {
        Some(set) => input.contiguous()?.apply_op2(&weight.contiguous()?, Trainable { set, filter, sweep }),
        None => composed::convolve(input, &composed::arrange(weight, &filter)?, &filter, &sweep),
    }
}

fn bare(kernel: &Kernel, sweep: Sweep, input: &[f32]) -> (CpuStorage, Shape) {
    Call { parts: &[input], ..Call::new(kernel, sweep, Fusion::default()) }.into_storage()
}

#[derive(Clone, Copy)]
struct Trainable {
    set: InstructionSet,
    filter: Filter,
    sweep: Sweep,
}

impl CustomOp2 for Trainable {
    fn name(&self) -> &'static str {
        "trainable-conv"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let kernel = &Kernel::new(self.set, &self.filter, values(weight, weight_layout)?, &[]);
        Ok(bare(kernel, self.sweep, values(input, layout)?))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weight: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let gradient = gradient.contiguous()?;
        let to_input = || gradient.apply_op2_no_bwd(weight, &InputGradient(*self))?.reshape(input.shape());
        let to_weight = || gradient.apply_op2_no_bwd(input, &WeightGradient(*self))?.reshape(weight.shape());
        Ok((input.track_op().then(to_input).transpose()?, weight.track_op().then(to_weight).transpose()?))
    }
}

/// The input's gradient is the output's, spread out by the stride and convolved with the weights
/// turned around. The zeros between cost less than they seem to, since that takes Winograd's path.
struct InputGradient(Trainable);

impl CustomOp2 for InputGradient {
    fn name(&self) -> &'static str {
        "conv-input-gradient"
    }

    fn cpu_fwd(
        &self,
        gradient: &CpuStorage,
        layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let Trainable { set, filter: forward, sweep } = self.0;
        let (gradient, weight) = (values(gradient, layout)?, values(weight, weight_layout)?);
        let Geometry { kernel, stride, padding, .. } = forward.geometry;
        let geometry =
            Geometry::new(kernel, [1; 3], std::array::from_fn(|axis| kernel[axis] - 1 - padding[axis]));
        let filter = Filter { geometry, inputs: forward.outputs, outputs: forward.inputs, ..forward };

        let size: [usize; 3] = std::array::from_fn(|axis| sweep.padded()[axis] + 1 - kernel[axis]);
        let spread = (stride != [1; 3]).then(|| spread_by_stride(gradient, &sweep, size, forward.outputs));
        let mut turned = filter.sweep(&[sweep.batch, size[0], size[1], size[2], forward.outputs])?;
        // An overhang has no gradient.
        turned.output = sweep.input;
        let kernel = &Kernel::new(set, &filter, &turn_around(weight, &forward), &[]);
        Ok(bare(kernel, turned, spread.as_deref().unwrap_or(gradient)))
    }
}

/// Swaps input and output channels, and reverses the taps.
fn turn_around(weight: &[f32], filter: &Filter) -> Scratch {
    let taps = filter.geometry.taps();
    let mut turned = Scratch::new(weight.len());
    turned.par_chunks_mut(filter.outputs * taps).enumerate().for_each(|(input, windows)| {
        for (output, window) in windows.chunks_mut(taps).enumerate() {
            window.copy_from_slice(&weight[(output * filter.inputs + input) * taps..][..taps]);
            window.reverse();
        }
    });
    turned
}

fn spread_by_stride(
    gradient: &[f32],
    sweep: &Sweep,
    [frames, height, width]: [usize; 3],
    channels: usize,
) -> Scratch {
    let stride = sweep.geometry.stride;
    let mut spread = Scratch::new(sweep.batch * frames * height * width * channels);
    spread.fill(0.0);
    for (index, row) in gradient.chunks(sweep.output[2] * channels).enumerate() {
        let [sample, t, y] = sweep.output_row(index);
        let start = ((sample * frames + t * stride[0]) * height + y * stride[1]) * width;
        for (x, pixel) in row.chunks(channels).enumerate() {
            spread[(start + x * stride[2]) * channels..][..channels].copy_from_slice(pixel);
        }
    }
    spread
}

/// The weights' gradient is a matrix product over pixels: a row for each value of a window, and
/// the output's gradient in the place of the weights.
struct WeightGradient(Trainable);

impl CustomOp2 for WeightGradient {
    fn name(&self) -> &'static str {
        "conv-weight-gradient"
    }

    fn cpu_fwd(
        &self,
        gradient: &CpuStorage,
        layout: &Layout,
        input: &CpuStorage,
        input_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let Trainable { set, filter, ref sweep } = self.0;
        let gradient = values(gradient, layout)?;
        let gradient =
            &Panels::new(set, sweep.output_pixels(), filter.outputs, |_, columns, width, panel| {
                for (row, pixel) in panel.chunks_mut(width).zip(gradient.chunks(filter.outputs)) {
                    row[..columns.len()].copy_from_slice(&pixel[columns.clone()]);
                }
            });
        let input = &Padded::new(values(input, input_layout)?, sweep);
        let len = filter.outputs * filter.inputs * filter.geometry.taps();
        // SAFETY: the tasks cover every weight.
        let weights = unsafe {
            Output::collect(len, |output| run_all(set, &OverPixels { gradient, sweep, input, output }))
        };
        Ok((CpuStorage::F32(weights), Shape::from(len)))
    }
}

/// A task sums a few input channels of one time tap against one panel, over every pixel.
struct OverPixels<'a> {
    gradient: &'a Panels,
    sweep: &'a Sweep,
    input: &'a Padded<'a>,
    output: Output,
}

impl OverPixels<'_> {
    /// Input channels in a task: one cache line of each pixel.
    const CHANNELS: usize = 16;
    /// Pixels whose gradients stay in the first-level cache while a task's tiles pass over them.
    const PIXELS: usize = 112;

    fn channel_groups(&self) -> usize {
        self.sweep.channels.div_ceil(Self::CHANNELS)
    }
}

impl Tasks for OverPixels<'_> {
    fn count(&self) -> usize {
        self.gradient.count() * self.sweep.geometry.kernel[0] * self.channel_groups()
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let Sweep { geometry, channels, batch, output: [frames, height, width], .. } = *self.sweep;
        let [time_taps, kernel_height, kernel_width] = geometry.kernel;
        let (group, rest) = (task % self.channel_groups(), task / self.channel_groups());
        let (tap, panel) = (rest % time_taps, self.gradient.panel(rest / time_taps));
        let [_, frame_stride, row_stride, _] = self.input.strides;

        // For each row of the product: its place in a window of the input, and in a filter.
        let mut rows = Vec::new();
        for (dy, dx) in (0..kernel_height).flat_map(|dy| (0..kernel_width).map(move |dx| (dy, dx))) {
            for channel in group * Self::CHANNELS..channels.min((group + 1) * Self::CHANNELS) {
                let in_window = tap * frame_stride + dy * row_stride + dx * channels + channel;
                rows.push((
                    in_window,
                    channel * geometry.taps() + (tap * kernel_height + dy) * kernel_width + dx,
                ));
            }
        }
        let mut sums = Scratch::new(rows.len().next_multiple_of(TILE_ROWS) * panel.width);
        sums.fill(0.0);

        let band = (Self::PIXELS / width).max(1);
        for frame in
            (0..batch * frames).filter(|frame| self.sweep.taps_inside(0, frame % frames).contains(&tap))
        {
            for top in (0..height).step_by(band) {
                let corner = self.input.values()
                    [self.input.corner([frame / frames, frame % frames, top], 0)..]
                    .as_ptr();
                let weights = panel.values[(frame * height + top) * width * panel.width..].as_ptr();
                let runs = Runs {
                    count: band.min(height - top),
                    len: width,
                    stride: geometry.stride[1] * row_stride,
                    step: geometry.stride[2] * channels,
                };
                let depth = runs.count * width;
                for (index, rows) in rows.chunks(TILE_ROWS).enumerate() {
                    let tile = Tile {
                        rows: std::array::from_fn(|row| corner.wrapping_add(rows[row.min(rows.len() - 1)].0)),
                        rows_used: rows.len(),
                        runs,
                        weights,
                        width: panel.width,
                        sums: sums[index * TILE_ROWS * panel.width..].as_mut_ptr(),
                        accumulate: true,
                        upcoming: share_of_upcoming(
                            weights.wrapping_add(depth * panel.width),
                            depth,
                            panel.width,
                            index,
                        ),
                    };
                    // SAFETY: the runs visit the same place in each window of the band, all inside
                    // the padded input; the panel has a row for each; the sums are whole tiles.
                    unsafe { tile.multiply(simd) };
                }
            }
        }

        for (column, output) in panel.columns.clone().enumerate() {
            for (row, &(_, in_filter)) in rows.iter().enumerate() {
                // SAFETY: only this task has this output channel, input channel and tap.
                unsafe {
                    *self.output.at(output * channels * geometry.taps() + in_filter) =
                        sums[row * panel.width + column]
                };
            }
        }
    }
}
