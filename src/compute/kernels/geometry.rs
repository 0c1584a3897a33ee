//! How a window slides over a clip, and the sizes that follow from it.

use std::ops::Range;

use candle_core::{Result, Shape, bail};

/// The most values that a padded input may have. Neither the window nor the output can have more pixels.
const MAX_VALUES: usize = i32::MAX as usize;

/// The size, stride and zero padding of a sliding window, each as (time, height, width).
///
/// It applies to channels-last tensors: `(N, T, H, W, C)`, or `(N, H, W, C)` or `(N, W, C)` as if
/// the missing axes had length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The window's size.
    pub kernel: [usize; 3],
    /// The step from one window to the next.
    pub stride: [usize; 3],
    /// What is added at both ends of each axis. It must be smaller than the kernel.
    pub padding: [usize; 3],
    /// Whether a last window that starts on the input may hang over its padding, as with PyTorch's `ceil_mode`.
    pub overhangs: bool,
}

impl Geometry {
    /// One pixel at a time.
    pub const POINT: Self = Self::centred([1; 3], [1; 3]);

    /// A window padded by half its size, which at stride 1 keeps the input's size if it is odd.
    pub const fn centred(kernel: [usize; 3], stride: [usize; 3]) -> Self {
        Self::new(kernel, stride, [kernel[0] / 2, kernel[1] / 2, kernel[2] / 2])
    }

    /// A window that does not overhang.
    pub const fn new(kernel: [usize; 3], stride: [usize; 3], padding: [usize; 3]) -> Self {
        Self { kernel, stride, padding, overhangs: false }
    }

    /// An odd square that halves a picture with even sides as TensorFlow does, with one more padding after than before.
    pub const fn halving_as_tensorflow(size: usize) -> Self {
        let padding = (size / 2).saturating_sub(1);
        Self { overhangs: true, ..Self::new([1, size, size], [1, 2, 2], [0, padding, padding]) }
    }

    /// A centred square over height and width.
    pub const fn square(size: usize, stride: usize) -> Self {
        Self::centred([1, size, size], [1, stride, stride])
    }

    /// Squares that cover a picture without padding or overlap.
    pub const fn tiles(size: usize) -> Self {
        Self::new([1, size, size], [1, size, size], [0; 3])
    }

    /// The number of pixels in the window.
    pub const fn taps(&self) -> usize {
        self.kernel[0].saturating_mul(self.kernel[1]).saturating_mul(self.kernel[2])
    }
}

/// A window together with an input that it is known to fit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sweep {
    pub geometry: Geometry,
    pub batch: usize,
    pub input: [usize; 3],
    pub output: [usize; 3],
    pub channels: usize,
    rank: usize,
}

impl Sweep {
    pub(super) fn new(geometry: Geometry, dims: &[usize]) -> Result<Self> {
        let (batch, input, channels) = match *dims {
            [n, t, h, w, c] => (n, [t, h, w], c),
            [n, h, w, c] => (n, [1, h, w], c),
            [n, w, c] => (n, [1, 1, w], c),
            _ => bail!("expected a tensor of shape (N, [[T,] H,] W, C), and got {dims:?}"),
        };
        let mut output = [0; 3];
        for axis in 0..3 {
            let (kernel, stride, padding) =
                (geometry.kernel[axis], geometry.stride[axis], geometry.padding[axis]);
            let padded = input[axis].saturating_add(padding.saturating_mul(2));
            let absent = axis + dims.len() < 5;
            if dims.contains(&0)
                || stride == 0
                || padding >= kernel
                || kernel > padded
                || (absent && kernel > 1)
            {
                bail!("{geometry:?} does not fit a tensor of shape {dims:?}");
            }
            let (steps, left_over) = ((padded - kernel) / stride, (padded - kernel) % stride);
            let starts_inside = (steps + 1).saturating_mul(stride) < padded - padding;
            output[axis] = steps + 1 + usize::from(geometry.overhangs && left_over > 0 && starts_inside);
        }
        let sweep = Self { geometry, batch, input, output, channels, rank: dims.len() };
        // Kernels multiply these freely, and write through pointers by the results.
        let fits = |sizes: [usize; 3]| {
            let mut sizes = sizes.into_iter().chain([batch, channels]);
            sizes.try_fold(1usize, usize::checked_mul).is_some_and(|values| values <= MAX_VALUES)
        };
        let small = |sizes: [usize; 3]| sizes.iter().all(|&size| size <= MAX_VALUES);
        if !(small(geometry.stride) && small(geometry.padding) && small(input) && fits(sweep.padded())) {
            bail!("{geometry:?} over a tensor of shape {dims:?} covers more than {MAX_VALUES} values");
        }
        Ok(sweep)
    }

    pub(super) fn with_channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    pub(super) fn input_pixels(&self) -> usize {
        self.batch * self.input.iter().product::<usize>()
    }

    pub(super) fn output_pixels(&self) -> usize {
        self.batch * self.output.iter().product::<usize>()
    }

    pub(super) fn output_rows(&self) -> usize {
        self.output_pixels() / self.output[2]
    }

    pub(super) fn output_shape(&self, channels: usize) -> Shape {
        Shape::from([&[self.batch], &self.output[5 - self.rank..], &[channels]].concat())
    }

    /// A kernel's name for a profile, and its arithmetic if each output reads `inputs` channels.
    pub(super) fn describe(&self, algorithm: &str, inputs: usize, outputs: usize) -> (String, usize) {
        let join = |sizes: [usize; 3]| {
            sizes[5 - self.rank..].iter().map(usize::to_string).collect::<Vec<_>>().join("x")
        };
        let (kernel, size, stride) = (join(self.geometry.kernel), join(self.input), self.geometry.stride[2]);
        let name = format!("{algorithm} {kernel}/{stride}, {} to {outputs} on {size}", self.channels);
        (name, 2 * self.output_pixels() * self.geometry.taps() * inputs * outputs)
    }

    /// The input's size with its padding, and any overhang.
    pub(super) fn padded(&self) -> [usize; 3] {
        let Geometry { kernel, stride, padding, .. } = self.geometry;
        let reached = |axis: usize| (self.output[axis] - 1) * stride[axis] + kernel[axis];
        std::array::from_fn(|axis| reached(axis).max(self.input[axis] + 2 * padding[axis]))
    }

    /// The taps along `axis` that fall on the input, not its padding, at this output position.
    #[inline(always)]
    pub(super) fn taps_inside(&self, axis: usize, position: usize) -> Range<usize> {
        let start = position * self.geometry.stride[axis];
        let padding = self.geometry.padding[axis];
        padding.saturating_sub(start)..self.geometry.kernel[axis].min(self.input[axis] + padding - start)
    }

    /// The input position along `axis` of one of [`Sweep::taps_inside`].
    #[inline(always)]
    pub(super) fn source(&self, axis: usize, position: usize, tap: usize) -> usize {
        position * self.geometry.stride[axis] + tap - self.geometry.padding[axis]
    }

    /// The sample, frame and row of the output's `index`th row of pixels.
    #[inline(always)]
    pub(super) fn output_row(&self, index: usize) -> [usize; 3] {
        let [frames, height, _] = self.output;
        [index / height / frames, index / height % frames, index % height]
    }

    /// The index of a row among all those of the input.
    #[inline(always)]
    pub(super) fn input_row(&self, sample: usize, frame: usize, row: usize) -> usize {
        (sample * self.input[0] + frame) * self.input[1] + row
    }

    /// The input's rows that one time tap of a row of the output reads, and the first of their taps.
    #[inline(always)]
    pub(super) fn rows_of_tap(&self, [sample, t, y]: [usize; 3], time_tap: usize) -> (Range<usize>, usize) {
        let taps = self.taps_inside(1, y);
        let top = self.input_row(sample, self.source(0, t, time_tap), self.source(1, y, taps.start));
        (top..top + taps.len(), taps.start)
    }

    /// Every input row that the output's `index`th row reads, after the index in the window of its first tap.
    #[inline(always)]
    pub(super) fn rows_under(&self, index: usize) -> impl Iterator<Item = (usize, usize)> {
        let (row, [_, height, width]) = (self.output_row(index), self.geometry.kernel);
        self.taps_inside(0, row[1]).flat_map(move |time_tap| {
            let (rows, first) = self.rows_of_tap(row, time_tap);
            (time_tap * height + first..).map(move |tap_row| tap_row * width).zip(rows)
        })
    }

    /// Calls `visit` for each tap of an output pixel's window that is inside the input, with the
    /// tap's index in the window and its pixel's in the input.
    pub(super) fn for_each_tap(&self, pixel: usize, mut visit: impl FnMut(usize, usize)) {
        let x = pixel % self.output[2];
        for (first_tap, row) in self.rows_under(pixel / self.output[2]) {
            for dx in self.taps_inside(2, x) {
                visit(first_tap + dx, row * self.input[2] + self.source(2, x, dx));
            }
        }
    }
}

#[cfg(test)]
pub(super) mod strategy {
    use proptest::prelude::*;

    use super::Geometry;

    /// Any window, and the size of an input that it fits.
    pub fn geometry_and_input() -> impl Strategy<Value = (Geometry, [usize; 3])> {
        let axis = |kernel: usize, extra: usize| {
            (1..=kernel, 1..=3usize, 0..kernel, 0..extra).prop_map(|(kernel, stride, padding, extra)| {
                let padding = padding % kernel;
                [kernel, stride, padding, kernel.saturating_sub(2 * padding).max(1) + extra]
            })
        };
        (axis(3, 4), axis(4, 9), axis(5, 13), any::<bool>()).prop_map(|(t, h, w, overhangs)| {
            let field = |index: usize| [t[index], h[index], w[index]];
            (Geometry { kernel: field(0), stride: field(1), padding: field(2), overhangs }, field(3))
        })
    }
}
