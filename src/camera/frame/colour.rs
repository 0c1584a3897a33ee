//! From every pixel format to RGB.

use rayon::prelude::*;

use super::{Frame, Picture, PixelFormat};

/// The weights of red, green and blue in a YUV frame's brightness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColourMatrix {
    /// Standard definition, JPEG and most webcams.
    #[default]
    Bt601,
    /// High definition.
    Bt709,
}

/// The values that a YUV frame uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColourRange {
    /// Black is 16 and white 235.
    #[default]
    Limited,
    /// Black is 0 and white 255.
    Full,
}

/// How YUV turns into RGB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Colours {
    /// The standard.
    pub matrix: ColourMatrix,
    /// The range.
    pub range: ColourRange,
}

/// [`Colours`] as factors with 16 bits after the point.
struct Factors {
    black: i32,
    y: i32,
    red_v: i32,
    green_u: i32,
    green_v: i32,
    blue_u: i32,
}

impl Factors {
    fn new(colours: Colours) -> Self {
        let (red, blue) = match colours.matrix {
            ColourMatrix::Bt601 => (0.299, 0.114),
            ColourMatrix::Bt709 => (0.2126, 0.0722),
        };
        let (black, luma, chroma) = match colours.range {
            ColourRange::Limited => (16, 255.0 / 219.0, 255.0 / 224.0),
            ColourRange::Full => (0, 1.0, 1.0),
        };
        let (red_v, blue_u, green) =
            (2.0 * (1.0 - red) * chroma, 2.0 * (1.0 - blue) * chroma, 1.0 - red - blue);
        let fixed = |factor: f64| (factor * 65536.0).round() as i32;
        Self {
            black,
            y: fixed(luma),
            red_v: fixed(red_v),
            green_u: fixed(-blue_u * blue / green),
            green_v: fixed(-red_v * red / green),
            blue_u: fixed(blue_u),
        }
    }

    /// Converts a row, given the Y of a pixel and the U and V of a pair of pixels.
    fn convert(&self, row: &mut [[u8; 3]], luma: impl Fn(usize) -> u8, chroma: impl Fn(usize) -> [u8; 2]) {
        for (pair, pixels) in row.chunks_mut(2).enumerate() {
            let [u, v] = chroma(pair);
            let (u, v) = (i32::from(u) - 128, i32::from(v) - 128);
            let tint = [self.red_v * v, self.green_u * u + self.green_v * v, self.blue_u * u];
            for (x, pixel) in pixels.iter_mut().enumerate() {
                let grey = (i32::from(luma(2 * pair + x)) - self.black) * self.y + (1 << 15);
                let level = |tint: i32| ((grey + tint) >> 16).clamp(0, 255) as u8;
                *pixel = [level(tint[0]), level(tint[1]), level(tint[2])];
            }
        }
    }
}

impl Frame<'_> {
    /// The frame's pixels as RGB, upright.
    pub fn to_picture(&self) -> Picture {
        let factors = Factors::new(self.colours);
        let mut pixels = vec![[0; 3]; self.width * self.height];
        let rows = pixels.par_chunks_mut(self.width).with_min_len(32);
        rows.enumerate().for_each(|(y, row)| self.convert_row(y, row, &factors));
        Picture::new(self.width, self.height, pixels).rotated(self.rotation)
    }

    fn convert_row(&self, y: usize, row: &mut [[u8; 3]], factors: &Factors) {
        fn each<const N: usize>(row: &mut [[u8; 3]], source: &[u8], convert: impl Fn([u8; N]) -> [u8; 3]) {
            row.iter_mut().zip(source.as_chunks().0).for_each(|(pixel, &bytes)| *pixel = convert(bytes));
        }
        let source = &self.pixels[y * self.stride..];
        let chroma_planes = || &self.pixels[self.height * self.stride..];
        match self.format {
            PixelFormat::Rgb => row.copy_from_slice(&source.as_chunks().0[..self.width]),
            PixelFormat::Bgr => each(row, source, |[b, g, r]| [r, g, b]),
            PixelFormat::Rgba => each(row, source, |[r, g, b, _]| [r, g, b]),
            PixelFormat::Grey => each(row, source, |[grey]| [grey; 3]),
            PixelFormat::Grey16 { bits } => {
                each(row, source, |bytes| [(u16::from_le_bytes(bytes) >> (bits - 8)).min(255) as u8; 3])
            }
            PixelFormat::Yuyv => {
                factors.convert(row, |x| source[2 * x], |pair| [source[4 * pair + 1], source[4 * pair + 3]])
            }
            PixelFormat::Uyvy => {
                factors.convert(row, |x| source[2 * x + 1], |pair| [source[4 * pair], source[4 * pair + 2]])
            }
            PixelFormat::Nv12 => {
                let chroma = &chroma_planes()[y / 2 * self.stride..];
                factors.convert(row, |x| source[x], |pair| [chroma[2 * pair], chroma[2 * pair + 1]]);
            }
            PixelFormat::I420 => {
                let stride = self.stride.div_ceil(2);
                let u = &chroma_planes()[y / 2 * stride..];
                let v = &u[self.height.div_ceil(2) * stride..];
                factors.convert(row, |x| source[x], |pair| [u[pair], v[pair]]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;

    /// Colour bars, with their published 8-bit BT.601 values.
    const BARS: [([u8; 3], [u8; 3]); 3] =
        [([255, 0, 0], [81, 90, 240]), ([0, 255, 0], [145, 54, 34]), ([0, 0, 255], [41, 240, 110])];

    fn convert(bytes: &[u8], format: PixelFormat, size: (usize, usize), stride: usize) -> Vec<u8> {
        Frame::with_stride(bytes, format, size, stride, Duration::ZERO)
            .unwrap()
            .to_picture()
            .as_bytes()
            .to_vec()
    }

    fn assert_near(actual: &[u8], expected: &[u8]) {
        assert_eq!(actual.len(), expected.len());
        assert!(
            actual.iter().zip(expected).all(|(a, e)| a.abs_diff(*e) <= 1),
            "{actual:?} is not {expected:?}"
        );
    }

    #[test]
    fn every_format_gives_the_same_picture_from_padded_rows() {
        const STRIDE: usize = 28;
        let row = |len: usize, pair: fn([u8; 3], [u8; 3]) -> Vec<u8>| {
            let mut row: Vec<u8> = BARS.iter().flat_map(|&(rgb, yuv)| pair(rgb, yuv)).collect();
            row.resize(len, 0xAA);
            row
        };
        let luma = row(STRIDE, |_, [y, ..]| vec![y, y]).repeat(2);
        let cases = [
            (PixelFormat::Rgb, row(STRIDE, |rgb, _| rgb.repeat(2)).repeat(2)),
            (PixelFormat::Bgr, row(STRIDE, |[r, g, b], _| [b, g, r].repeat(2)).repeat(2)),
            (PixelFormat::Rgba, row(STRIDE, |[r, g, b], _| [r, g, b, 9].repeat(2)).repeat(2)),
            (PixelFormat::Yuyv, row(STRIDE, |_, [y, u, v]| vec![y, u, y, v]).repeat(2)),
            (PixelFormat::Uyvy, row(STRIDE, |_, [y, u, v]| vec![u, y, v, y]).repeat(2)),
            (PixelFormat::Nv12, [luma.clone(), row(STRIDE, |_, [_, u, v]| vec![u, v])].concat()),
            (
                PixelFormat::I420,
                [luma, row(STRIDE / 2, |_, [_, u, _]| vec![u]), row(STRIDE / 2, |_, [.., v]| vec![v])]
                    .concat(),
            ),
        ];
        for (format, bytes) in cases {
            assert_near(&convert(&bytes, format, (6, 2), STRIDE), &row(18, |rgb, _| rgb.repeat(2)).repeat(2));
        }
    }

    #[test]
    fn each_standard_and_range_has_its_own_red() {
        use {ColourMatrix::*, ColourRange::*};
        for (matrix, range, [y, u, v]) in
            [(Bt709, Limited, [63, 102, 240]), (Bt601, Full, [76, 85, 255]), (Bt709, Full, [54, 99, 255])]
        {
            let bytes = [y, u, v];
            let frame = Frame::new(&bytes, PixelFormat::I420, (1, 1), Duration::ZERO).unwrap();
            assert_near(frame.with_colours(Colours { matrix, range }).to_picture().as_bytes(), &[255, 0, 0]);
        }
    }

    #[test]
    fn grey_of_any_depth_is_the_same_grey() {
        assert_eq!(convert(&[200], PixelFormat::Grey, (1, 1), 1), [200; 3]);
        for bits in 9..=16 {
            assert_eq!(
                convert(&(200u16 << (bits - 8)).to_le_bytes(), PixelFormat::Grey16 { bits }, (1, 1), 2),
                [200; 3]
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn a_frame_that_is_accepted_converts(
            format in 0..9usize, bits in 0..20u8, width in 0..6usize, height in 0..6usize,
            stride in prop_oneof![9 => 0..24usize, 1 => Just(usize::MAX)], len in 0..90usize,
        ) {
            use PixelFormat::*;
            let (format, bytes) = ([Rgb, Bgr, Rgba, Grey, Grey16 { bits }, Nv12, I420, Yuyv, Uyvy][format], vec![7; len]);
            if let Ok(frame) = Frame::with_stride(&bytes, format, (width, height), stride, Duration::ZERO) {
                prop_assert_eq!(frame.to_picture().size(), (width, height));
            }
        }
    }
}
