//! The elements that Matroska is made of, and the lacing of its blocks.

use crate::Result;
use crate::video::input::{Input, big_endian};

/// Takes a number whose first byte says how long it is. Its bytes keep that marker.
fn marked<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = bytes.first().filter(|&&first| first != 0)?.leading_zeros() as usize + 1;
    bytes.split_off(..len)
}

pub(super) fn number(bytes: &mut &[u8]) -> Option<u64> {
    marked(bytes).map(|own| big_endian(own) & ((1 << (7 * own.len())) - 1))
}

/// Takes an element's id and size.
fn header(bytes: &mut &[u8]) -> Option<(u64, u64)> {
    Some((big_endian(marked(bytes)?), number(bytes)?))
}

pub(super) fn children(mut parent: &[u8], id: u64) -> impl Iterator<Item = &[u8]> {
    let next =
        move || header(&mut parent).and_then(|(id, size)| Some((id, parent.split_off(..size as usize)?)));
    std::iter::from_fn(next).filter(move |&(found, _)| found == id).map(|(_, contents)| contents)
}

pub(super) fn at<'a>(parent: &'a [u8], path: &[u64]) -> Option<&'a [u8]> {
    path.iter().try_fold(parent, |parent, &id| children(parent, id).next())
}

/// Consumes the next element's id and size, if they are such.
pub(super) fn read_header(input: &mut Input) -> Result<Option<(u64, u64)>> {
    let mut ahead = input.peek(12)?;
    let (before, found) = (ahead.len(), header(&mut ahead));
    let len = before - ahead.len();
    input.take(if found.is_some() { len } else { 0 })?;
    Ok(found)
}

/// The frames of a block, by the way of lacing that its `flags` name.
pub(super) fn unlaced(mut rest: &[u8], flags: u8) -> Option<Vec<&[u8]>> {
    let lacing = flags >> 1 & 3;
    let others = if lacing == 0 { 0 } else { usize::from(*rest.split_off_first()?) };
    let mut sizes: Vec<usize> = Vec::new();
    for _ in 0..others {
        let size = match (lacing, sizes.last()) {
            (1, _) => {
                let len = rest.iter().position(|&byte| byte != 0xFF)?;
                rest.split_off(..=len)?.iter().map(|&byte| usize::from(byte)).sum()
            }
            (2, _) => rest.len() / (others + 1),
            (_, None) => number(&mut rest)? as usize,
            (_, Some(last)) => {
                let bias = (1 << (7 * marked(&mut { rest })?.len() - 1)) - 1;
                last.checked_add(number(&mut rest)? as usize)?.checked_sub(bias)?
            }
        };
        sizes.push(size);
    }
    let frames: Vec<_> = sizes.into_iter().map(|size| rest.split_off(..size)).collect::<Option<_>>()?;
    Some([frames, vec![rest]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_lacing_gives_the_frames() {
        let frames: &[&[u8]] = &[b"abc", b"d", b"ef"];
        assert_eq!(unlaced(b"\x02\x03\x01abcdef", 2).unwrap(), frames);
        assert_eq!(unlaced(b"\x02\x83\xBDabcdef", 6).unwrap(), frames);
        assert_eq!(unlaced(b"\x01abcd", 4).unwrap(), [b"ab", b"cd"]);
        assert_eq!(unlaced(b"\x01\x09abcd", 2), None);
    }
}
