//! What cameras saw in each window, kept on disk so that no frame is decoded twice.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::camera::Tick;
use crate::error::in_file;
use crate::model::Role;
use crate::{Model, Result, Rig, View, write_atomically};

pub(super) struct Cache {
    pub folder: PathBuf,
    /// Has taken in everything that is the same for all windows.
    common: Sha256,
}

impl Cache {
    pub(super) fn open(folder: &Path, model: &Model, folder_rate: f64) -> Result<Self> {
        in_file(folder, || Ok(std::fs::create_dir_all(folder)?))?;
        // Training changes only the networks that read windows, which must not empty the cache.
        let watchers = model.digest_of(|role| role < Role::Readiness);
        let common = Sha256::new_with_prefix(format!("{watchers} {folder_rate}"));
        Ok(Self { folder: folder.to_owned(), common })
    }

    /// Where one camera's window is kept.
    pub(super) fn path(&self, content: &str, rig: &Rig, view: View, end: Tick) -> PathBuf {
        let mut camera = rig.cameras[view].unwrap_or_default();
        camera.road_ahead = None;
        let key = format!(
            "{:x}",
            self.common
                .clone()
                .chain_update(format!("{content} {view} {:?} {camera:?} {end:?}", rig.driver_side))
                .finalize()
        );
        self.folder.join(&key[..2]).join(&key[2..40])
    }
}

/// `None` if it is not there or cannot be read, so that it is simply made again.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&std::fs::read(path).ok()?).ok()
}

pub(crate) fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    in_file(path, || Ok(path.parent().map_or(Ok(()), std::fs::create_dir_all)?))?;
    write_atomically(path, |out| Ok(postcard::to_io(value, out).map(drop).map_err(std::io::Error::other)?))
}
