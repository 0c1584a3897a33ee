//! Finding boxes. Only those that are needed get read, so that odd audio or metadata cannot get in
//! the way.

use mp4_atom::{Atom, Decode, FourCC, Header};

use crate::error::check_limit;
use crate::video::container::recover;
use crate::video::input::Input;
use crate::{Error, Result};

const MAX_INDEX_BYTES: usize = 1 << 30;

/// Goes on to the next box of a kind at the top of the file, and gives where it starts and its
/// contents. After damage, it is left at the next box of that kind.
pub(super) fn next_of(input: &mut Input, kind: &[u8; 4]) -> Result<Option<(u64, Vec<u8>)>> {
    let len = input.len().unwrap_or(u64::MAX);
    while input.position() + 8 <= len {
        let (start, mut ahead) = (input.position(), input.peek(16)?);
        let is_named = ahead.iter().skip(4).take(4).all(|letter| matches!(letter, b' '..=b'~' | 0xA9));
        let (before, header) = (ahead.len(), Header::decode(&mut ahead).ok().filter(|_| is_named));
        let body = start + (before - ahead.len()) as u64;
        let end = header.map(|header| header.size.map_or(len, |size| body.saturating_add(size as u64)));
        let is_wanted = header.is_some_and(|header| header.kind == FourCC::new(kind));
        match end.filter(|&end| end <= len) {
            Some(end) if is_wanted => {
                check_limit("the size of its index in bytes", end - body, MAX_INDEX_BYTES)?;
                input.seek(body)?;
                return Ok(Some((start, input.take((end - body) as usize)?.to_vec())));
            }
            Some(end) => input.seek(end)?,
            None => {
                input.skip(1)?;
                let recovered = recover(input, 8, |bytes| bytes[0] == 0 && bytes[4..] == *kind);
                // What makes no sense after the last box is a recorder's own notes.
                if input.position() < len {
                    recovered?;
                } else if is_wanted {
                    return Err(Error::Truncated(format!(
                        "it ends inside the part that starts at byte {start}"
                    )));
                }
            }
        }
    }
    Ok(None)
}

/// The kind and the contents of each box in `parent`.
pub(super) fn all(mut parent: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    std::iter::from_fn(move || {
        let header = Header::decode(&mut parent).ok()?;
        Some((header.kind.into(), parent.split_off(..header.size.unwrap_or(parent.len()))?))
    })
}

pub(super) fn children<'a>(parent: &'a [u8], kind: &[u8; 4]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let kind = *kind;
    all(parent).filter(move |&(found, _)| found == kind).map(|(_, contents)| contents)
}

/// The contents of the box at the end of a path; nothing if there is none.
pub(super) fn at<'a>(parent: &'a [u8], path: &[&[u8; 4]]) -> &'a [u8] {
    path.iter().try_fold(parent, |parent, kind| children(parent, kind).next()).unwrap_or_default()
}

pub(super) fn each<T: Atom>(parent: &[u8]) -> impl Iterator<Item = Result<T>> {
    children(parent, &T::KIND.into())
        .map(|mut contents| T::decode_body(&mut contents).map_err(Error::damaged))
}

pub(super) fn optional<T: Atom>(parent: &[u8]) -> Result<Option<T>> {
    each(parent).next().transpose()
}

pub(super) fn required<T: Atom>(parent: &[u8]) -> Result<T> {
    optional(parent)?.ok_or_else(|| Error::Damaged(format!("its index has no {} box", T::KIND)))
}
