//! Crops that are not upright, as a face and its eyes are levelled for their networks.

use super::{Picture, Point};
use crate::kernels::{sample_line, vectorized};

/// A box of a picture at any angle, and the size that it is scaled to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TiltedCrop {
    pub centre: Point,
    /// The steps in the picture from one pixel of the crop to the next, across and down.
    pub axes: [Point; 2],
    pub size: (usize, usize),
}

impl TiltedCrop {
    /// Where a point of the crop is in the picture.
    pub(crate) fn point_in_picture(&self, point: Point) -> Point {
        let (x, y) = (point.x - self.size.0 as f32 / 2.0, point.y - self.size.1 as f32 / 2.0);
        self.centre + self.axes[0] * x + self.axes[1] * y
    }

    /// The picture's pixels in each of the crop's.
    pub(crate) fn scale(&self) -> f32 {
        self.axes[0].dot(self.axes[0]).sqrt()
    }
}

pub(crate) fn grey([red, green, blue]: [f32; 3]) -> f32 {
    0.299 * red + 0.587 * green + 0.114 * blue
}

impl Picture {
    /// The crop's pixels times `gain`, row by row. They are bilinear, and the picture's edges repeat.
    pub(crate) fn tilted(&self, crop: &TiltedCrop, gain: f32) -> Vec<[f32; 3]> {
        let mut pixels = vec![[0.0; 3]; crop.size.0 * crop.size.1];
        vectorized(
            #[inline(always)]
            || {
                for (row, samples) in pixels.chunks_exact_mut(crop.size.0).enumerate() {
                    let start =
                        crop.point_in_picture(Point::new(0.5, row as f32 + 0.5)) - Point::new(0.5, 0.5);
                    sample_line(
                        &self.pixels,
                        self.width,
                        [start, crop.axes[0]].map(|at| [at.x, at.y]),
                        gain,
                        samples,
                    );
                }
            },
        );
        pixels
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crop_is_turned_mixed_and_repeats_the_edges() {
        let picture = Picture::new(2, 2, [0, 100, 40, 200].map(|level| [level; 3]).into());
        let reds = |centre, across: Point| {
            let crop = TiltedCrop { centre, axes: [across, across.turned()], size: (2, 2) };
            picture.tilted(&crop, 1.0).iter().map(|pixel| pixel[0]).collect::<Vec<_>>()
        };
        let (middle, rightwards) = (Point::new(1.0, 1.0), Point::new(1.0, 0.0));
        assert_eq!(reds(middle, rightwards), [0.0, 100.0, 40.0, 200.0]);
        assert_eq!(reds(middle, rightwards.turned()), [100.0, 200.0, 0.0, 40.0]);
        assert_eq!(reds(Point::new(1.5, 1.0), rightwards), [50.0, 100.0, 120.0, 200.0]);
        assert_eq!(reds(Point::new(f32::NAN, f32::INFINITY), rightwards), [40.0, 200.0, 40.0, 200.0]);
    }
}
