//! `drivernet run --manifest`: many recordings, each into a file of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use drivernet::train::{Entry, Manifest, content_hash};
use drivernet::{Error, Model, Rig, write_atomically};
use sha2::{Digest, Sha256};

use crate::cameras::CameraArgs;
use crate::data::{files_of, name_unknown_columns};
use crate::options::Options;
use crate::output::{Format, Output};
use crate::policy::Policy;
use crate::progress;

/// One of several equal parts of a list.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Option<(usize, usize)> =
            text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        // Job arrays count from 0 or from 1, and either way the N values of I cover the list once.
        let shard = numbers
            .filter(|&(index, count)| count > 0 && index <= count)
            .map(|(index, count)| Self { index: index % count, count });
        shard.ok_or("expected I/N, with I from 0 to N-1 or from 1 to N")
    }
}

pub fn run(
    list: &Path,
    shard: Option<Shard>,
    cameras: &CameraArgs,
    rig: Rig,
    policy: &Policy,
    options: &Options,
) -> Result<()> {
    let folder = options
        .output
        .as_ref()
        .ok_or_else(|| crate::bad_usage("say which folder to write into, with -o DIR"))?;
    let (manifest, model) = (Manifest::open_unlabelled(list, &rig)?, options.model()?);
    // A manifest for training names a recording once for each label.
    let recordings: BTreeMap<_, _> =
        manifest.entries.iter().rev().map(|entry| (file_name(entry, list, options.format), entry)).collect();
    let Shard { index, count } = shard.unwrap_or(Shard { index: 0, count: 1 });
    let recordings: Vec<_> = recordings.into_iter().skip(index).step_by(count).collect();
    name_unknown_columns(&manifest);
    options.reads(files_of(&manifest))?;
    for file in recordings.iter().flat_map(|(name, _)| files_for(&folder.join(name))) {
        options.files.will_write("-o", &file)?;
    }
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;

    let settings = format!("{} {} {policy:?}", model.digest(), cameras.rate.fps);
    let (mut failed, mut skipped) = (manifest.faults.len(), 0);
    if failed > 0 {
        progress::failure(
            &anyhow::Error::from(Error::Rows(manifest.faults.clone())).context(list.display().to_string()),
        );
    }
    for (name, entry) in progress::bar("recordings", recordings.len()).wrap_iter(recordings.iter()) {
        if manifest.faults.iter().any(|fault| fault.line == entry.line) {
            continue;
        }
        match score_unless_done(entry, &folder.join(name), &settings, cameras, policy, &model, options.format)
        {
            Ok(scored) => skipped += usize::from(!scored),
            Err(error) => {
                progress::failure(&error.context(format!("{}: line {}", list.display(), entry.line)));
                failed += 1;
            }
        }
    }
    progress::notice(&format!("{} recordings, of which {skipped} were already done", recordings.len()));
    ensure!(failed == 0, "{}: {failed} of its rows could not be scored", list.display());
    Ok(())
}

/// The first camera's name, and a hash that tells it from any other row wherever the list is moved.
fn file_name(entry: &Entry, list: &Path, format: Format) -> String {
    let relative =
        |path: &PathBuf| path.strip_prefix(list.parent().unwrap_or(list)).unwrap_or(path).to_owned();
    let cameras: Vec<_> = entry.cameras.iter().map(|(view, path)| (view, relative(path))).collect();
    let stem = cameras.first().and_then(|(_, path)| path.file_stem()).unwrap_or_default().to_string_lossy();
    let (stem, hash): (String, _) =
        (stem.chars().take(50).collect(), Sha256::digest(format!("{cameras:?} {:?}", entry.rig)));
    format!("{stem}-{hash:.12x}.{}", ["txt", "jsonl", "csv"][format as usize])
}

/// A result, its receipt, and where it is written until it is whole.
fn files_for(result: &Path) -> [PathBuf; 3] {
    [result.to_owned(), result.with_added_extension("done"), result.with_added_extension("partial")]
}

/// Whether it had to be scored. A result gets its name only once it is whole, and is then recorded
/// beside it with the hash of everything that it came from.
fn score_unless_done(
    entry: &Entry,
    result: &Path,
    settings: &str,
    cameras: &CameraArgs,
    policy: &Policy,
    model: &Model,
    format: Format,
) -> Result<bool> {
    let contents =
        entry.cameras.iter().map(|(_, path)| content_hash(path)).collect::<drivernet::Result<Vec<_>>>()?;
    let receipt = |result_hash: String| {
        format!("{:x}\n", Sha256::digest(format!("{settings} {contents:?} {:?} {result_hash}", entry.rig)))
    };
    let [_, receipt_path, partial] = files_for(result);
    if std::fs::read_to_string(&receipt_path)
        .is_ok_and(|stored| content_hash(result).is_ok_and(|hash| stored == receipt(hash)))
    {
        return Ok(false);
    }
    // An older result must not pass for this one's if scoring now fails. Writing over it keeps its
    // permissions.
    std::fs::rename(result, &partial).and_then(|()| std::fs::write(&partial, "")).ok();
    crate::run::score(
        model,
        cameras.open(&entry.cameras, entry.rig)?,
        policy,
        Output::new(format, Some(partial.clone())),
        None,
    )?;
    std::fs::rename(&partial, result).with_context(|| result.display().to_string())?;
    let receipt = receipt(content_hash(result)?);
    write_atomically(&receipt_path, |file| Ok(file.write_all(receipt.as_bytes())?))?;
    Ok(true)
}
