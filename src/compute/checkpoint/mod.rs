//! Reading safetensors and PyTorch files as data. Nothing in a file is ever executed.
//!
//! | Limit | |
//! |---|---|
//! | File | 2 GiB |
//! | Tensors once unpacked | four times the file |
//! | Objects in a pickle | 2 million |
//! | Depth of modules | 32 |

mod container;
mod lazy;
mod module;
mod pickle;
mod state;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use candle_core::safetensors::Load;
use candle_core::{DType, Device, Tensor};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

pub(crate) use self::lazy::LazyCheckpoint;
pub use self::module::{Attribute, Module};
use crate::error::in_file;
use crate::{Error, Result, file};

/// Tensors by name, on the CPU.
pub type Tensors = BTreeMap<String, Tensor>;

pub(crate) const MAX_BYTES: u64 = 2 << 30;

/// The contents of a file of weights.
#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    /// The weights, under their upstream names and in their stored precision.
    pub tensors: Tensors,
    /// The header of a safetensors file.
    pub metadata: HashMap<String, String>,
    /// The classes and settings of a pickled module, if the file holds one.
    pub module: Option<Module>,
}

impl Checkpoint {
    /// Reads a safetensors file, or a PyTorch file in the zip or the legacy format.
    ///
    /// In a training checkpoint, `ema` is preferred to `model` or `state_dict`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        in_file(path, || Self::from_bytes(&file::read(path, MAX_BYTES)?))
    }

    /// Like [`Checkpoint::open`], from memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut checkpoint = if file::is_safetensors(bytes) {
            Self::from_safetensors(bytes)?
        } else if bytes.starts_with(b"PK\x03\x04") {
            state::extract(&container::read_zip(bytes)?)?
        } else if file::is_pickle(bytes) {
            state::extract(&container::read_legacy(bytes)?)?
        } else if is_zeroed(bytes) {
            return Err(Error::Damaged("it has zeros where its header should be".into()));
        } else {
            return Err(file::wrong_kind("a safetensors or PyTorch file", bytes));
        };
        // Wrapping a network for several GPUs, or compiling it, prefixes every name.
        for wrapper in ["module.", "_orig_mod."] {
            if checkpoint.tensors.keys().all(|name| name.starts_with(wrapper)) {
                let unwrapped = checkpoint
                    .tensors
                    .into_iter()
                    .map(|(name, tensor)| (name[wrapper.len()..].to_owned(), tensor));
                checkpoint.tensors = unwrapped.collect();
            }
        }
        Ok(checkpoint)
    }

    fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        let explain = |error| match error {
            SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => {
                Error::Truncated(format!("its {} bytes are not the size that its header states", bytes.len()))
            }
            other => Error::damaged(other),
        };
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(explain)?;
        let mut tensors = Tensors::new();
        for (name, view) in SafeTensors::deserialize(bytes).map_err(explain)?.iter() {
            // Other integers are counters of batches seen, which no network reads.
            let quantised = view.dtype() == Dtype::U8 && header.info(&step_name(name)).is_some();
            if (quantised || DType::try_from(view.dtype()).is_ok_and(is_weight)) && !view.data().is_empty() {
                tensors.insert(name.to_owned(), view.load(&Device::Cpu)?);
            }
        }
        Ok(Self { tensors, metadata: header.metadata().clone().unwrap_or_default(), module: None })
    }

    /// The size of one axis of a tensor, if there is such a tensor and axis.
    pub(crate) fn dim(&self, name: &str, axis: usize) -> Option<usize> {
        self.tensors.get(name)?.dims().get(axis).copied()
    }

    pub(crate) fn has_prefix(&self, prefix: &str) -> bool {
        self.tensors.range(prefix.to_owned()..).next().is_some_and(|(name, _)| name.starts_with(prefix))
    }
}

/// The name of the tensor that says what a tensor of bytes stands for: `(byte - 128) * step`, with
/// a step for each index of its first axis.
pub(crate) fn step_name(name: &str) -> String {
    format!("{name}.step")
}

fn is_weight(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
}

/// Writes tensors as a safetensors file, with one entry of metadata.
pub(crate) fn write(path: &Path, tensors: &Tensors, (key, value): (&str, String)) -> Result<()> {
    file::write_atomically(path, |out| {
        let metadata = HashMap::from([(key.to_owned(), value)]);
        let bytes = safetensors::serialize(tensors, Some(metadata)).map_err(std::io::Error::other)?;
        Ok(out.write_all(&bytes)?)
    })
}

/// The start of the file is blank, or the header that follows a safetensors length.
fn is_zeroed(bytes: &[u8]) -> bool {
    [0..8, 4..20]
        .into_iter()
        .any(|part| bytes.get(part).is_some_and(|part| part.iter().all(|&byte| byte == 0)))
}
