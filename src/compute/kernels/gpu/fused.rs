//! The kernels of `fused.cu`. With them a small network needs no op of Candle's, and so can be replayed.

use candle_core::{D, DType, Result, Shape, Tensor, bail};

use super::launch::{AXES, Kernel, Sizes, Source, launch, launch_into, launch_on_views};
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::rows::with_last;
use crate::kernels::{Activation, Fusion};

/// The side of the square of outputs that a group of `convolve` makes.
const TILE: usize = 32;
/// The columns that a group of `sum_rows` sums.
pub(super) const SUMMED_COLUMNS: usize = 8;
pub const MAX_PARTS: usize = 4;
/// Each thread of `attend` reads all the keys of its head, so there must be few.
pub const MAX_KEY_VALUES: usize = 4096;

pub(super) fn kernel(name: &'static str) -> Kernel {
    Kernel(Source::Fused, name)
}

/// How `convolve` reads its input.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    Windows,
    /// Times a factor for each channel of each sample.
    Gated(&'a Tensor),
    /// Through a depthwise convolution, with its weights and then its bias as rows. The sweep is that one's.
    Depthwise(&'a Tensor, Activation),
}

/// A whole dense convolution, with no patches written out. The rows of `parameters` are its weights, its bias and
/// any slopes of a PReLU.
pub fn convolve(
    [input, parameters]: [&Tensor; 2],
    reading: Reading,
    residual: Option<&Tensor>,
    sweep: &Sweep,
    fusion: Fusion,
) -> Result<Tensor> {
    let ((rows, outputs), channels, taps) = (parameters.dims2()?, sweep.channels, sweep.geometry.taps());
    let (mode, other, other_len, depth, activation) = match reading {
        Reading::Windows => (0, input, input.elem_count(), taps * channels, Activation::Identity),
        Reading::Gated(gates) => (1, gates, sweep.batch * channels, taps * channels, Activation::Identity),
        Reading::Depthwise(own, activation) => (2, own, (taps + 1) * channels, channels, activation),
    };
    if other.elem_count() != other_len {
        bail!("a convolution of {:?} cannot read it through {:?}", input.shape(), other.shape());
    }
    let shape = sweep.output_shape(outputs);
    assert!(input.elem_count() == sweep.input_pixels() * channels && (depth + 1..=depth + 2).contains(&rows));
    assert!(residual.is_none_or(|residual| residual.shape() == &shape));
    let first = Sizes::default().then(Fusion { activation, ..fusion }, false).activation as usize;
    let sizes = tiled(sweep, [depth, outputs, rows - depth, first])?.then(fusion, residual.is_some());
    // SAFETY: every length is checked above.
    unsafe {
        launch(
            kernel("convolve"),
            [input, parameters, residual.unwrap_or(input), other],
            shape,
            Sizes { mode, ..sizes },
        )
    }
}

fn tiled(sweep: &Sweep, [depth, outputs, vectors, first_activation]: [usize; 4]) -> Result<Sizes> {
    let pixels = sweep.output_pixels();
    let sizes =
        Sizes::of(sweep, sweep.channels).counting(&[pixels, depth, outputs, vectors, first_activation]);
    sizes.in_groups(pixels.div_ceil(TILE) * outputs.div_ceil(TILE))
}

/// As [`linear`](crate::kernels::linear), which checks the sizes.
pub fn linear(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>, activation: Activation) -> Result<Tensor> {
    let (outputs, inputs) = weight.dims2()?;
    assert!(x.dim(D::Minus1)? == inputs && bias.is_none_or(|bias| bias.dims() == [outputs]));
    let sweep = &Sweep::new(Geometry::POINT, &[1, x.elem_count() / inputs, inputs])?;
    let sizes = tiled(sweep, [inputs, outputs, usize::from(bias.is_some()), 0])?
        .then(Fusion { activation, ..Fusion::default() }, false);
    // SAFETY: every length is checked above.
    unsafe {
        launch(
            kernel("convolve"),
            [x, weight, x, bias.unwrap_or(weight)],
            with_last(x.dims(), outputs),
            Sizes { mode: 3, ..sizes },
        )
    }
}

/// A contiguous copy of any view, plus any other of its shape.
pub fn combine(x: &Tensor, added: Option<&Tensor>) -> Result<Tensor> {
    let views = [x, added.unwrap_or(x)];
    assert!(x.rank() <= AXES && views[1].shape() == x.shape());
    // The last axis comes first, as it is the first that a thread finds.
    let reversed = |sizes: &[usize], spare| {
        std::array::from_fn(|axis| sizes.iter().rev().nth(axis).map_or(spare, |&size| size as u32))
    };
    let (counts, strides) = (reversed(x.dims(), 1), views.map(|view| reversed(view.stride(), 0)));
    let sizes = Sizes { mode: added.is_some().into(), counts, strides, ..Sizes::over(x.elem_count(), 1) };
    // SAFETY: those are the views' own strides.
    unsafe {
        launch_on_views(
            kernel("combine"),
            [0, 1, 0, 0].map(|view| views[view].clone()),
            (x.shape().clone(), x.dtype()),
            sizes,
        )
    }
}

/// From f16 to f32, or back.
pub fn cast(x: &Tensor, dtype: DType) -> Result<Tensor> {
    assert_ne!(x.dtype(), dtype);
    let name = if dtype == DType::F32 { "widen" } else { "narrow" };
    // SAFETY: a thread reads one value, and writes one.
    unsafe { launch_into(kernel(name), [x; 4], (x.shape().clone(), dtype), Sizes::over(x.elem_count(), 1)) }
}

/// The channels of each part, and then zeros.
pub fn join(parts: &[Tensor], shape: Shape) -> Result<Tensor> {
    let (widths, channels) =
        (parts.iter().map(|part| part.dim(D::Minus1)).collect::<Result<Vec<_>>>()?, shape.dim(D::Minus1)?);
    assert!(parts.len() <= MAX_PARTS && parts.iter().all(|part| with_last(part.dims(), channels) == shape));
    let sizes = Sizes::over(shape.elem_count(), channels).counting(&widths);
    // SAFETY: each part has the output's pixels, and one that is repeated has no width.
    unsafe {
        launch(kernel("join"), std::array::from_fn(|part| parts.get(part).unwrap_or(&parts[0])), shape, sizes)
    }
}

/// The sum over the last axis but one, in f32. With no `weights` it is the mean.
pub fn sum_rows(x: &Tensor, weights: Option<&Tensor>) -> Result<Tensor> {
    let (rows, columns) = (x.dim(D::Minus2)?, x.dim(D::Minus1)?);
    assert!(weights.is_none_or(|weights| weights.dims() == [rows]));
    let shape = Shape::from([&x.dims()[..x.rank() - 2], &[columns]].concat());
    let sizes = Sizes { mode: weights.is_some().into(), ..Sizes::over(0, columns) }.counting(&[rows]);
    let sizes = sizes.in_groups(shape.elem_count() / columns * columns.div_ceil(SUMMED_COLUMNS))?;
    // SAFETY: there is a weight for each row, and a group for every few columns of each matrix.
    unsafe { launch_into(kernel("sum_rows"), [x, weights.unwrap_or(x), x, x], (shape, DType::F32), sizes) }
}

pub fn layer_norm(x: &Tensor, epsilon: f32) -> Result<Tensor> {
    let sizes = Sizes { slope: epsilon, ..Sizes::over(x.elem_count(), x.dim(D::Minus1)?) };
    // SAFETY: a thread reads its own row.
    unsafe { launch(kernel("layer_norm"), [x; 4], x.shape().clone(), sizes) }
}

/// As [`attend`](crate::kernels::attend), which checks the sizes.
pub fn attend([queries, keys, values]: [&Tensor; 3], heads: usize) -> Result<Tensor> {
    let ((batch, count, key_width), (_, key_count, width)) = (queries.dims3()?, values.dims3()?);
    assert!(
        keys.dims() == [batch, key_count, key_width]
            && values.dim(0)? == batch
            && width.is_multiple_of(heads)
    );
    let sizes =
        Sizes::over(batch * count * width, width).counting(&[heads, count, key_count, key_width / heads]);
    // SAFETY: every length is checked above.
    unsafe { launch(kernel("attend"), [queries, keys, values, values], (batch, count, width).into(), sizes) }
}
