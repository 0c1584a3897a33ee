//! H.264.

mod parser;
mod sequence;

use rusty_h264_decoder::DecodeError;

pub(super) use self::parser::Parser;
use self::sequence::Sequence;
use super::split::Role;
use super::{Codec, CodedPicture, Keep, Start, units};
use crate::frame::PixelFormat;
use crate::video::DecodedFrame;
use crate::video::plane::Plane;
use crate::{Error, Result};

const SLICE: u8 = 1;
const IDR_SLICE: u8 = 5;
const MESSAGES: u8 = 6;
const SEQUENCE_SET: u8 = 7;
const PICTURE_SET: u8 = 8;
const DELIMITER: u8 = 9;

fn kind(header: u8) -> u8 {
    header & 0x1F
}

pub(super) fn could_be_header([header, _]: [u8; 2]) -> bool {
    match kind(header) {
        SLICE => header < 0x80,
        IDR_SLICE | SEQUENCE_SET | PICTURE_SET => (0x20..0x80).contains(&header),
        MESSAGES | DELIMITER..=12 => header < 0x20,
        _ => false,
    }
}

pub(super) fn role([header, first, _]: [u8; 3]) -> Role {
    match kind(header) {
        SLICE | IDR_SLICE if first >= 0x80 => Role::FirstSlice,
        SLICE | IDR_SLICE => Role::LaterSlice,
        MESSAGES..=DELIMITER => Role::Preamble,
        _ => Role::Other,
    }
}

/// The engine calls values that no stream may have unsupported too.
fn explain(error: DecodeError) -> Error {
    match error {
        DecodeError::Unsupported(tool) if !tool.starts_with("invalid") => Codec::H264.lacks(tool),
        _ => Error::damaged("its H.264 parameters cannot be read"),
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    engine: rusty_h264_decoder::Decoder,
    /// The parameter sets that it was last given.
    parameters: Vec<u8>,
    /// Whether it started at a picture that may refer to earlier ones.
    lacks_references: Option<bool>,
}

impl Decoder {
    fn set_parameters(&mut self, picture: &CodedPicture) -> Result<()> {
        let lacks_references = *self.lacks_references.get_or_insert(picture.start != Start::Clean);
        let mut stream = Vec::new();
        for unit in units::after_start_codes(&picture.parameters) {
            // Where gaps are allowed, the engine puts grey pictures in place of the missing ones.
            if lacks_references && kind(unit[0]) == SEQUENCE_SET {
                units::append(&mut stream, &Sequence::read(unit)?.allowing_gaps());
            } else {
                units::append(&mut stream, unit);
            }
        }
        self.parameters.clone_from(&picture.parameters);
        self.engine.decode(&stream).map(drop).map_err(Error::damaged)
    }
}

impl super::Decoder for Decoder {
    fn decode(&mut self, number: u64, picture: &CodedPicture, keep: Keep) -> Result<()> {
        if self.parameters != picture.parameters {
            self.set_parameters(picture)?;
        }
        // The parser has refused the tools that the engine lacks, so whatever fails here is damage.
        let decoded = self.engine.decode(&picture.bytes).ok().flatten();
        let decoded = decoded.ok_or_else(|| Error::damaged("a frame is not valid H.264"))?;
        // The engine crops only the right and the bottom.
        let (left, top) = picture.signal.margin;
        if left >= decoded.width || top >= decoded.height {
            return Err(Error::damaged("a frame is smaller than its margins"));
        }
        let planes = [(&decoded.y, 1), (&decoded.u, 2), (&decoded.v, 2)].map(|(bytes, share)| {
            let (stride, size) = (decoded.width / share, (decoded.width - left, decoded.height - top));
            let bytes = &bytes[top / share * stride + left / share..];
            Plane { stride, ..Plane::new(bytes, (size.0 / share, size.1 / share), 1) }
        });
        keep(
            number,
            Box::new(|| DecodedFrame::from_planes(&planes, PixelFormat::I420, picture.signal.colours)),
        );
        Ok(())
    }
}
