//! The options that `train`, `eval` and `ablate` share.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use drivernet::Model;
use drivernet::learn::Schedule;
use drivernet::train::{Dataset, DmdMapping, Extraction, Manifest, Plan, Report, SplitBy};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};

use crate::activities::RecogniserName;
use crate::cameras::{FolderRate, RigArgs};
use crate::output::list;
use crate::progress::notice;

#[derive(clap::Args)]
pub struct CacheArgs {
    /// Where extracted features and unfinished training are kept [default: your cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl CacheArgs {
    pub fn folder(&self) -> Result<PathBuf> {
        let usual = || choose_native_strategy().map(|folders| folders.cache_dir().join("drivernet"));
        self.cache.clone().map_or_else(usual, Ok).context("there is no cache folder; give one with --cache")
    }
}

#[derive(clap::Args)]
pub struct DataArgs {
    /// A CSV with driver, label (ready or not_ready), any of front, side and shoulder, and
    /// optionally time_s (or start_s and end_s) and rig; or a folder of the Driver Monitoring Dataset
    manifest: PathBuf,
    #[command(flatten)]
    rig: RigArgs,
    /// Which of DMD's labels mean ready and not ready, as TOML
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    #[command(flatten)]
    cache: CacheArgs,
    #[command(flatten)]
    rate: FolderRate,
}

impl DataArgs {
    /// With activities in place of labels, if it is for a recogniser.
    pub fn manifest_for(&self, recogniser: Option<RecogniserName>) -> Result<Manifest> {
        match recogniser {
            Some(_) => {
                Ok(Manifest::open_activities(&self.manifest, &self.rig.load()?)
                    .inspect(name_unknown_columns)?)
            }
            None => self.manifest(),
        }
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let rig = self.rig.load()?;
        if !self.manifest.is_dir() {
            return Ok(Manifest::open(&self.manifest, &rig).inspect(name_unknown_columns)?);
        }
        let mapping = self.mapping.as_ref().map(DmdMapping::open).transpose()?.unwrap_or_default();
        Ok(Manifest::from_dmd(&self.manifest, &mapping, &rig)?)
    }

    /// Every file that is read, and so must not be written.
    pub fn inputs<'a>(&'a self, manifest: &'a Manifest) -> impl Iterator<Item = &'a PathBuf> {
        self.rig.rig.iter().chain(&self.mapping).chain(files_of(manifest))
    }

    pub fn settings(&self) -> Result<Extraction> {
        let mut settings = Extraction::new(self.cache.folder()?);
        (settings.folder_rate, settings.open) = (self.rate.fps, crate::ffmpeg::open);
        Ok(settings)
    }

    pub fn extract(&self, manifest: &Manifest, model: &Model, report: Report) -> Result<Dataset> {
        Ok(Dataset::extract(manifest, model, &self.settings()?, report)?)
    }
}

/// A manifest's own file, and those that it names.
pub fn files_of(manifest: &Manifest) -> impl Iterator<Item = &PathBuf> {
    let recordings = manifest.entries.iter().flat_map(|entry| entry.cameras.iter().map(|(_, path)| path));
    BTreeSet::from_iter(recordings.chain(&manifest.other_files).chain([&manifest.path])).into_iter()
}

pub fn name_unknown_columns(manifest: &Manifest) {
    if !manifest.unknown_columns.is_empty() {
        let names = list(manifest.unknown_columns.iter().map(|name| format!("{name:?}")));
        notice(&format!(
            "{}: these columns are not understood, and are ignored: {names}",
            manifest.path.display()
        ));
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Split {
    Driver,
    Clip,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub struct ScheduleArgs {
    /// Repeats a run exactly
    #[arg(long, default_value_t = Schedule::default().seed)]
    seed: u64,
    /// The most passes over the data
    #[arg(long, value_name = "N", default_value_t = Schedule::default().epochs)]
    epochs: usize,
    /// Stop after this many passes with no gain on the validation drivers
    #[arg(long, value_name = "N", default_value_t = Schedule::default().patience)]
    patience: usize,
    /// Windows in a step
    #[arg(long, value_name = "N", default_value_t = Schedule::default().batch_size)]
    batch_size: usize,
    /// The highest learning rate [default: 0.002 to fine-tune Driver-Net, and otherwise 0.001]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// AdamW's weight decay
    #[arg(long, value_name = "DECAY", default_value_t = Schedule::default().decay)]
    weight_decay: f64,
    /// Weigh every window alike, even if one label is rarer
    #[arg(long)]
    no_class_weights: bool,
    /// What stays on one side of every split. By clip, the figures say nothing about new drivers
    #[arg(long, default_value = "driver")]
    split_by: Split,
}

impl ScheduleArgs {
    pub fn plan(&self, fine_tunes_driver_net: bool) -> Plan {
        let Self { seed, epochs, patience, batch_size, weight_decay: decay, .. } = *self;
        let usual = if fine_tunes_driver_net { Plan::default().schedule } else { Schedule::default() };
        let rate = self.learning_rate.unwrap_or(usual.rate);
        Plan {
            schedule: Schedule { epochs, patience, batch_size, rate, decay, seed },
            class_weights: !self.no_class_weights,
            split_by: if let Split::Clip = self.split_by { SplitBy::Clip } else { SplitBy::Driver },
            ..Plan::default()
        }
    }
}
