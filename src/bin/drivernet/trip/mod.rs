//! `drivernet trip`

mod evidence;
mod folder;
mod index;
mod parquet;
mod queue;
mod score;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use drivernet::alerts::Policy as Protocols;
use drivernet::trip::Sensitivity;
use drivernet::trip::card::{self, Card, LeftOut, Open};
use drivernet::{Camera, Config, Error, Model, Rig, SignalLog, View};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Offset;

use self::folder::{OutputFolder, TripFolder};
use self::score::Scorer;
use crate::cameras::{FolderRate, RigArgs};
use crate::options::{Options, one_of};
use crate::{interrupt, progress};

/// Of the files that are left out for no fault, only this many are named on standard error.
const MAX_NAMED: usize = 10;

/// Finds the trips on a dashcam's card, and what happened on each
///
/// It writes index.html into the folder -o, and for each trip its events, decisions and report. Trips
/// that are already there are not done again.
#[derive(clap::Args)]
pub struct Args {
    /// Recordings, and folders to look for them in
    #[arg(value_name = "PATH", required_unless_present = "gather")]
    paths: Vec<PathBuf>,
    /// How soon an episode counts as an event
    #[arg(long, default_value = "normal", ignore_case = true, value_parser = one_of(&Sensitivity::ALL))]
    sensitivity: Sensitivity,
    /// The car's speed and other signals, as CSV, GPX or NMEA [default: such files beside the videos]
    #[arg(long, value_name = "FILE")]
    signals: Option<PathBuf>,
    /// How far the camera's clock is ahead of UTC, such as +02:00, for matching it to a GPS log
    #[arg(long, value_name = "OFFSET", allow_hyphen_values = true, value_parser = utc_offset)]
    utc_offset: Option<Offset>,
    /// Also save a few seconds of video round each event, with the findings drawn on it
    #[arg(long)]
    clips: bool,
    /// Write no picture of anybody: none in the reports, none of the events, and no clips
    #[arg(long)]
    no_pictures: bool,
    /// Score nothing, and write the index of every trip that is anywhere under the folder -o
    #[arg(long, conflicts_with = "paths")]
    gather: bool,
    #[command(flatten)]
    rig: RigArgs,
    #[command(flatten)]
    rate: FolderRate,
}

fn utc_offset(text: &str) -> Result<Offset, &'static str> {
    let hours = text.parse::<i8>().ok().and_then(|hours| Offset::from_hours(hours).ok());
    let offset = hours.or_else(|| DateTimeParser::new().parse_time_zone(text).ok()?.to_fixed_offset().ok());
    offset
        .filter(|offset| offset.seconds().abs() <= 14 * 3600)
        .ok_or("expected an offset such as +02:00 or -5")
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let root = options
        .output
        .as_ref()
        .ok_or_else(|| crate::bad_usage("say which folder to write into, with -o DIR"))?;
    options.reads(args.paths.iter().chain(&args.rig.rig).chain(&args.signals))?;
    options.files.writes_standard_output()?;
    if args.gather {
        ensure!(root.is_dir(), "{}: there is no such folder", root.display());
        let folder = OutputFolder::claim(root, options)?;
        let (trips, left_out) = folder.gather()?;
        ensure!(
            !trips.is_empty() || !left_out.is_empty(),
            "{}: no trip has been written under it",
            root.display()
        );
        folder.write_index(&trips, &left_out)?;
        return summary::print(&trips, &folder, options.format);
    }
    if args.clips && args.no_pictures {
        progress::notice("no clips are saved, because of --no-pictures");
    }

    let mut files = card::files_in(&args.paths, TripFolder::is_one)?;
    files.retain(|file| !OutputFolder::has_written(root, file) && Some(file) != args.signals.as_ref());
    let log = args.signals.as_ref().map(SignalLog::open).transpose()?;
    let (rig, config, model, rate) = (
        front_camera(args.rig.load()?),
        for_human_driving(options.config()?),
        options.model()?,
        args.rate.fps,
    );
    let open: Open = Arc::new(move |path: &Path| crate::ffmpeg::open(path, rate));
    let folder = OutputFolder::claim(root, options)?;
    interrupt::defer()?;
    let Card { trips, mut left_out } = read_card(&files, &model, rig, &open)?;
    if let Some((path, log)) = args.signals.as_ref().zip(log.as_ref()).filter(|_| trips.len() > 1) {
        ensure!(
            log.has_dates() && trips.iter().all(|trip| trip.segments()[0].start.is_some()),
            "{}: there are {} trips, and without dates in both the log and the videos it is not clear which it is \
             of; give one trip's files, or name the log after its first video and put it beside that",
            path.display(),
            trips.len()
        );
    }

    let scorer = Scorer { args, model, config, rig, log, open };
    let outcome = queue::score_all(&trips, &scorer, &folder)?;
    left_out.extend(outcome.failed);
    folder.write_left_out(&left_out)?;
    ensure!(!trips.is_empty(), "no recording was found that could be read");
    folder.write_index(&outcome.done, &left_out)?;
    summary::print(&outcome.done, &folder, options.format)?;
    interrupt::check()?;
    if folder.count_trips() > trips.len() {
        progress::notice(&format!(
            "{} also holds trips from other runs; --gather puts them in its index",
            root.display()
        ));
    }

    let has_faults = left_out.iter().any(|file| file.is_fault)
        || outcome.done.iter().any(|trip| !trip.summary.faults.is_empty());
    if has_faults { Err(crate::AlreadySaid.into()) } else { Ok(()) }
}

/// The rig's front camera alone. A trip has its own clock, so the camera's offset is dropped.
fn front_camera(rig: Rig) -> Rig {
    let mut rig = rig.with_views([View::Front]);
    rig.cameras.iter_mut().for_each(|(_, camera): (_, &mut Camera)| camera.offset_s = 0.0);
    rig
}

/// Requests to take over mean nothing in a van, so only Euro NCAP's alerts are raised unless the configuration chooses.
fn for_human_driving(mut config: Config) -> Config {
    if config.alerts == config.alerts.with_protocols_of(Protocols::ALL) {
        config.alerts = config.alerts.with_protocols_of(Protocols::EURO_NCAP);
    }
    config
}

/// Says which files are left out.
fn read_card(files: &[PathBuf], model: &Model, rig: Rig, open: &Open) -> Result<Card> {
    let bar = progress::bar("looking at the files", files.len());
    let card = Card::read(files, (model, rig), open, || {
        bar.inc(1);
        interrupt::check().map_err(|error| Error::Invalid(error.to_string()))
    })?;
    let (faults, others): (Vec<_>, Vec<_>) = card.left_out.iter().partition(|file| file.is_fault);
    for LeftOut { file, reason, .. } in others.iter().take(MAX_NAMED) {
        progress::notice(&format!("{file} is left out: {reason}"));
    }
    if others.len() > MAX_NAMED {
        progress::notice(&format!(
            "{} more files are left out; the index says why",
            others.len() - MAX_NAMED
        ));
    }
    faults.iter().for_each(|LeftOut { file, reason, .. }| {
        progress::notice(&format!("error: {file} is left out: {reason}"))
    });
    Ok(card)
}
