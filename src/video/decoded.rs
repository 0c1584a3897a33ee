//! A decoded frame that owns its pixels.

use std::time::Duration;

use crate::Result;
use crate::frame::{Colours, Frame, PixelFormat, Rotation};

/// One frame of a recording.
#[derive(Clone)]
pub struct DecodedFrame {
    /// When it is shown, from the start of the recording.
    pub time: Duration,
    pub(super) size: (usize, usize),
    pub(super) format: PixelFormat,
    pub(super) colours: Colours,
    pub(super) rotation: Rotation,
    pub(super) pixels: Vec<u8>,
}

impl DecodedFrame {
    pub(super) fn new(pixels: Vec<u8>, format: PixelFormat, size: (usize, usize), colours: Colours) -> Self {
        Self { time: Duration::ZERO, size, format, colours, rotation: Rotation::None, pixels }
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
}

impl std::fmt::Debug for DecodedFrame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.frame().fmt(f)
    }
}

/// Samples of any depth as bytes. Those over 8 bits are two bytes each, little-endian.
pub(super) fn to_8_bits(samples: &[u8], depth: usize) -> Vec<u8> {
    if depth <= 8 {
        return samples.to_vec();
    }
    let narrow = |&bytes: &[u8; 2]| {
        ((u32::from(u16::from_le_bytes(bytes)) + (1 << (depth - 9))) >> (depth - 8)).min(255) as u8
    };
    samples.as_chunks().0.iter().map(narrow).collect()
}
