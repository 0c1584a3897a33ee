//! The bulk of a file that is being made, kept on disk so that memory does not grow with a recording.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

/// It has no name, so not even a kill leaves it behind.
pub struct Spool {
    file: BufWriter<File>,
    len: u64,
}

impl Spool {
    /// In the folder of `path` if possible, because the temporary folder is often memory.
    pub fn beside(path: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(path.with_file_name(".")).or_else(|_| tempfile::tempfile())?;
        Ok(Self { file: BufWriter::new(file), len: 0 })
    }

    /// Returns where the bytes now are.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        self.file.write_all(bytes)?;
        let start = self.len;
        self.len += bytes.len() as u64;
        Ok(start..self.len)
    }

    pub fn whole(&self) -> Range<u64> {
        0..self.len
    }

    pub fn copy(&mut self, part: Range<u64>, to: &mut dyn Write) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(part.start))?;
        io::copy(&mut self.file.get_ref().take(part.end - part.start), to)?;
        self.file.seek(SeekFrom::End(0)).map(drop)
    }
}
