//! PyTorch's two ways to store a pickle together with the bytes of its tensors.

use std::collections::HashMap;
use std::io::Cursor;

use candle_core::DType;
use zip::read::{ArchiveOffset, Config};
use zip::{CompressionMethod, ZipArchive};

use super::pickle::{Id, Pickle, Value};
use crate::{Error, Result, file};

pub(super) struct Container<'a> {
    pub pickle: Pickle<'a>,
    /// The bytes of each storage, by key.
    pub storages: HashMap<String, &'a [u8]>,
    pub file_len: usize,
}

/// What a pickle says of a storage.
pub(super) struct Storage<'a> {
    pub key: &'a str,
    pub element_size: usize,
    /// `None` for integers.
    pub dtype: Option<DType>,
}

impl<'a> Storage<'a> {
    pub(super) fn read(pickle: &Pickle<'a>, id: Id) -> Option<Self> {
        let Value::Persistent(reference) = pickle.values[id] else { return None };
        let &[_tag, class, key, ..] = pickle.list(reference)? else { return None };
        let Value::Name(class) = pickle.values[class] else { return None };
        let (element_size, dtype) = match class.strip_suffix("Storage")? {
            "Half" => (2, Some(DType::F16)),
            "BFloat16" => (2, Some(DType::BF16)),
            "Float" => (4, Some(DType::F32)),
            "Double" => (8, Some(DType::F64)),
            "Long" => (8, None),
            "Int" => (4, None),
            "Short" => (2, None),
            "Byte" | "Char" | "Bool" | "Untyped" => (1, None),
            _ => return None,
        };
        Some(Self { key: pickle.text(key)?, element_size, dtype })
    }
}

/// The format since PyTorch 1.6: `FOLDER/data.pkl` and `FOLDER/data/KEY`, uncompressed.
pub(super) fn read_zip(bytes: &[u8]) -> Result<Container<'_>> {
    // Left to look for data in front of the archive, the reader is misled by PyTorch's trailer
    // whenever the file was saved under a name of 21 characters.
    let mut archive =
        ZipArchive::with_config(Config { archive_offset: ArchiveOffset::Known(0) }, Cursor::new(bytes))
            .map_err(|_| {
                Error::Truncated("it starts as a zip archive, but lacks the index that ends one".into())
            })?;
    let (mut pickle, mut storages) = (None, HashMap::new());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(Error::damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        let Some((_folder, name)) = name.split_once('/') else { continue };
        if name == "constants.pkl" {
            return Err(Error::Unsupported(
                "this is TorchScript; save the model's state dict instead".into(),
            ));
        }
        if name != "data.pkl" && !name.starts_with("data/") {
            continue;
        }
        if entry.compression() != CompressionMethod::Stored {
            return Err(Error::Unsupported(
                "this archive was compressed again after PyTorch saved it; use the original".into(),
            ));
        }
        let contents = entry
            .data_start()
            .and_then(|start| bytes.get(start as usize..)?.get(..entry.compressed_size() as usize));
        let contents = contents.ok_or_else(|| Error::Truncated(format!("it ends inside {name:?}")))?;
        match name.strip_prefix("data/") {
            Some(key) => drop(storages.insert(key.to_owned(), contents)),
            None => pickle = Some(contents),
        }
    }
    let mut pickle = pickle.ok_or_else(|| file::wrong_kind("a PyTorch file", bytes))?;
    Ok(Container { pickle: Pickle::read(&mut pickle)?, storages, file_len: bytes.len() })
}

/// The older format: five pickles, then each storage as a count and its elements.
pub(super) fn read_legacy(bytes: &[u8]) -> Result<Container<'_>> {
    const MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    let mut rest = bytes;
    Pickle::read(&mut rest)?;
    if !bytes[..bytes.len() - rest.len() - 1].ends_with(MAGIC) {
        return Err(Error::WrongKind {
            expected: "a PyTorch file",
            found: "a pickle of something else".into(),
        });
    }
    let (_version, _system) = (Pickle::read(&mut rest)?, Pickle::read(&mut rest)?);
    let (pickle, keys) = (Pickle::read(&mut rest)?, Pickle::read(&mut rest)?);

    let described = (0..pickle.values.len()).filter_map(|id| Storage::read(&pickle, id));
    let element_sizes: HashMap<_, _> = described.map(|storage| (storage.key, storage.element_size)).collect();
    let mut storages = HashMap::new();
    for &key in keys.list(keys.root).unwrap_or_default() {
        let (&key, &element_size) = keys
            .text(key)
            .and_then(|key| element_sizes.get_key_value(key))
            .ok_or_else(|| Error::damaged("it lists a storage that it does not describe"))?;
        let contents = rest.split_first_chunk().and_then(|(count, after)| {
            let len = usize::try_from(u64::from_le_bytes(*count)).ok()?.checked_mul(element_size)?;
            after.split_at_checked(len)
        });
        let (contents, after) = contents.ok_or_else(|| Error::Truncated("it ends inside a tensor".into()))?;
        storages.insert(key.to_owned(), contents);
        rest = after;
    }
    Ok(Container { pickle, storages, file_len: bytes.len() })
}
