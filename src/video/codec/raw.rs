//! Uncompressed frames, as OpenCV, ffmpeg and cameras lay them out.

use super::{CodedPicture, Keep};
use crate::frame::{Colours, PixelFormat, check_size};
use crate::video::DecodedFrame;
use crate::video::depth::{UsedBits, samples, to_8_bits};
use crate::video::plane::Plane;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::video) struct RawFormat {
    format: PixelFormat,
    size: (usize, usize),
    stride: usize,
}

impl RawFormat {
    /// By its four letters. With no stride, rows have no padding.
    pub(in crate::video) fn named(
        code: [u8; 4],
        size: (usize, usize),
        stride: Option<usize>,
    ) -> Option<Self> {
        check_size(size.0, size.1).ok()?;
        let (width, even) = (size.0, size.0.next_multiple_of(2));
        let (format, row_len) = match &code {
            b"I420" | b"IYUV" | b"YU12" => (PixelFormat::I420, width),
            b"NV12" => (PixelFormat::Nv12, even),
            b"YUY2" | b"YUYV" => (PixelFormat::Yuyv, 2 * even),
            b"UYVY" | b"2vuy" => (PixelFormat::Uyvy, 2 * even),
            b"RGB3" => (PixelFormat::Rgb, 3 * width),
            b"BGR3" => (PixelFormat::Bgr, 3 * width),
            b"Y800" | b"GREY" => (PixelFormat::Grey, width),
            b"Y10 " => (PixelFormat::Grey16 { bits: 10 }, 2 * width),
            b"Y12 " => (PixelFormat::Grey16 { bits: 12 }, 2 * width),
            b"Y16 " | b"Y1\0\x10" => (PixelFormat::Grey16 { bits: 16 }, 2 * width),
            _ => return None,
        };
        Some(Self { format, size, stride: stride.unwrap_or_default().max(row_len) })
    }

    pub(in crate::video) fn decoder(self) -> Decoder {
        Decoder { raw: self, used_bits: UsedBits::default() }
    }
}

pub(in crate::video) struct Decoder {
    raw: RawFormat,
    used_bits: UsedBits,
}

impl Decoder {
    pub(in crate::video) fn frame(&mut self, bytes: &[u8]) -> Result<DecodedFrame> {
        let RawFormat { format, size, stride } = self.raw;
        let plane = |start: usize, size, step, stride| Plane {
            step,
            stride,
            ..Plane::new(bytes.get(start..).unwrap_or_default(), size, 1)
        };
        let (pairs, chroma_start) = (size.0.div_ceil(2), stride * size.1);
        let (half, narrow) = ((pairs, size.1.div_ceil(2)), stride.div_ceil(2));
        let luma = plane(0, size, 1, stride);
        let interleaved = |[y, u, v]: [usize; 3]| {
            let chroma = |start| plane(start, (pairs, size.1), 4, stride);
            vec![plane(y, size, 2, stride), chroma(u), chroma(v)]
        };
        let planes = match format {
            PixelFormat::I420 => {
                vec![
                    luma,
                    plane(chroma_start, half, 1, narrow),
                    plane(chroma_start + narrow * half.1, half, 1, narrow),
                ]
            }
            PixelFormat::Nv12 => {
                vec![luma, plane(chroma_start, half, 2, stride), plane(chroma_start + 1, half, 2, stride)]
            }
            PixelFormat::Yuyv => interleaved([0, 1, 3]),
            PixelFormat::Uyvy => interleaved([1, 0, 2]),
            PixelFormat::Grey => vec![luma],
            PixelFormat::Grey16 { .. } => vec![Plane { channels: 2, step: 2, ..luma }],
            _ => vec![Plane { channels: 3, step: 3, ..luma }],
        };
        if !planes.iter().all(Plane::is_whole) {
            return Err(Error::Damaged(format!(
                "a frame of {} x {} has only {} bytes",
                size.0,
                size.1,
                bytes.len()
            )));
        }
        let frame = DecodedFrame::from_planes(
            &planes,
            if planes.len() > 1 { PixelFormat::I420 } else { format },
            Colours::default(),
        );
        let grey = match format {
            PixelFormat::Grey16 { bits: 16 } => self.used_bits.narrow(samples(frame.bytes())),
            PixelFormat::Grey16 { bits } => to_8_bits(samples(frame.bytes()), bits.into()).collect(),
            _ => return Ok(frame),
        };
        Ok(DecodedFrame::new(grey, PixelFormat::Grey, size, Colours::default()))
    }
}

impl super::Decoder for Decoder {
    fn decode(&mut self, number: u64, picture: &CodedPicture, keep: Keep) -> Result<()> {
        let frame = self.frame(&picture.bytes)?;
        keep(number, Box::new(|| frame));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padded_rows_in_every_layout_give_the_same_planes() {
        for (code, stride, bytes) in [
            (b"YU12", 4, &[1, 2, 0, 0, 3, 4, 0, 0, 50, 0, 60][..]),
            (b"NV12", 3, &[1, 2, 0, 3, 4, 0, 50, 60]),
            (b"YUYV", 5, &[1, 40, 2, 50, 0, 3, 60, 4, 70]),
            (b"UYVY", 4, &[40, 1, 50, 2, 60, 3, 70, 4]),
        ] {
            let mut decoder = RawFormat::named(*code, (2, 2), Some(stride)).unwrap().decoder();
            assert_eq!(decoder.frame(bytes).unwrap().bytes(), [1, 2, 3, 4, 50, 60]);
            assert!(matches!(decoder.frame(&bytes[1..]), Err(Error::Damaged(_))));
        }
        let mut infrared = RawFormat::named(*b"Y10 ", (1, 2), Some(4)).unwrap().decoder();
        assert_eq!(infrared.frame(&[40, 0, 9, 9, 0, 2]).unwrap().bytes(), [10, 128]);
    }
}
