//! From every pixel format to RGB.

use rayon::prelude::*;

use super::{Frame, Picture, PixelFormat};
use crate::kernels::vectorized;

const ROWS_PER_JOB: usize = 32;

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

    /// Converts a row, given the Y, U and V of each pixel.
    #[inline(always)]
    fn convert(&self, row: &mut [[u8; 3]], [luma, us, vs]: [&[u8]; 3]) {
        for (((pixel, &y), &u), &v) in row.iter_mut().zip(luma).zip(us).zip(vs) {
            let (u, v) = (i32::from(u) - 128, i32::from(v) - 128);
            let grey = (i32::from(y) - self.black) * self.y + (1 << 15);
            let level = |tint: i32| ((grey + tint) >> 16).clamp(0, 255) as u8;
            *pixel =
                [level(self.red_v * v), level(self.green_u * u + self.green_v * v), level(self.blue_u * u)];
        }
    }
}

/// Takes the byte `at` one place of every `EVERY`, and writes it `TIMES` times.
#[inline(always)]
fn spread<const EVERY: usize, const TIMES: usize>(source: &[u8], at: usize, plane: &mut [u8]) {
    for (copies, bytes) in plane.as_chunks_mut::<TIMES>().0.iter_mut().zip(source.as_chunks::<EVERY>().0) {
        *copies = [bytes[at]; TIMES];
    }
}

#[inline(always)]
fn each<const N: usize>(row: &mut [[u8; 3]], source: &[u8], convert: impl Fn([u8; N]) -> [u8; 3]) {
    for (pixel, &bytes) in row.iter_mut().zip(source.as_chunks().0) {
        *pixel = convert(bytes);
    }
}

impl Frame<'_> {
    /// The frame's pixels as RGB, upright.
    pub fn to_picture(&self) -> Picture {
        let factors = Factors::new(self.colours);
        let mut pixels = vec![[0; 3]; self.width * self.height];
        pixels.par_chunks_mut(ROWS_PER_JOB * self.width).enumerate().for_each(|(job, rows)| {
            let mut planes = [(); 3].map(|()| vec![0; self.width.next_multiple_of(2)]);
            vectorized(
                #[inline(always)]
                || {
                    for (y, row) in rows.chunks_mut(self.width).enumerate() {
                        self.convert_row(job * ROWS_PER_JOB + y, row, &factors, &mut planes);
                    }
                },
            );
        });
        Picture::new(self.width, self.height, pixels).rotated(self.rotation)
    }

    /// YUV is first taken apart into `planes` of a byte a pixel, as only that vectorises.
    #[inline(always)]
    fn convert_row(&self, y: usize, row: &mut [[u8; 3]], factors: &Factors, planes: &mut [Vec<u8>; 3]) {
        let (source, [luma, u, v]) = (&self.pixels[y * self.stride..], planes);
        let chroma_planes = || &self.pixels[self.height * self.stride..];
        let luma = match self.format {
            PixelFormat::Rgb => return row.copy_from_slice(&source.as_chunks().0[..self.width]),
            PixelFormat::Bgr => return each(row, source, |[b, g, r]| [r, g, b]),
            PixelFormat::Rgba => return each(row, source, |[r, g, b, _]| [r, g, b]),
            PixelFormat::Grey => return each(row, source, |[grey]| [grey; 3]),
            PixelFormat::Grey16 { bits } => {
                return each(row, source, |bytes| {
                    [(u16::from_le_bytes(bytes) >> (bits - 8)).min(255) as u8; 3]
                });
            }
            PixelFormat::Yuyv => {
                spread::<2, 1>(source, 0, luma);
                spread::<4, 2>(source, 1, u);
                spread::<4, 2>(source, 3, v);
                luma
            }
            PixelFormat::Uyvy => {
                spread::<2, 1>(source, 1, luma);
                spread::<4, 2>(source, 0, u);
                spread::<4, 2>(source, 2, v);
                luma
            }
            PixelFormat::Nv12 => {
                let chroma = &chroma_planes()[y / 2 * self.stride..];
                spread::<2, 2>(chroma, 0, u);
                spread::<2, 2>(chroma, 1, v);
                source
            }
            PixelFormat::I420 => {
                let stride = self.stride.div_ceil(2);
                let chroma = &chroma_planes()[y / 2 * stride..];
                spread::<1, 2>(chroma, 0, u);
                spread::<1, 2>(&chroma[self.height.div_ceil(2) * stride..], 0, v);
                source
            }
        };
        factors.convert(row, [luma, u, v]);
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
