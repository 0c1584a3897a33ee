//! Reading and writing whole files safely, and saying what a file is when it is the wrong kind.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{check_limit, in_file};
use crate::{Error, Result};

/// Reads a file of at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    const WHAT: &str = "the file's size in bytes";
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    check_limit(WHAT, len, limit)?;
    let mut bytes = Vec::with_capacity(len as usize);
    // A pipe or a device states no size.
    file.take(limit + 1).read_to_end(&mut bytes)?;
    check_limit(WHAT, bytes.len(), limit)?;
    Ok(bytes)
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub(crate) fn read_text(path: &Path, expected: &'static str, limit: u64) -> Result<String> {
    let bytes = read(path, limit)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() || text.contains('\0') {
        return Err(wrong_kind(expected, bytes.trim_ascii()));
    }
    Ok(text.into_owned())
}

/// Reads TOML in which letter case never matters, with any error on one line.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(&text.to_ascii_lowercase()).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let shown: String = text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(60).collect();
        Error::Invalid(format!("line {line}, {shown:?}: {}", error.message().replace('\n', "; ")))
    })
}

/// Writes a file beside `path` and moves it there once it is whole, so that a failure or a kill
/// leaves whatever was there before. A file that is replaced keeps its permissions.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    in_file(path, || {
        // Renaming over a link or a device would replace it, not write to it.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if target.exists() && !target.is_file() {
            return write(&mut File::create(target)?);
        }
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let old = target.metadata().ok();
        let mut draft = tempfile::Builder::new()
            .prefix(".draft-")
            .make_in(folder, |path| create_like(path, old.as_ref()))?;
        let mut writer = BufWriter::new(draft.as_file_mut());
        write(&mut writer)?;
        writer.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        draft.persist(&target).map_err(|failure| failure.error)?;
        Ok(())
    })
}

/// Makes a new file that is no more open to others than the `old` one that it is to replace.
fn create_like(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    let Some(old) = old else { return File::create_new(path) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        // Only root can give a file away, and what one group may do is not for another.
        fchown(&file, Some(old.uid()), None).ok();
        let allowed = if fchown(&file, None, Some(old.gid())).is_ok() { 0o777 } else { 0o707 };
        // A memory card's file system has no modes to set.
        file.set_permissions(std::fs::Permissions::from_mode(old.mode() & allowed)).ok();
        Ok(file)
    }
    #[cfg(not(unix))]
    File::create_new(path).and_then(|file| file.set_permissions(old.permissions()).map(|()| file))
}

/// The error for a file that starts with `bytes` and is not the `expected` kind.
pub(crate) fn wrong_kind(expected: &'static str, bytes: &[u8]) -> Error {
    Error::WrongKind { expected, found: describe(bytes) }
}

/// What kind of file starts with these bytes.
pub(crate) fn describe(bytes: &[u8]) -> String {
    let start = &bytes[..bytes.len().min(4096)];
    let is_text = || start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    match infer::get(start) {
        _ if start.is_empty() => "an empty file".into(),
        _ if start.starts_with(b"version https://git-lfs") => {
            "a Git LFS pointer; `git lfs pull` fetches the real file".into()
        }
        _ if is_safetensors(start) => "a safetensors file".into(),
        _ if is_pickle(start) => "a pickle or PyTorch file".into(),
        Some(kind) if kind.extension() == "html" => "an HTML page, as a failed download leaves".into(),
        Some(kind) => format!("a file of type {} ({})", kind.extension(), kind.mime_type()),
        None if is_text() => "a text file".into(),
        None => "a file of an unknown kind".into(),
    }
}

pub(crate) fn is_safetensors(start: &[u8]) -> bool {
    matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

pub(crate) fn is_pickle(start: &[u8]) -> bool {
    matches!(start, [0x80, 2..=5, ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_replaced_file_keeps_its_mode_and_its_draft_is_never_more_open() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let (path, mode_of) = (folder.path().join("report"), |path: &Path| {
            path.metadata().unwrap().permissions().mode() & 0o777
        });
        for mode in [0o600, 0o640, 0o666] {
            std::fs::write(&path, "old").unwrap();
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(mode)).unwrap();
            write_atomically(&path, |out| {
                assert!(folder.path().read_dir()?.all(|entry| mode_of(&entry.unwrap().path()) == mode));
                Ok(out.write_all(b"new")?)
            })
            .unwrap();
            assert_eq!((std::fs::read(&path).unwrap(), mode_of(&path)), (b"new".to_vec(), mode));
        }
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        write_atomically(&path, |out| Ok(out.write_all(b"old")?)).unwrap();
        let failure = write_atomically(&path, |out| {
            out.write_all(b"half")?;
            Err(io::Error::from(io::ErrorKind::StorageFull).into())
        });
        assert!(failure.unwrap_err().to_string().contains("model"));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
