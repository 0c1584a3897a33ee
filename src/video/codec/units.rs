//! The units that H.264 and HEVC are made of, after start codes or after their lengths.

use memchr::memmem;

use crate::video::input::big_endian;
use crate::{Error, Result};

pub(super) const START_CODE: &[u8] = &[0, 0, 1];
/// Slice headers say all that is asked of them within this many bytes.
const HEADER_BYTES: usize = 48;
/// A parameter set is a few hundred bytes at most.
const MAX_PARAMETER_BYTES: usize = 1 << 14;

/// Without the zeros that may pad it.
fn trimmed(unit: &[u8]) -> &[u8] {
    &unit[..unit.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

/// Each unit of a stream with start codes. What comes before the first is left out.
pub(super) fn after_start_codes(stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut starts = memmem::find_iter(stream, START_CODE).peekable();
    std::iter::from_fn(move || {
        let unit = &stream[starts.next()? + START_CODE.len()..starts.peek().copied().unwrap_or(stream.len())];
        Some(trimmed(unit))
    })
    .filter(|unit| !unit.is_empty())
}

/// Takes one unit that follows a length of `size` bytes.
pub(super) fn after_length<'a>(bytes: &mut &'a [u8], size: usize) -> Option<&'a [u8]> {
    let length = big_endian(bytes.split_off(..size)?);
    bytes.split_off(..length as usize)
}

/// The units of a packet. Some recorders promise lengths and write start codes, or put several
/// units after one length.
pub(super) fn of_packet(packet: &[u8], length_size: Option<usize>) -> Result<Vec<&[u8]>> {
    let with_lengths = |size: usize| {
        let (mut rest, mut units) = (packet, Vec::new());
        while rest.len() > size {
            let unit = after_length(&mut rest, size)?;
            let first = &unit[..memmem::find(unit, START_CODE).unwrap_or(unit.len())];
            units.extend(
                [first]
                    .into_iter()
                    .filter(|first| !first.is_empty())
                    .chain(after_start_codes(&unit[first.len()..])),
            );
        }
        Some(units)
    };
    let with_codes = || {
        let zeros = packet.iter().take_while(|&&byte| byte == 0).count();
        let fits = length_size.is_none() || (zeros >= 2 && packet.get(zeros) == Some(&1));
        fits.then(|| after_start_codes(packet).collect())
    };
    let units = length_size.and_then(with_lengths).or_else(with_codes);
    let units = units.ok_or_else(|| Error::damaged("a part of a frame is longer than the frame"))?;
    if units.is_empty() { Err(Error::damaged("a frame is blank")) } else { Ok(units) }
}

pub(super) fn append(stream: &mut Vec<u8>, unit: &[u8]) {
    stream.extend_from_slice(START_CODE);
    stream.extend_from_slice(unit);
}

/// A slice cannot hold even three zeros in a row, but a sector that was never written does. The
/// decoders would paint it, and say nothing.
pub(super) fn append_slice(stream: &mut Vec<u8>, slice: &[u8]) -> Result<()> {
    if memmem::find(trimmed(slice), &[0; 16]).is_some() {
        return Err(Error::damaged("a part of a frame is blank"));
    }
    append(stream, slice);
    Ok(())
}

/// Appends a parameter set unless the stream has it.
pub(super) fn append_once(stream: &mut Vec<u8>, unit: &[u8]) {
    if !after_start_codes(stream).any(|known| known == unit) {
        append(stream, unit);
    }
}

/// The bits of a parameter set or a message, after a header of `skip` bytes.
pub(super) fn payload(unit: &[u8], skip: usize) -> Vec<u8> {
    rusty_h265::nal::unescape(unit.get(skip..).unwrap_or_default()).data
}

/// The first bits of a slice.
pub(super) fn slice_header(unit: &[u8], skip: usize) -> Vec<u8> {
    payload(&unit[..unit.len().min(HEADER_BYTES)], skip)
}

/// A parameter set to keep, without any junk that follows it.
pub(super) fn kept(unit: &[u8]) -> Vec<u8> {
    trimmed(&unit[..unit.len().min(MAX_PARAMETER_BYTES)]).to_vec()
}
