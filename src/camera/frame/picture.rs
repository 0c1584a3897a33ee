//! An RGB picture that owns its pixels, and the ways to turn it upright.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Colours, Frame, PixelFormat, Rect};
use crate::Error;
use crate::kernels::{shrink, vectorized};

/// A clockwise turn. In files it is in degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "i32", into = "i32")]
pub enum Rotation {
    /// 0 degrees.
    #[default]
    None,
    /// 90 degrees.
    Quarter,
    /// 180 degrees.
    Half,
    /// 270 degrees.
    ThreeQuarters,
}

impl Rotation {
    /// This turn and then another.
    pub(crate) fn then(self, other: Self) -> Self {
        [Self::None, Self::Quarter, Self::Half, Self::ThreeQuarters][(self as usize + other as usize) % 4]
    }
}

impl TryFrom<i32> for Rotation {
    type Error = Error;

    fn try_from(degrees: i32) -> Result<Self, Error> {
        match degrees.rem_euclid(360) {
            0 => Ok(Self::None),
            90 => Ok(Self::Quarter),
            180 => Ok(Self::Half),
            270 => Ok(Self::ThreeQuarters),
            _ => Err(Error::Invalid(format!("a rotation is 0, 90, 180 or 270 degrees, not {degrees}"))),
        }
    }
}

impl From<Rotation> for i32 {
    fn from(rotation: Rotation) -> Self {
        90 * rotation as Self
    }
}

/// An RGB picture of at least one pixel. [`Frame::to_picture`] makes one.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) pixels: Vec<[u8; 3]>,
}

impl Picture {
    pub(super) fn new(width: usize, height: usize, pixels: Vec<[u8; 3]>) -> Self {
        Self { width, height, pixels }
    }

    /// A few columns at a time, so that a turn reads each line of the cache once.
    fn from_fn(width: usize, height: usize, pixel: impl Fn(usize, usize) -> [u8; 3]) -> Self {
        const COLUMNS: usize = 64;
        let mut pixels = vec![[0; 3]; width * height];
        for left in (0..width).step_by(COLUMNS) {
            for (y, row) in pixels.chunks_exact_mut(width).enumerate() {
                (left..)
                    .zip(&mut row[left..width.min(left + COLUMNS)])
                    .for_each(|(x, own)| *own = pixel(x, y));
            }
        }
        Self::new(width, height, pixels)
    }

    /// Width and height.
    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }

    /// The box that the picture fills.
    pub fn bounds(&self) -> Rect {
        [0.0, 0.0, self.width as f32, self.height as f32].into()
    }

    /// The pixels, row by row.
    pub fn pixels(&self) -> &[[u8; 3]] {
        &self.pixels
    }

    /// The pixels as bytes, row by row.
    pub fn as_bytes(&self) -> &[u8] {
        self.pixels.as_flattened()
    }

    /// The picture as a frame taken at `time`.
    pub fn as_frame(&self, time: Duration) -> Frame<'_> {
        let Self { width, height, .. } = *self;
        Frame {
            pixels: self.as_bytes(),
            format: PixelFormat::Rgb,
            width,
            height,
            stride: 3 * width,
            colours: Colours::default(),
            rotation: Rotation::None,
            time,
        }
    }

    /// Turned clockwise.
    #[must_use]
    pub fn rotated(mut self, rotation: Rotation) -> Self {
        let Self { width, height, .. } = self;
        match rotation {
            Rotation::None => self,
            Rotation::Quarter => {
                Self::from_fn(height, width, |x, y| self.pixels[(height - 1 - x) * width + y])
            }
            Rotation::ThreeQuarters => {
                Self::from_fn(height, width, |x, y| self.pixels[x * width + width - 1 - y])
            }
            Rotation::Half => {
                self.pixels.reverse();
                self
            }
        }
    }

    /// With left and right swapped.
    #[must_use]
    pub fn mirrored(mut self) -> Self {
        let mut copy = vec![[0; 3]; self.width];
        vectorized(
            #[inline(always)]
            || {
                for row in self.pixels.chunks_exact_mut(self.width) {
                    copy.copy_from_slice(row);
                    // Byte by byte, as only that vectorises.
                    for (pixel, &[red, green, blue]) in row.iter_mut().zip(copy.iter().rev()) {
                        (pixel[0], pixel[1], pixel[2]) = (red, green, blue);
                    }
                }
            },
        );
        self
    }

    /// The pixels inside `region`; `None` if there are none.
    pub fn cropped(&self, region: &Rect) -> Option<Self> {
        let [left, top, right, bottom] =
            <[f32; 4]>::from(region.clipped(&self.bounds())).map(|edge| edge.round() as usize);
        (left < right && top < bottom).then(|| {
            let rows: Vec<_> = (top..bottom).map(|y| &self.pixels[y * self.width..][left..right]).collect();
            Self::new(right - left, bottom - top, rows.concat())
        })
    }

    /// At another size, each pixel the mean of those that it covers.
    #[must_use]
    pub fn shrunk(&self, width: usize, height: usize) -> Self {
        let (width, height) = (width.max(1), height.max(1));
        Self::new(width, height, shrink(&self.pixels, self.width, (width, height)))
    }
}

impl std::fmt::Debug for Picture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Picture({} x {})", self.width, self.height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `1 2 3` over `4 5 6`.
    fn numbered() -> Picture {
        Picture::from_fn(3, 2, |x, y| [(1 + x + 3 * y) as u8; 3])
    }

    fn numbers(picture: &Picture) -> Vec<u8> {
        picture.pixels.iter().map(|pixel| pixel[0]).collect()
    }

    #[test]
    fn turns_are_clockwise() {
        assert_eq!(numbers(&numbered().rotated(Rotation::Quarter)), [4, 1, 5, 2, 6, 3]);
        assert_eq!(numbers(&numbered().rotated(Rotation::Half)), [6, 5, 4, 3, 2, 1]);
        assert_eq!(numbers(&numbered().rotated(Rotation::ThreeQuarters)), [3, 6, 2, 5, 1, 4]);
    }

    #[test]
    fn mirroring_cropping_and_shrinking_keep_the_right_pixels() {
        assert_eq!(numbers(&numbered().mirrored()), [3, 2, 1, 6, 5, 4]);
        assert_eq!(numbers(&numbered().cropped(&[1.0, 1.0, 9.0, 9.0].into()).unwrap()), [5, 6]);
        assert_eq!(numbered().cropped(&[5.0, 0.0, 9.0, 9.0].into()), None);
        assert_eq!(numbers(&numbered().shrunk(1, 2)), [2, 5]);
        assert_eq!(numbers(&numbered().shrunk(6, 1)), [3, 3, 4, 4, 5, 5]);
    }
}
