//! Every path that a command reads or writes, so that no file is both, or is written twice.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow, bail, ensure};
use drivernet::video::split_track;
use image::ImageFormat;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// What is the same for every spelling of a file, and every link to it.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// Its device and its number there.
    #[cfg(unix)]
    File(u64, u64),
    Place(PathBuf),
}

impl Identity {
    /// `None` for pipes and devices, which writing does not replace.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            Ok(metadata) if !metadata.is_file() => None,
            Ok(metadata) => Self::of_file(&metadata).or_else(|| Some(Self::place(path))),
            Err(_) => Some(Self::place(path)),
        }
    }

    fn place(path: &Path) -> Self {
        let place = resolved(&std::path::absolute(path).unwrap_or_default(), MAX_LINKS);
        let ignores_case = cfg!(any(target_os = "macos", windows));
        Self::Place(if ignores_case { place.as_os_str().to_ascii_lowercase().into() } else { place })
    }

    #[cfg(unix)]
    fn of_file(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        metadata.is_file().then(|| Self::File(metadata.dev(), metadata.ino()))
    }

    /// Of the file that a standard stream was redirected to.
    #[cfg(unix)]
    fn of_stream(stream: impl std::os::fd::AsFd) -> Option<Self> {
        Self::of_file(&std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?)
    }

    #[cfg(not(unix))]
    fn of_file(_: &Metadata) -> Option<Self> {
        None
    }

    #[cfg(not(unix))]
    fn of_stream<T>(_: T) -> Option<Self> {
        None
    }
}

/// Where an absolute path leads, even if its end, or what a link there points to, is not made yet.
fn resolved(path: &Path, links: usize) -> PathBuf {
    let Some(parent) = path.parent() else { return path.to_owned() };
    path.canonicalize().unwrap_or_else(|_| {
        let folder = resolved(parent, links);
        let Some(name) = path.file_name() else { return folder.parent().unwrap_or(&folder).to_owned() };
        match folder.join(name).read_link() {
            Ok(target) if links > 0 => resolved(&folder.join(target), links / 2),
            _ => folder.join(name),
        }
    })
}

enum Use {
    Read,
    /// With the option that asks for it, and its name.
    Write(&'static str, String),
}

/// A command declares its files here before it writes any. The order does not matter.
#[derive(Default)]
pub struct Files(Mutex<HashMap<Identity, Use>>);

impl Files {
    fn add(&self, identity: Option<Identity>, new: Use) -> Result<()> {
        let Some(identity) = identity else { return Ok(()) };
        let mut uses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match (uses.get(&identity), &new) {
            (Some(Use::Write(_, name)), Use::Read) | (Some(Use::Read), Use::Write(_, name)) => {
                bail!("{name}: it is an input, so cannot be written to")
            }
            (Some(Use::Write(first, first_name)), Use::Write(second, name))
                if (first, first_name) != (second, name) =>
            {
                Err(crate::bad_usage(&format!("{first} and {second} would both write to one file, {name}")))
            }
            _ => {
                uses.insert(identity, new);
                Ok(())
            }
        }
    }

    /// A folder stands for its pictures, `FILE#N` for its file, and `-` for standard input.
    pub fn reads(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        for path in paths {
            let (path, _) = split_track(path.as_ref());
            if path == Path::new("-") {
                self.add(Identity::of_stream(std::io::stdin()), Use::Read)?;
            }
            let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let files = inside.filter(|inside| ImageFormat::from_path(inside).is_ok()).chain([path.clone()]);
            files
                .filter(|file| file.exists())
                .try_for_each(|file| self.add(Identity::of(&file), Use::Read))?;
        }
        Ok(())
    }

    /// It fails now, and not after hours of work, if the file could not be made in a folder that exists.
    pub fn writes(&self, option: &'static str, path: &Path) -> Result<()> {
        self.will_write(option, path)?;
        ensure!(!path.is_dir(), "{}: it is a folder", path.display());
        if !path.exists() {
            let folder =
                path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            tempfile::tempfile_in(folder)
                .map_err(|error| anyhow!("{}: it cannot be made: {}", path.display(), error.kind()))?;
        }
        Ok(())
    }

    /// For a file whose folder may not have been made yet.
    pub fn will_write(&self, option: &'static str, path: &Path) -> Result<()> {
        self.add(Identity::of(path), Use::Write(option, path.display().to_string()))
    }

    pub fn writes_standard_output(&self) -> Result<()> {
        self.add(
            Identity::of_stream(std::io::stdout()),
            Use::Write("standard output", "standard output".into()),
        )
    }
}
