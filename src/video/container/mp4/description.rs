//! How a track's samples are coded and shown.

use mp4_atom::Matrix;

use super::boxes;
use crate::frame::Rotation;
use crate::video::codec::{Codec, ratio};
use crate::video::container::Track;
use crate::video::input::big_endian;
use crate::{Error, Result};

/// The fields of a visual sample entry, before its boxes.
const ENTRY_BYTES: usize = 78;
const JPEG_OBJECT_TYPE: u8 = 0x6C;

/// One for each entry of an `stsd` box.
pub(super) fn descriptions(stsd: &[u8]) -> impl Iterator<Item = Track> {
    boxes::all(stsd.get(8..).unwrap_or_default()).map(|(code, entry)| {
        let number =
            |bytes: &[u8], at: usize, len: usize| big_endian(bytes.get(at..at + len).unwrap_or_default());
        let (size, own) = (
            (number(entry, 24, 2) as usize, number(entry, 26, 2) as usize),
            entry.get(ENTRY_BYTES..).unwrap_or_default(),
        );
        let is_jpeg = object_type(boxes::at(own, &[b"esds"])) == Some(JPEG_OBJECT_TYPE);
        let aspect = boxes::at(own, &[b"pasp"]);
        Track {
            setup: [boxes::at(own, &[b"avcC"]), boxes::at(own, &[b"hvcC"])].concat(),
            size: Some(size),
            pixel_aspect: ratio(number(aspect, 0, 4), number(aspect, 4, 4)),
            ..Track::new(if is_jpeg { Codec::Jpeg } else { Codec::named(code, size) }, None)
        }
    })
}

/// What an `esds` box says that the stream is.
fn object_type(esds: &[u8]) -> Option<u8> {
    fn inside(descriptor: &[u8], tag: u8) -> Option<&[u8]> {
        let rest = descriptor.strip_prefix(&[tag])?;
        rest.get(rest.iter().position(|&byte| byte < 0x80)? + 1..)
    }
    inside(inside(esds.get(4..)?, 3)?.get(3..)?, 4)?.first().copied()
}

/// The turn that the track's matrix and then the movie's make together.
pub(super) fn rotation(matrices: [&Matrix; 2]) -> Result<Rotation> {
    let signs = matrices.map(|matrix| match [matrix.a, matrix.b, matrix.c, matrix.d].map(i32::signum) {
        [0, 0, 0, 0] => [1, 0, 0, 1],
        signs => signs,
    });
    let [[a, b, c, d], [e, f, g, h]] = signs;
    match [a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h] {
        [1, 0, 0, 1] => Ok(Rotation::None),
        [0, 1, -1, 0] => Ok(Rotation::Quarter),
        [-1, 0, 0, -1] => Ok(Rotation::Half),
        [0, -1, 1, 0] => Ok(Rotation::ThreeQuarters),
        _ => Err(Error::Unsupported("video that is tagged as flipped or slanted is not built in".into())),
    }
}
