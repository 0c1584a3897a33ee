//! What cameras saw in each window, kept on disk so that no frame is decoded twice.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::in_file;
use crate::model::{Bundle, Role};
use crate::pipeline::{Tick, Track};
use crate::{Result, Rig, View, write_atomically};

pub(super) struct Cache {
    pub folder: PathBuf,
    /// Has taken in everything that is the same for all windows.
    common: Sha256,
}

impl Cache {
    pub(super) fn open(folder: &Path, bundle: &Bundle, folder_rate: f64) -> Result<Self> {
        in_file(folder, || Ok(std::fs::create_dir_all(folder)?))?;
        let mut common = Sha256::new_with_prefix(format!("{} {folder_rate}", env!("CARGO_PKG_VERSION")));
        // Training changes only the networks that read windows, which must not empty the cache.
        for (_, network, roles) in
            bundle.networks().filter(|(.., roles)| roles.iter().any(|&role| role < Role::Readiness))
        {
            common.update(format!("{roles:?} {}", network.digest()));
        }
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

    /// `None` if it is not there or cannot be read, so that it is simply made again.
    pub(super) fn load(path: &Path) -> Option<Track> {
        postcard::from_bytes(&std::fs::read(path).ok()?).ok()
    }

    pub(super) fn store(path: &Path, track: &Track) -> Result<()> {
        in_file(path, || Ok(path.parent().map_or(Ok(()), std::fs::create_dir_all)?))?;
        write_atomically(path, |out| {
            Ok(postcard::to_io(track, out).map(drop).map_err(std::io::Error::other)?)
        })
    }
}
