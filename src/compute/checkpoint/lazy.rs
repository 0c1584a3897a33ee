//! A safetensors file that is read a tensor at a time, so that a large one is never in memory whole.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::{Device, Tensor};
use safetensors::tensor::Metadata;

use crate::{Error, Result, file};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(crate) struct LazyCheckpoint {
    file: File,
    header: Metadata,
    /// Where the tensors' bytes start.
    start: u64,
}

impl LazyCheckpoint {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let (mut file, mut first) = (File::open(path)?, Vec::new());
        file.by_ref().take(4096).read_to_end(&mut first)?;
        let header_bytes = first.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
        let Some(len) = header_bytes.filter(|&len| file::is_safetensors(&first) && len <= MAX_HEADER_BYTES)
        else {
            return Err(file::wrong_kind("a safetensors file", &first));
        };
        let header: Metadata =
            serde_json::from_slice(&read_at(&file, 8, len as usize)?).map_err(Error::damaged)?;
        let (start, size) = (8 + len, file.metadata()?.len());
        if size.checked_sub(start) != Some(header.data_len() as u64) {
            return Err(Error::Truncated(format!(
                "its {size} bytes are not the size that its header states"
            )));
        }
        Ok(Self { file, header, start })
    }

    /// On the CPU, in its stored precision; `None` if there is no tensor of that name.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Tensor>> {
        let Some(info) = self.header.info(name) else { return Ok(None) };
        let (from, to) = info.data_offsets;
        let bytes = read_at(&self.file, self.start + from as u64, to - from)?;
        Ok(Some(Tensor::from_raw_buffer(&bytes, info.dtype.try_into()?, &info.shape, &Device::Cpu)?))
    }

    /// Every tensor whose name starts like this.
    #[cfg(feature = "large")]
    pub(crate) fn read_all(&self, prefix: &str) -> Result<std::collections::HashMap<String, Tensor>> {
        let names = self.header.offset_keys().into_iter().filter(|name| name.starts_with(prefix));
        names.filter_map(|name| Some(self.read(&name).transpose()?.map(|tensor| (name, tensor)))).collect()
    }
}

fn read_at(mut file: &File, start: u64, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
