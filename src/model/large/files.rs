//! Which files of SigLIP's the large model is made of. The stored prompts fit no others.

use std::fs::File;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::in_file;
use crate::{Error, Result};

pub(super) const REPOSITORY: &str = "google/siglip-base-patch16-224";
pub(super) const REVISION: &str = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed";

pub(super) const WEIGHTS: Pinned = Pinned {
    name: "model.safetensors",
    bytes: 812_672_320,
    sha256: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
};
#[cfg(feature = "large")]
pub(super) const TOKENIZER: Pinned = Pinned {
    name: "tokenizer.json",
    bytes: 2_399_357,
    sha256: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
};

/// A file whose contents are known beforehand.
#[derive(Clone, Copy)]
pub(super) struct Pinned<'a> {
    pub name: &'a str,
    pub bytes: u64,
    pub sha256: &'a str,
}

impl Pinned<'_> {
    /// Its path in a folder, once it has been checked.
    pub(super) fn in_folder(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(self.name);
        let from = format!("{} from {REPOSITORY} at {}", self.name, &REVISION[..7]);
        in_file(&path, || match self.difference(&File::open(&path)?)? {
            Some(difference) => Err(Error::Invalid(format!("{difference}; replace it with {from}"))),
            None => Ok(()),
        })?;
        Ok(path)
    }

    /// How a file, read from where it is, is not this one.
    pub(super) fn difference(&self, mut file: &File) -> Result<Option<String>> {
        let (bytes, mut hash) = (file.metadata()?.len(), Sha256::new());
        if bytes != self.bytes {
            return Ok(Some(format!("it has {bytes} bytes, not {}", self.bytes)));
        }
        std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, &mut file), &mut hash)?;
        let sha256 = format!("{:x}", hash.finalize());
        Ok((sha256 != self.sha256).then(|| format!("its SHA-256 is {sha256}, not {}", self.sha256)))
    }
}
