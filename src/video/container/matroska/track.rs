//! What a track's entry says about it.

use super::ebml::at;
use crate::frame::Rotation;
use crate::video::codec::{Codec, ratio};
use crate::video::container::{Stamps, Track, avi};
use crate::video::input::big_endian;

const TRACK_NUMBER: u64 = 0xD7;
const CODEC_ID: u64 = 0x86;
const CODEC_PRIVATE: u64 = 0x63A2;
const VIDEO: u64 = 0xE0;
const PIXEL_SIZE: [u64; 2] = [0xB0, 0xBA];
const DISPLAY_SIZE: [u64; 2] = [0x54B0, 0x54BA];
const UNCOMPRESSED_CODE: u64 = 0x2E_B524;
/// The path to the roll of a track's projection.
const ROLL: [u64; 3] = [VIDEO, 0x7670, 0x7675];
/// The path to how a track's frames are compressed further.
const COMPRESSION: [u64; 3] = [0x6D80, 0x6240, 0x5034];
const COMPRESSION_METHOD: u64 = 0x4254;
const STRIPPED_HEADER: u64 = 0x4255;

/// A video track, with its number and the bytes that were stripped from the start of each frame.
pub(super) fn track_of(entry: &[u8]) -> Option<(Track, (u64, Vec<u8>))> {
    let (name, setup) =
        (at(entry, &[CODEC_ID])?.strip_prefix(b"V_")?, at(entry, &[CODEC_PRIVATE]).unwrap_or_default());
    let [width, height] =
        PIXEL_SIZE.map(|id| at(entry, &[VIDEO, id]).map_or(0, |own| big_endian(own) & 0xFFFF));
    let [shown_width, shown_height] =
        DISPLAY_SIZE.map(|id| at(entry, &[VIDEO, id]).map(|own| big_endian(own) & 0xFFFF_FFFF));
    let size = (width as usize, height as usize);
    let compression = at(entry, &COMPRESSION);
    let codec = match String::from_utf8_lossy(name).trim_end_matches('\0') {
        _ if compression.is_some_and(|own| at(own, &[COMPRESSION_METHOD]).map(big_endian) != Some(3)) => {
            Codec::Other("one that is compressed twice".into())
        }
        "MPEG4/ISO/AVC" => Codec::H264,
        "MPEGH/ISO/HEVC" => Codec::Hevc,
        "MJPEG" => Codec::Jpeg,
        "MS/VFW/FOURCC" => {
            return Some((avi::track_of(setup), (big_endian(at(entry, &[TRACK_NUMBER])?), Vec::new())));
        }
        "UNCOMPRESSED" => Codec::named(*at(entry, &[VIDEO, UNCOMPRESSED_CODE])?.first_chunk()?, size),
        "MPEG4/ISO/SP" | "MPEG4/ISO/ASP" | "MPEG4/ISO/AP" => Codec::named(*b"mp4v", size),
        other => Codec::Other(other.chars().take(40).flat_map(char::escape_default).collect()),
    };
    // The roll is anticlockwise.
    let roll = match at(entry, &ROLL) {
        Some(own @ [_, _, _, _]) => f64::from(f32::from_bits(big_endian(own) as u32)),
        own => f64::from_bits(big_endian(own.unwrap_or_default())),
    };
    let track = Track {
        setup: setup.to_vec(),
        size: Some(size),
        pixel_aspect: shown_width.or(shown_height).and_then(|_| {
            ratio(shown_width.unwrap_or(width) * height, shown_height.unwrap_or(height) * width)
        }),
        rotation: Rotation::try_from(-roll.round() as i32).unwrap_or_default(),
        ..Track::new(codec, Some(Stamps::default()))
    };
    let stripped = compression.and_then(|own| at(own, &[STRIPPED_HEADER])).unwrap_or_default();
    Some((track, (big_endian(at(entry, &[TRACK_NUMBER])?), stripped.iter().take(256).copied().collect())))
}
