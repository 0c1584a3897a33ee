//! HEVC.

mod parser;
mod sequence;

pub(super) use self::parser::Parser;
use super::split::Role;
use super::{Codec, CodedPicture, Keep, units};
use crate::frame::{Colours, PixelFormat};
use crate::video::DecodedFrame;
use crate::video::depth::to_8_bits;
use crate::{Error, Result};

const FIRST_KEY_SLICE: u8 = 16;
const CLEAN_RANDOM_ACCESS: u8 = 21;
const VIDEO_SET: u8 = 32;
const SEQUENCE_SET: u8 = 33;
const PICTURE_SET: u8 = 34;
const DELIMITER: u8 = 35;
const END_OF_SEQUENCE: u8 = 36;
const PREFIX_MESSAGES: u8 = 39;

/// `None` for the extra layers of stereo and scalable video, which are left out.
fn kind([first, second]: [u8; 2]) -> Option<u8> {
    (first & 0x81 == 0 && second >> 3 == 0).then_some(first >> 1)
}

fn is_slice(kind: u8) -> bool {
    matches!(kind, 0..=9 | FIRST_KEY_SLICE..=CLEAN_RANDOM_ACCESS)
}

pub(super) fn could_be_header(header: [u8; 2]) -> bool {
    header[1] != 0 && kind(header).is_some_and(|kind| is_slice(kind) || matches!(kind, VIDEO_SET..=40 | 62))
}

pub(super) fn role([header @ .., first]: [u8; 3]) -> Role {
    match kind(header) {
        Some(kind) if is_slice(kind) && first >= 0x80 => Role::FirstSlice,
        Some(kind) if is_slice(kind) => Role::LaterSlice,
        Some(VIDEO_SET..=DELIMITER | PREFIX_MESSAGES) => Role::Preamble,
        _ => Role::Other,
    }
}

fn explain(error: rusty_h265::Error) -> Error {
    match error {
        rusty_h265::Error::Unsupported(tool) => Codec::Hevc.lacks(&tool),
        other => Error::damaged(other),
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    engine: rusty_h265::Decoder,
    /// The parameter sets that it was last given.
    parameters: Vec<u8>,
    colours: Colours,
}

impl Decoder {
    fn push(&mut self, stream: &[u8], number: Option<i64>) -> Result<()> {
        units::after_start_codes(stream)
            .try_for_each(|unit| self.engine.push_nal(unit, number))
            .map_err(explain)
    }

    fn drain(&mut self, keep: Keep) {
        while let Ok(frame) = self.engine.next_frame() {
            keep(
                frame.pts.unwrap_or(-1) as u64,
                Box::new(|| {
                    let (picture, mut pixels) =
                        (&frame.picture, Vec::with_capacity(frame.width * frame.height * 3 / 2));
                    let (left, top, width, height) = picture.crop;
                    let (luma, chroma) = ((1, picture.bit_depth_luma), (2, picture.bit_depth_chroma));
                    for (plane, (share, bits)) in picture.planes.iter().zip([luma, chroma, chroma]) {
                        for y in top / share..(top + height) / share {
                            let row = &plane.row(y)[left / share..][..width / share];
                            pixels.extend(to_8_bits(row.iter().copied(), bits.into()));
                        }
                    }
                    DecodedFrame::new(pixels, PixelFormat::I420, (width, height), self.colours)
                }),
            );
        }
    }
}

impl super::Decoder for Decoder {
    fn decode(&mut self, number: u64, picture: &CodedPicture, keep: Keep) -> Result<()> {
        if self.parameters != picture.parameters {
            self.parameters.clone_from(&picture.parameters);
            self.push(&picture.parameters, None)?;
        }
        let invented = self.engine.stats.generated_refs;
        self.push(&picture.bytes, Some(number as i64))?;
        if self.engine.stats.generated_refs > invented {
            return Err(Error::damaged("a frame that others refer to is missing"));
        }
        self.drain(keep);
        self.colours = picture.signal.colours;
        Ok(())
    }

    fn flush(&mut self, keep: Keep) {
        self.engine.flush();
        self.drain(keep);
    }
}
