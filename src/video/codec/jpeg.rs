//! Motion JPEG, and finding one's way through a JPEG's markers.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{CodedPicture, Keep, Signal, ratio};
use crate::frame::{ColourRange, Colours, MAX_SIDE, PixelFormat, check_size};
use crate::video::DecodedFrame;
use crate::video::input::big_endian;
use crate::video::plane::Plane;
use crate::{Error, Result};

const START: u8 = 0xD8;
const END: u8 = 0xD9;
const SCAN: u8 = 0xDA;
pub(in crate::video) const JPEG_START: [u8; 3] = [0xFF, START, 0xFF];

/// A search for the end of the first JPEG in some bytes, which can go on as more arrive.
#[derive(Default)]
pub(in crate::video) struct ScanEnd {
    searched: usize,
    has_begun: bool,
}

impl ScanEnd {
    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// After its end marker, or else where the next begins. Headers are stepped over, as a thumbnail
    /// there has both.
    pub(in crate::video) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        loop {
            let rest = bytes.get(self.searched..)?;
            self.searched += memchr::memchr(0xFF, rest).unwrap_or(rest.len());
            let at = self.searched;
            self.searched += match *bytes.get(at + 1)? {
                START if self.has_begun => return Some(at),
                START => {
                    self.has_begun = *bytes.get(at + 2)? == 0xFF;
                    2
                }
                END if self.has_begun => return Some(at + 2),
                0xC0..=0xCF | SCAN..=0xFE if self.has_begun => {
                    2 + big_endian(bytes.get(at + 2..at + 4)?) as usize
                }
                _ => 1,
            };
        }
    }
}

/// The marker and the contents of each header of a JPEG.
fn headers(jpeg: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut rest = jpeg.strip_prefix(&[0xFF, START]).unwrap_or_default();
    std::iter::from_fn(move || {
        let fill = rest.iter().take_while(|&&byte| byte == 0xFF).count().checked_sub(1)?;
        let &[_, marker, high, low] = rest.split_off(..fill + 4)?.last_chunk()?;
        Some((marker, rest.split_off(..usize::from(u16::from_be_bytes([high, low])).checked_sub(2)?)?))
    })
    .take_while(|&(marker, _)| marker != SCAN)
}

/// The width and height of a JPEG that could be a frame of a video. One that lists more pictures
/// of its own, as a phone's does for depth or a second lens, could not.
pub(in crate::video) fn jpeg_size(jpeg: &[u8]) -> Option<(u64, u64)> {
    let (_, frame) = headers(jpeg).find(|(marker, _)| (0xC0..=0xC2).contains(marker))?;
    let is_alone = !headers(jpeg).any(|(_, contents)| contents.starts_with(b"MPF\0"));
    Some((big_endian(frame.get(3..5)?), big_endian(frame.get(1..3)?))).filter(|_| is_alone)
}

pub(super) fn signal(jpeg: &[u8]) -> Signal {
    // With a unit of 0, the densities are the pixel aspect.
    let aspect = headers(jpeg).next().and_then(|(_, contents)| match contents.strip_prefix(b"JFIF\0")? {
        [_, _, 0, rest @ ..] => ratio(big_endian(rest.get(..2)?), big_endian(rest.get(2..4)?)),
        _ => None,
    });
    let size = jpeg_size(jpeg).map(|(width, height)| (width as usize, height as usize)).unwrap_or_default();
    Signal { size, pixel_aspect: aspect, ..Signal::default() }
}

/// Decodes one frame, which may leave out the standard Huffman tables as webcams do.
pub(in crate::video) fn decode_jpeg(bytes: &[u8]) -> Result<DecodedFrame> {
    let invalid = |_| Error::damaged("a frame is not a whole JPEG");
    let start = memchr::memmem::find(bytes, &JPEG_START).unwrap_or_default();
    let options = DecoderOptions::default().set_max_width(MAX_SIDE).set_max_height(MAX_SIDE);
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(&bytes[start..]), options.set_strict_mode(false));
    decoder.decode_headers().map_err(invalid)?;
    let size = decoder.dimensions().unwrap_or_default();
    check_size(size.0, size.1)?;
    // Stray bytes between headers are harmless, but a fault in the scan would be painted grey.
    decoder.set_options(options.set_strict_mode(true));
    let format = match decoder.input_colorspace() {
        Some(ColorSpace::YCbCr) => PixelFormat::I420,
        Some(ColorSpace::Luma) => PixelFormat::Grey,
        _ => {
            return Ok(DecodedFrame::new(
                decoder.decode().map_err(invalid)?,
                PixelFormat::Rgb,
                size,
                Colours::default(),
            ));
        }
    };
    let mut session = decoder.raw_output();
    let count = if format == PixelFormat::Grey { 1 } else { 3 };
    let layout = session.layout().filter(|layout| (layout[0].width, layout[0].height) == size);
    let layout = layout.ok_or_else(|| Error::Unsupported("this kind of JPEG is not built in".into()))?;
    let mut buffers: Vec<_> = layout[..count].iter().map(|plane| vec![0; plane.byte_size]).collect();
    session
        .decode_into_planes(&mut buffers.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>())
        .map_err(invalid)?;
    let planes: Vec<_> = (buffers.iter().zip(layout))
        .map(|(bytes, plane)| Plane {
            stride: plane.stride,
            ..Plane::new(bytes, (plane.width, plane.height), 1)
        })
        .collect();
    Ok(DecodedFrame::from_planes(&planes, format, Colours { range: ColourRange::Full, ..Colours::default() }))
}

pub(super) struct Decoder;

impl super::Decoder for Decoder {
    fn decode(&mut self, number: u64, picture: &CodedPicture, keep: Keep) -> Result<()> {
        let frame = decode_jpeg(&picture.bytes)?;
        keep(number, Box::new(|| frame));
        Ok(())
    }
}
