//! Pixels as cameras give them, and as networks take them.

mod colour;
mod picture;
mod rect;
mod resample;
mod tilted;

use std::time::Duration;

pub use self::colour::{ColourMatrix, ColourRange, Colours};
pub use self::picture::{Picture, Rotation};
pub use self::rect::{Point, Rect};
pub use self::resample::{Normalisation, Placement};
pub(crate) use self::tilted::{TiltedCrop, grey};
use crate::error::check_limit;
use crate::{Error, Result};

/// The longest side of a frame, in pixels.
pub const MAX_SIDE: usize = 16_384;
/// The most pixels in a frame: a little over three times 8K.
pub const MAX_PIXELS: usize = 110_000_000;

/// How a frame's pixels lie in its bytes. It is always declared, never guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red, as in OpenCV.
    Bgr,
    /// Red, green, blue and a byte that is ignored.
    Rgba,
    /// One byte a pixel.
    Grey,
    /// Two bytes a pixel, little-endian, of which the lowest `bits` are used.
    Grey16 {
        /// From 9 to 16.
        bits: u8,
    },
    /// A plane of Y, then one of interleaved U and V at half the size, with the same stride.
    Nv12,
    /// Planes of Y, U and V. The last two have half the size and half the stride.
    I420,
    /// Y, U, Y, V for each two pixels.
    Yuyv,
    /// U, Y, V, Y for each two pixels.
    Uyvy,
}

impl PixelFormat {
    fn row_len(self, width: usize) -> usize {
        match self {
            Self::Rgb | Self::Bgr => 3 * width,
            Self::Rgba => 4 * width,
            Self::Grey | Self::I420 => width,
            Self::Grey16 { .. } => 2 * width,
            Self::Nv12 => width.next_multiple_of(2),
            Self::Yuyv | Self::Uyvy => 2 * width.next_multiple_of(2),
        }
    }

    /// The bytes in a frame. The last row need not be padded.
    fn len(self, width: usize, height: usize, stride: usize) -> usize {
        let (rows, last_row) = match self {
            Self::Nv12 => (height + height.div_ceil(2) - 1, self.row_len(width)),
            Self::I420 => (
                height,
                stride
                    .div_ceil(2)
                    .saturating_mul(2 * height.div_ceil(2) - 1)
                    .saturating_add(width.div_ceil(2)),
            ),
            _ => (height - 1, self.row_len(width)),
        };
        stride.saturating_mul(rows).saturating_add(last_row)
    }
}

/// One frame of a camera: borrowed pixels, their format, and when they were taken.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pixels: &'a [u8],
    format: PixelFormat,
    width: usize,
    height: usize,
    stride: usize,
    colours: Colours,
    rotation: Rotation,
    time: Duration,
}

impl<'a> Frame<'a> {
    /// A frame whose rows have no padding. `time` is on any clock that all the cameras share.
    pub fn new(
        pixels: &'a [u8],
        format: PixelFormat,
        (width, height): (usize, usize),
        time: Duration,
    ) -> Result<Self> {
        check_size(width, height)?;
        Self::with_stride(pixels, format, (width, height), format.row_len(width), time)
    }

    /// A frame whose rows start `stride` bytes apart.
    pub fn with_stride(
        pixels: &'a [u8],
        format: PixelFormat,
        (width, height): (usize, usize),
        stride: usize,
        time: Duration,
    ) -> Result<Self> {
        check_size(width, height)?;
        if let PixelFormat::Grey16 { bits: bits @ (..=8 | 17..) } = format {
            return Err(Error::Invalid(format!("two bytes of grey hold 9 to 16 bits, not {bits}")));
        }
        let row_len = format.row_len(width);
        if stride < row_len {
            return Err(Error::Invalid(format!(
                "a row of {width} {format:?} pixels takes {row_len} bytes, more than the stride of {stride}"
            )));
        }
        let needed = format.len(width, height, stride);
        if pixels.len() < needed {
            return Err(Error::ShortFrame { width, height, stride, needed, len: pixels.len() });
        }
        Ok(Self {
            pixels,
            format,
            width,
            height,
            stride,
            colours: Colours::default(),
            rotation: Rotation::None,
            time,
        })
    }

    /// Says how YUV pixels turn into colours. The default is BT.601 with limited range.
    #[must_use]
    pub fn with_colours(self, colours: Colours) -> Self {
        Self { colours, ..self }
    }

    /// Says how the pixels must be turned to be upright.
    #[must_use]
    pub fn with_rotation(self, rotation: Rotation) -> Self {
        Self { rotation, ..self }
    }

    /// The mean level of a thousand pixels, from 0 for black to about 255.
    pub(crate) fn brightness(&self) -> f32 {
        const SAMPLES: usize = 32;
        let level = |index: usize| {
            let [x, y] = [(index % SAMPLES, self.width), (index / SAMPLES, self.height)]
                .map(|(cell, len)| (2 * cell + 1) * len / (2 * SAMPLES));
            let row = &self.pixels[y * self.stride..];
            match self.format {
                PixelFormat::Rgb | PixelFormat::Bgr => row[3 * x + 1].into(),
                PixelFormat::Rgba => row[4 * x + 1].into(),
                PixelFormat::Grey | PixelFormat::Nv12 | PixelFormat::I420 => row[x].into(),
                PixelFormat::Grey16 { bits } => {
                    f32::from(u16::from_le_bytes([row[2 * x], row[2 * x + 1]]) >> (bits - 8))
                }
                PixelFormat::Yuyv => row[2 * x].into(),
                PixelFormat::Uyvy => row[2 * x + 1].into(),
            }
        };
        let is_yuv = matches!(
            self.format,
            PixelFormat::Nv12 | PixelFormat::I420 | PixelFormat::Yuyv | PixelFormat::Uyvy
        );
        let black = if is_yuv && self.colours.range == ColourRange::Limited { 16.0 } else { 0.0 };
        ((0..SAMPLES * SAMPLES).map(level).sum::<f32>() / (SAMPLES * SAMPLES) as f32 - black).max(0.0)
    }

    pub(crate) fn rotation(&self) -> Rotation {
        self.rotation
    }

    /// When the frame was taken.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// Width and height, before any rotation.
    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }
}

impl std::fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Frame({} x {} {:?} at {:?})", self.width, self.height, self.format, self.time)
    }
}

pub(crate) fn check_size(width: usize, height: usize) -> Result<()> {
    if width == 0 || height == 0 {
        return Err(Error::Invalid(format!("a frame of {width} x {height} has no pixels")));
    }
    check_limit("the frame's longer side", width.max(height), MAX_SIDE)?;
    check_limit("the frame's number of pixels", width * height, MAX_PIXELS)
}
