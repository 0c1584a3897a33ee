//! Cropping, resizing, padding and normalising a picture into a network's input, in one pass.

use candle_core::{Device, Tensor};

use super::{Picture, Point, Rect};
use crate::Result;
use crate::kernels::{Levels, Taps, resample};

/// How a network wants its pixels: `(value - mean) / deviation`, with values from 0 to 255.
#[derive(Clone, Copy, Debug)]
pub struct Normalisation {
    /// Whether the channels go blue, green, red. The other fields follow this order.
    pub bgr: bool,
    /// Taken from each channel.
    pub mean: [f32; 3],
    /// What each channel is then divided by.
    pub deviation: [f32; 3],
    /// The grey level of everything outside the picture.
    pub fill: u8,
}

impl Normalisation {
    fn levels(&self) -> Levels {
        let (fill, gain) = (f32::from(self.fill), self.deviation.map(f32::recip));
        Levels {
            bgr: self.bgr,
            fill,
            gain,
            offset: [0, 1, 2].map(|channel| (fill - self.mean[channel]) * gain[channel]),
        }
    }
}

/// Where a region of a picture goes in a network's input.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// In the picture. It may reach outside.
    pub source: Rect,
    /// In the input.
    pub target: Rect,
    /// The input's width and height.
    pub size: (usize, usize),
}

impl Placement {
    /// The region stretched over the whole input.
    pub fn stretched(source: Rect, (width, height): (usize, usize)) -> Self {
        Self { source, target: [0.0, 0.0, width as f32, height as f32].into(), size: (width, height) }
    }

    /// The region with its longer side scaled to `side`, at the top left of an input whose sides
    /// are multiples of `multiple`.
    pub fn padded(source: Rect, side: usize, multiple: usize) -> Self {
        let scale = side as f32 / source.size();
        let [width, height] = [source.width(), source.height()]
            .map(|len| ((len * scale).round() as usize).clamp(1, side.max(1)));
        Self {
            size: (width.next_multiple_of(multiple), height.next_multiple_of(multiple)),
            ..Self::stretched(source, (width, height))
        }
    }

    /// The same with the padding shared evenly, as YOLO's letterbox has it.
    #[must_use]
    pub fn centred(self) -> Self {
        let (width, height) = (self.target.width(), self.target.height());
        let (left, top) =
            (((self.size.0 as f32 - width) / 2.0).floor(), ((self.size.1 as f32 - height) / 2.0).floor());
        Self { target: [left, top, left + width, top + height].into(), ..self }
    }

    /// Where a point of the input is in the picture.
    pub fn point_in_picture(&self, point: Point) -> Point {
        let Self { source, target, .. } = self;
        Point::new(
            source.left + (point.x - target.left) * source.width() / target.width(),
            source.top + (point.y - target.top) * source.height() / target.height(),
        )
    }

    /// Where a box of the input is in the picture.
    pub fn rect_in_picture(&self, rect: Rect) -> Rect {
        let [from, to] = [Point::new(rect.left, rect.top), Point::new(rect.right, rect.bottom)]
            .map(|corner| self.point_in_picture(corner));
        [from.x, from.y, to.x, to.y].into()
    }
}

/// Bilinear, with pixel centres aligned and no antialiasing, like the OpenCV that the networks were
/// trained with.
fn taps(outputs: usize, source: [f32; 2], target: [f32; 2], len: usize) -> Vec<Taps> {
    let step = (source[1] - source[0]) / (target[1] - target[0]);
    let mix = |output: usize| {
        let centre = output as f32 + 0.5;
        if !(target[0]..target[1]).contains(&centre) {
            return Taps::default();
        }
        let position = (source[0] + (centre - target[0]) * step - 0.5).min(source[1] - 1.0).max(source[0]);
        let (first, fraction) = (position.floor(), position - position.floor());
        let tap =
            |at: f32, weight| if (0.0..len as f32).contains(&at) { (at as usize, weight) } else { (0, 0.0) };
        let (near, far) = (tap(first, 1.0 - fraction), tap(first + 1.0, fraction));
        Taps { at: [near.0, far.0], weights: [near.1, far.1] }
    };
    (0..outputs).map(mix).collect()
}

impl Picture {
    /// A network's input, `(1, height, width, 3)`.
    pub fn to_tensor(
        &self,
        placement: &Placement,
        normalisation: &Normalisation,
        device: &Device,
    ) -> Result<Tensor> {
        Ok(self.resampled(placement, normalisation)?.to_device(device)?)
    }

    /// The same on the CPU, where all crops are cut. They are fewer bytes to send than a large picture.
    pub(crate) fn resampled(&self, placement: &Placement, normalisation: &Normalisation) -> Result<Tensor> {
        let Placement { source, target, size: (width, height) } = *placement;
        super::check_size(width, height)?;
        let columns = taps(width, [source.left, source.right], [target.left, target.right], self.width);
        let rows = taps(height, [source.top, source.bottom], [target.top, target.bottom], self.height);
        Ok(resample(&self.pixels, self.width, [&rows, &columns], normalisation.levels())?)
    }

    /// What is inside the picture of a `crop`, squashed to `(1, side, side, 3)` and averaged as it shrinks.
    pub(crate) fn squashed(&self, crop: &Rect, side: usize, normalisation: &Normalisation) -> Result<Tensor> {
        let cut = self.cropped(crop).unwrap_or_else(|| self.clone());
        let [width, height] = <[usize; 2]>::from(cut.size()).map(|len| len / (len / side).max(1));
        let small = if (width, height) == cut.size() { cut } else { cut.shrunk(width, height) };
        small.resampled(&Placement::stretched(small.bounds(), (side, side)), normalisation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::flat;

    const PLAIN: Normalisation = Normalisation { bgr: false, mean: [0.0; 3], deviation: [1.0; 3], fill: 9 };

    fn reds(placement: &Placement) -> Vec<f32> {
        let picture = Picture::new(2, 1, vec![[0, 1, 2], [100, 1, 2]]);
        flat(&picture.to_tensor(placement, &PLAIN, &Device::Cpu).unwrap()).into_iter().step_by(3).collect()
    }

    #[test]
    fn enlarging_aligns_pixel_centres_and_repeats_the_edges() {
        assert_eq!(
            reds(&Placement::stretched([0.0, 0.0, 2.0, 1.0].into(), (4, 1))),
            [0.0, 25.0, 75.0, 100.0]
        );
    }

    #[test]
    fn what_lies_outside_the_picture_is_filled() {
        assert_eq!(reds(&Placement::stretched([-1.0, 0.0, 3.0, 1.0].into(), (4, 1))), [9.0, 0.0, 100.0, 9.0]);
        assert_eq!(reds(&Placement::stretched([50.0, 0.0, 52.0, 1.0].into(), (2, 1))), [9.0, 9.0]);
        assert_eq!(reds(&Placement::stretched([f32::NAN; 4].into(), (2, 1))), [9.0, 9.0]);
    }

    #[test]
    fn a_letterbox_maps_back_to_the_original_pixels() {
        for (width, height) in [(3775.0, 1571.0), (998.0, 483.0), (540.0, 960.0), (1.0, 1.0)] {
            let bounds = Rect::from([0.0, 0.0, width, height]);
            let placement = Placement::padded(bounds, 640, 32).centred();
            assert_eq!(placement.rect_in_picture(placement.target), bounds);
        }
        let driver = Placement::padded([0.0, 0.0, 600.0, 339.0].into(), 320, 32).centred();
        assert_eq!((driver.size, driver.target), ((320, 192), [0.0, 5.0, 320.0, 186.0].into()));
    }
}
