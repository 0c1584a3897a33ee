//! The checksum that a bundle's description starts with.
//!
//! It is the SHA-256 of the rest of the description, and then of each tensor's name and bytes in the
//! order of the names. So it does not depend on how a writer lays the file out.

use safetensors::View as _;
use sha2::{Digest, Sha256};

use crate::checkpoint::Tensors;
use crate::{Error, Result};

const START: &str = "{\"checksum\":\"";
const END: &str = "\",";

/// The SHA-256 of some text and some tensors, in hexadecimal.
pub(super) fn of(text: impl AsRef<[u8]>, tensors: &Tensors) -> String {
    let mut hash = Sha256::new_with_prefix(text);
    for (name, tensor) in tensors {
        hash.update(name);
        hash.update(tensor.data());
    }
    format!("{:x}", hash.finalize())
}

/// A JSON object with the checksum put first in it.
pub(super) fn added(description: &str, tensors: &Tensors) -> String {
    let rest = description.strip_prefix('{').unwrap_or(description);
    format!("{START}{}{END}{rest}", of(rest, tensors))
}

pub(super) fn verify(description: &str, tensors: &Tensors) -> Result<()> {
    match description.strip_prefix(START).and_then(|text| text.split_once(END)) {
        Some((stated, rest)) if stated == of(rest, tensors) => Ok(()),
        Some(_) => {
            Err(Error::Damaged("its contents do not match its checksum; copy or download it again".into()))
        }
        None => Err(Error::Damaged("its checksum is missing".into())),
    }
}
