//! What happens to a convolution's sums before they are stored.

use std::ops::Range;

use candle_core::{Result, Tensor};

use crate::kernels::Activation;
use crate::kernels::activation::leaky;
use crate::kernels::buffer::Output;
use crate::kernels::matmul::Panel;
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
        specialised!($any, $epilogue => $body, for Identity Relu Relu6 Silu, else {
            let $epilogue = $any;
            $body
        })
    };
    ($any:expr, $epilogue:ident => $body:expr, for $($usual:ident)*, else $other:block) => {
        match ($any.residual.or($any.slopes), $any.fusion.activation) {
            $((None, $crate::kernels::Activation::$usual) => {
                let activation = $crate::kernels::Activation::$usual;
                let fusion = $crate::kernels::Fusion { activation, ..$any.fusion };
                let $epilogue = Epilogue { residual: None, slopes: None, fusion, ..$any };
                $body
            })*
            _ => $other,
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

    /// Finishes and stores a panel's sums for a run of pixels.
    ///
    /// # Safety
    /// `sums` must have a row as wide as the panel for each pixel, and only this thread may write
    /// that part of the output.
    #[inline(always)]
    pub(super) unsafe fn store_panel<S: Simd>(
        self,
        simd: S,
        sums: *const f32,
        pixels: Range<usize>,
        panel: &Panel,
    ) {
        specialised!(self, epilogue => {
            for column in (0..panel.width).step_by(S::LANES) {
                for (row, pixel) in pixels.clone().enumerate() {
                    // SAFETY: the caller vouches for both.
                    unsafe {
                        let sums = simd.load(sums.add(row * panel.width + column));
                        epilogue.store(simd, sums, pixel, panel.columns.start + column);
                    }
                }
            }
        });
    }

    /// Finishes and stores the sums of one pixel from `channel` on. Lanes past the last channel
    /// are dropped.
    ///
    /// # Safety
    /// `pixel` and `channel` must be inside the output, in a part that only this thread writes.
    #[inline(always)]
    pub(super) unsafe fn store<S: Simd>(&self, simd: S, sums: S::Vector, pixel: usize, channel: usize) {
        // SAFETY: the caller vouches for the position.
        unsafe { self.store_lanes(simd, sums, pixel, channel, self.lanes::<S>(channel)) };
    }

    /// The same for a caller that knows the [`Epilogue::lanes`].
    ///
    /// # Safety
    /// As for [`Epilogue::store`].
    #[inline(always)]
    pub(super) unsafe fn store_lanes<S: Simd>(
        &self,
        simd: S,
        sums: S::Vector,
        pixel: usize,
        channel: usize,
        lanes: usize,
    ) {
        let index = pixel * self.channels + channel;
        let Fusion { activation, residual: order } = self.fusion;
        // SAFETY: the bias and slopes are padded, the residual is as long as the output, and the caller
        // vouches for the position.
        unsafe {
            let sums = simd.add(sums, simd.load(self.bias.as_ptr().add(channel)));
            let value = match self.residual {
                None => activation.vector(simd, sums),
                Some(residual) => {
                    let residual = simd.load_first(residual.as_ptr().add(index), lanes);
                    match order {
                        Residual::BeforeActivation => activation.vector(simd, simd.add(sums, residual)),
                        Residual::AfterActivation => simd.add(activation.vector(simd, sums), residual),
                    }
                }
            };
            let value = match self.slopes {
                Some(slopes) => leaky(simd, value, simd.load(slopes.as_ptr().add(channel))),
                None => value,
            };
            simd.prefetch(self.output.at(index + self.ahead));
            simd.store_first(self.output.at(index), value, lanes);
        }
    }
}
