//! A decoded frame that owns its pixels.

use std::time::Duration;

use super::plane::Plane;
use crate::Result;
use crate::frame::{Colours, Frame, PixelFormat, Rotation, check_size};

/// One frame of a recording.
#[derive(Clone)]
pub struct DecodedFrame {
    /// When it is shown, from the start of the recording.
    pub time: Duration,
    pub(super) size: (usize, usize),
    /// RGB, BGR, grey or I420, with no padding.
    format: PixelFormat,
    colours: Colours,
    pub(super) rotation: Rotation,
    pixels: Vec<u8>,
    pub(super) notices: Vec<String>,
}

impl DecodedFrame {
    pub(super) fn new(pixels: Vec<u8>, format: PixelFormat, size: (usize, usize), colours: Colours) -> Self {
        Self {
            time: Duration::ZERO,
            size,
            format,
            colours,
            rotation: Rotation::None,
            pixels,
            notices: vec![],
        }
    }

    /// From one plane of any format but YUV, or from Y, U and V with any sampling.
    pub(super) fn from_planes(planes: &[Plane], format: PixelFormat, colours: Colours) -> Self {
        Self::new(packed(planes, planes[0].size), format, planes[0].size, colours)
    }

    /// The same picture at another time.
    #[must_use]
    pub fn at(self, time: Duration) -> Self {
        Self { time, ..self }
    }

    /// The frame to give to a monitor.
    pub fn frame(&self) -> Result<Frame<'_>> {
        Ok(Frame::new(&self.pixels, self.format, self.size, self.time)?
            .with_colours(self.colours)
            .with_rotation(self.rotation))
    }

    /// The pixels as they were decoded: I420 for most video.
    pub fn bytes(&self) -> &[u8] {
        &self.pixels
    }

    /// What a person should know of the recording since the frame before, such as a step of its clock.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    fn planes(&self) -> Vec<Plane<'_>> {
        match self.format {
            PixelFormat::I420 => Plane::yuv(&self.pixels, self.size, (2, 2)).to_vec(),
            PixelFormat::Grey => vec![Plane::new(&self.pixels, self.size, 1)],
            _ => vec![Plane::new(&self.pixels, self.size, 3)],
        }
    }

    pub(super) fn resized(self, size: (usize, usize)) -> Result<Self> {
        if size == self.size {
            return Ok(self);
        }
        check_size(size.0, size.1)?;
        Ok(Self { pixels: packed(&self.planes(), size), size, ..self })
    }

    /// With square pixels, given the width of each over its height. Stretching loses no detail.
    pub(super) fn squared(self, pixel_aspect: Option<f64>) -> Result<Self> {
        let (width, height) = self.size;
        let stretched = |side: usize, factor: f64| (side as f64 * factor).round() as usize;
        // Past a factor of eight the tag is a mistake, and within a hundredth it does not matter.
        match pixel_aspect.filter(|aspect| (0.125..=8.0).contains(aspect)) {
            Some(aspect @ 1.01..) => self.resized((stretched(width, aspect), height)),
            Some(aspect @ ..0.99) => self.resized((width, stretched(height, aspect.recip()))),
            _ => Ok(self),
        }
    }
}

/// The first plane at `size`, and any others at half of it.
fn packed(planes: &[Plane], (width, height): (usize, usize)) -> Vec<u8> {
    let half = (width.div_ceil(2), height.div_ceil(2));
    let mut pixels =
        Vec::with_capacity(width * height * planes[0].channels + (planes.len() - 1) * half.0 * half.1);
    for (plane, size) in planes.iter().zip([(width, height), half, half]) {
        plane.append_at(size, &mut pixels);
    }
    pixels
}

impl std::fmt::Debug for DecodedFrame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.frame().fmt(f)
    }
}
