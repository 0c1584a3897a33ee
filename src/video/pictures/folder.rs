//! A folder of numbered pictures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use image::ImageFormat;

use super::decode;
use crate::error::in_file;
use crate::video::depth::UsedBits;
use crate::video::{Select, Shots};
use crate::{Error, Result};

/// Pictures whose names end in their frame number. A gap in the numbers is a gap in time.
pub(in crate::video) struct Folder(Vec<(Duration, PathBuf)>);

impl Folder {
    pub(in crate::video) fn open(path: &Path, rate: f64) -> Result<Self> {
        let mut numbered = BTreeMap::new();
        for entry in path.read_dir()? {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if name.starts_with('.')
                || !ImageFormat::from_path(&path).is_ok_and(|format| format.reading_enabled())
            {
                continue;
            }
            let digits =
                name.rsplit(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty());
            let number: u64 = digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| {
                Error::Invalid(format!("the picture {name:?} has no frame number in its name"))
            })?;
            if let Some(other) = numbered.insert(number, path) {
                return Err(Error::Invalid(format!(
                    "{name:?} and {:?} both have the frame number {number}",
                    other.file_name().unwrap_or_default()
                )));
            }
        }
        let first = *numbered.keys().next().ok_or_else(|| Error::WrongKind {
            expected: "a folder of numbered pictures",
            found: "a folder with no pictures".into(),
        })?;
        let timed = numbered.into_iter().map(|(number, path)| {
            let time = Duration::try_from_secs_f64((number - first) as f64 / rate);
            Ok((
                time.map_err(|_| {
                    Error::Invalid(format!("frame {number} has no time at {rate} frames a second"))
                })?,
                path,
            ))
        });
        timed.collect::<Result<_>>().map(Self)
    }

    pub(in crate::video) fn last_time(&self) -> Duration {
        self.0.last().map_or(Duration::ZERO, |&(time, _)| time)
    }

    pub(in crate::video) fn shots(self, mut select: Select) -> Shots {
        let wanted = self.0.into_iter().filter(move |&(time, _)| select(time));
        let mut used_bits = UsedBits::default();
        Box::new(wanted.map(move |(time, path)| {
            in_file(Path::new(path.file_name().unwrap_or_default()), || {
                Ok(decode(&path, &mut used_bits)?.at(time))
            })
        }))
    }
}
