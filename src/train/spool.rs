//! Work that is too large for memory: a nameless file, and jobs taken a few at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::Result;
use crate::error::in_file;

/// Bytes on disk, which any thread may add to or read. They go when it is dropped.
pub(crate) struct Spool {
    file: Mutex<File>,
    folder: PathBuf,
}

impl Spool {
    pub(crate) fn new(folder: &Path) -> Result<Self> {
        let file = in_file(folder, || {
            Ok(std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder))?)
        })?;
        Ok(Self { file: file.into(), folder: folder.to_owned() })
    }

    /// Returns where they start.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<u64> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        in_file(&self.folder, || Ok(file.write_all(bytes).map(|()| start)?))
    }

    pub(crate) fn read(&self, start: u64, len: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut file) = (vec![0; len], self.file.lock().unwrap_or_else(PoisonError::into_inner));
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// Runs jobs on one thread per core. A parallel iterator would let a thread that waits inside one
/// job's kernel start another job, and so hold any number of recordings open at once.
pub(crate) fn in_turns<T>(
    jobs: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let jobs = Mutex::new(Some(jobs));
    let queue = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = |_| {
        std::iter::from_fn(|| queue().as_mut()?.next()).try_for_each(&work).inspect_err(|_| *queue() = None)
    };
    (0..rayon::current_num_threads()).into_par_iter().try_for_each(worker)
}
