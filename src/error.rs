//! The one error type of the crate.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use crate::View;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message is complete by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// Any of the others, in a file.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: Box<Error> },

    /// The system could not read or write.
    #[error(transparent)]
    Io(#[from] io::Error),

    /// A file is whole, but is something else than what was asked for.
    #[error("expected {expected}, but this is {found}")]
    WrongKind { expected: &'static str, found: String },

    /// A file ends before its contents do.
    #[error("the file is truncated: {0}")]
    Truncated(String),

    /// A file breaks the rules of its format.
    #[error("the file is damaged: {0}")]
    Damaged(String),

    /// A valid input uses something that this crate does not implement.
    #[error("{0}")]
    Unsupported(String),

    /// An input is past one of the documented limits.
    #[error("{what} is {size}, over the limit of {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },

    /// A setting, or a value in a file that people write, cannot be used.
    #[error("{0}")]
    Invalid(String),

    /// Weights do not fit their network.
    #[error("the tensors do not fit the network: {0}")]
    Mismatch(Mismatch),

    /// A frame has fewer bytes than its size, format and stride need.
    #[error("a {width} x {height} frame with rows {stride} bytes apart needs {needed} bytes, but has {len}")]
    ShortFrame { width: usize, height: usize, stride: usize, needed: usize, len: usize },

    /// A frame came from a camera that the rig does not have.
    #[error("the rig has no {0} camera")]
    NoSuchCamera(View),

    /// A live camera stopped answering, as when it is unplugged.
    #[error("the camera was lost, and is waited for: {0}")]
    CameraLost(io::Error),

    /// A bug stopped the thread that decodes a camera's recording.
    #[error("the {view} camera's decoder crashed: {cause}")]
    DecoderPanicked { view: View, cause: String },

    /// A timestamp is so far from the last that the clock must have been reset.
    #[error("the time jumped from {from:.1?} to {to:.1?}; a new clock needs a new monitor")]
    TimeJump { from: Duration, to: Duration },

    /// The model lacks a network that the job needs, or was trained for another job.
    #[error("{0}")]
    UnfitModel(String),

    /// The large model's files could not be fetched.
    #[error("SigLIP could not be downloaded: {cause}; put {} into {}", urls.join(" and "), folder.display())]
    Download { cause: Box<Error>, urls: Vec<String>, folder: PathBuf },

    /// Everything that is wrong with the rows of a table.
    #[error("{}", RowList(.0))]
    Rows(Vec<BadRow>),

    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] candle_core::Error),
}

impl Error {
    /// The error without the files that it names.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::File { cause, .. } => cause.innermost(),
            other => other,
        }
    }

    pub(crate) fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// Runs `work`, and names `path` in its error.
pub(crate) fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|cause| Error::File { path: path.to_owned(), cause: Box::new(cause) })
}

/// Refuses a `size` that is over its `limit`.
pub(crate) fn check_limit(
    what: &'static str,
    size: impl TryInto<u64>,
    limit: impl TryInto<u64>,
) -> Result<()> {
    let (size, limit) = (size.try_into().unwrap_or(u64::MAX), limit.try_into().unwrap_or(u64::MAX));
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

/// How a set of tensors differs from what a network needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mismatch {
    /// Needed, but absent.
    pub missing: Vec<String>,
    /// Present, but not needed.
    pub unused: Vec<String>,
    /// Each with its name, the shape found and the shape needed.
    pub misshapen: Vec<(String, Vec<usize>, Vec<usize>)>,
    /// Holding a NaN or an infinity.
    pub not_finite: Vec<String>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 6;
        let misshapen =
            self.misshapen.iter().map(|(name, found, needed)| format!("{name} is {found:?}, not {needed:?}"));
        let misshapen: Vec<_> = misshapen.collect();
        let lists = [
            ("missing", &self.missing),
            ("unused", &self.unused),
            ("misshapen", &misshapen),
            ("not finite", &self.not_finite),
        ];
        let summaries = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(fault, names)| {
            let more = if names.len() > NAMED { ", ..." } else { "" };
            format!("{} {fault} ({}{more})", names.len(), names[..names.len().min(NAMED)].join(", "))
        });
        f.write_str(&summaries.collect::<Vec<_>>().join("; "))
    }
}

/// One fault in a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRow {
    /// Its line in the file, counted from 1.
    pub line: u64,
    /// What is wrong there.
    pub cause: String,
}

struct RowList<'a>(&'a [BadRow]);

impl fmt::Display for RowList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [row] => write!(f, "line {}: {}", row.line, row.cause),
            rows => {
                write!(f, "{} faults", rows.len())?;
                rows.iter().try_for_each(|row| write!(f, "\n  line {}: {}", row.line, row.cause))
            }
        }
    }
}
