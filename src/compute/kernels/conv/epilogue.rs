//! What happens to a convolution's sums before they are stored.

use candle_core::{Result, Tensor};

use crate::kernels::Activation;
use crate::kernels::activation::leaky;
use crate::kernels::buffer::Output;
use crate::kernels::simd::Simd;

/// Where a residual joins the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Residual {
    /// As in ResNet.
    #[default]
    BeforeActivation,
    /// As in YOLO.
    AfterActivation,
}

/// The steps that follow a convolution and its bias.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fusion {
    /// Applied to every output.
    pub activation: Activation,
    /// Where a residual is added, if one is given.
    pub residual: Residual,
}

impl Fusion {
    /// Takes the same steps with plain Candle ops, which pass gradients.
    pub fn apply(self, sums: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        match (residual, self.residual) {
            (None, _) => self.activation.apply(sums),
            (Some(residual), Residual::BeforeActivation) => self.activation.apply(&(sums + residual)?),
            (Some(residual), Residual::AfterActivation) => self.activation.apply(sums)? + residual,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Epilogue<'a> {
    /// Padded by a vector.
    pub bias: &'a [f32],
    /// A PReLU's, which comes last. Padded likewise.
    pub slopes: Option<&'a [f32]>,
    pub residual: Option<&'a [f32]>,
    pub fusion: Fusion,
    pub output: Output,
    pub channels: usize,
    /// How many values past each store the output's memory is asked for.
    pub ahead: usize,
}

/// An [`Epilogue::ahead`]. Only an output too large for the second-level cache waits for its memory.
pub(super) fn look_ahead(pixels: usize, channels: usize) -> usize {
    if pixels * channels > 1 << 16 { 32 * channels } else { 0 }
}

/// Compiles `$body` apart for each of the usual epilogues, so that it does not choose among them
/// at every vector.
macro_rules! specialised {
    ($any:expr, $epilogue:ident => $body:expr) => {
        specialised!($any, $epilogue => $body, for Identity Relu Relu6 Silu)
    };
    ($any:expr, $epilogue:ident => $body:expr, for $($usual:ident)*) => {
        match ($any.residual.or($any.slopes), $any.fusion.activation) {
            $((None, $crate::kernels::Activation::$usual) => {
                let activation = $crate::kernels::Activation::$usual;
                let fusion = $crate::kernels::Fusion { activation, ..$any.fusion };
                let $epilogue = Epilogue { residual: None, slopes: None, fusion, ..$any };
                $body
            })*
            _ => {
                let $epilogue = $any;
                $body
            }
        }
    };
}
pub(super) use specialised;

impl Epilogue<'_> {
    /// The same into working memory, which holds the pixels from `first` on.
    pub(super) fn redirected(self, memory: &mut [f32], first: usize) -> Self {
        Self { output: Output::over(memory).numbered_from(first * self.channels), ahead: 0, ..self }
    }

    /// How many lanes of the vector that starts at `channel` are channels.
    #[inline(always)]
    pub(super) fn lanes<S: Simd>(&self, channel: usize) -> usize {
        S::LANES.min(self.channels - channel)
    }

    /// Asks for the memory that storing this pixel and channel will need.
    #[inline(always)]
    pub(super) fn prefetch<S: Simd>(&self, simd: S, pixel: usize, channel: usize) {
        simd.prefetch(self.output.at(pixel * self.channels + channel));
        if let Some(residual) = self.residual {
            simd.prefetch(residual.as_ptr().wrapping_add(pixel * self.channels + channel));
        }
    }

    /// Finishes and stores the sums of `used` pixels from the `first` on, and from `channel` on. Each step is
    /// chosen once for all of them. Spare rows, and lanes past the last channel, are dropped.
    ///
    /// # Safety
    /// Every vector must start inside the output, in a part that only this thread writes.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    pub(super) unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        mut sums: [[S::Vector; VECTORS]; ROWS],
        first: usize,
        used: usize,
        channel: usize,
    ) {
        let Self { bias, slopes, residual, fusion, output, channels, ahead } = *self;
        let last_lanes = self.lanes::<S>(channel + (VECTORS - 1) * S::LANES);
        let lanes = |vector: usize| if vector + 1 < VECTORS { S::LANES } else { last_lanes };
        let column = |vector: usize| channel + vector * S::LANES;
        let index = |row: usize, vector: usize| (first + row.min(used - 1)) * channels + column(vector);
        macro_rules! each {
            (|$sum:ident, $row:pat, $vector:pat_param| $value:expr) => {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let ($sum, $row, $vector) = (sums[row][vector], row, vector);
                        sums[row][vector] = $value;
                    }
                }
            };
        }
        // SAFETY: the bias and slopes are padded, the residual is as long as the output, and the caller
        // vouches for the positions.
        unsafe {
            macro_rules! add_residual {
                ($order:ident) => {
                    if let (Some(residual), Residual::$order) = (residual, fusion.residual) {
                        each!(|sum, row, vector| {
                            simd.add(
                                sum,
                                simd.load_first(residual.as_ptr().add(index(row, vector)), lanes(vector)),
                            )
                        });
                    }
                };
            }
            each!(|sum, _, vector| simd.add(sum, simd.load(bias.as_ptr().add(column(vector)))));
            add_residual!(BeforeActivation);
            match fusion.activation {
                Activation::Identity => {}
                Activation::Relu => each!(|sum, _, _| Activation::Relu.vector(simd, sum)),
                Activation::Relu6 => each!(|sum, _, _| Activation::Relu6.vector(simd, sum)),
                Activation::Silu => each!(|sum, _, _| Activation::Silu.vector(simd, sum)),
                Activation::Gelu => each!(|sum, _, _| Activation::Gelu.vector(simd, sum)),
                Activation::Sigmoid => each!(|sum, _, _| Activation::Sigmoid.vector(simd, sum)),
                Activation::LeakyRelu(slope) => each!(|sum, _, _| leaky(simd, sum, simd.splat(slope))),
            }
            add_residual!(AfterActivation);
            if let Some(slopes) = slopes {
                each!(|sum, _, vector| leaky(simd, sum, simd.load(slopes.as_ptr().add(column(vector)))));
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    if row < used {
                        let to = output.at((first + row) * channels + column(vector));
                        if ahead > 0 {
                            simd.prefetch(to.wrapping_add(ahead));
                        }
                        simd.store_first(to, sums[row][vector], lanes(vector));
                    }
                }
            }
        }
    }
}
