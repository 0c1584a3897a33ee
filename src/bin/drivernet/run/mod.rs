//! `drivernet run`

pub mod exhibits;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use drivernet::camera::Tick;
use drivernet::readiness::WINDOW;
use drivernet::video::Event;
use drivernet::{Decision, Error, Model, View};

use crate::annotate::Video;
use crate::batch::Shard;
use crate::cameras::{CameraArgs, Cameras, RigArgs};
use crate::options::Options;
use crate::output::Output;
use crate::policy::{Policy, PolicyArgs};
use crate::report::{About, Report};
use crate::run::exhibits::Exhibits;
use crate::spans::Spans;
use crate::{interrupt, progress};

/// Decides every 100 ms whether the driver could take over
///
/// A still picture counts as a driver holding still for one window, and gives one decision.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("exhibits").multiple(true))]
pub struct Args {
    #[command(flatten)]
    cameras: CameraArgs,
    #[command(flatten)]
    rig: RigArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Also write a page that shows the decisions and what the cameras saw
    #[arg(long, value_name = "FILE.html", group = "exhibits")]
    report: Option<PathBuf>,
    /// Also write a video of the cameras, side by side, with what was found and decided drawn on it
    #[arg(long, value_name = "FILE.mp4", group = "exhibits")]
    annotate: Option<PathBuf>,
    /// Leave the cameras' pictures out of the page and the video, and keep only the drawings
    #[arg(long, requires = "exhibits")]
    no_pictures: bool,
    /// Score every row of a CSV with front, side, shoulder and rig columns, each into a file of its
    /// own in the folder -o. Rows that are already done are skipped
    #[arg(long, value_name = "FILE", conflicts_with_all = ["front", "side", "shoulder", "exhibits", "signals"])]
    manifest: Option<PathBuf>,
    /// Score only the Ith of N parts of the manifest
    #[arg(long, value_name = "I/N", requires = "manifest")]
    shard: Option<Shard>,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    if let Some(list) = &args.manifest {
        options.reads(&args.rig.rig)?;
        return crate::batch::run(
            list,
            args.shard,
            &args.cameras,
            args.rig.load()?,
            &args.policy.load(options)?,
            options,
        );
    }
    let paths = args.cameras.paths();
    let inputs = paths.iter().map(|(_, path)| path).chain(&args.rig.rig).chain(&args.policy.signals);
    let output = options.results(inputs)?;
    let page = args.report.as_ref().map(|page| options.report_path(page)).transpose()?;
    let video = args.annotate.as_ref().map(|path| video(path, options)).transpose()?;
    let cameras = args.cameras.open(&paths, args.rig.load()?)?;
    interrupt::defer()?;
    let (model, policy) = (options.model()?, args.policy.load(options)?);
    let report =
        page.map(|page| Report::new(page, About::of(&paths, policy.not_looked_for(&model)))).transpose()?;
    let exhibits = Exhibits::new(report, video, cameras.rig, !args.no_pictures, &policy);
    score(&model, cameras, &policy, output, exhibits)
}

fn video(path: &Path, options: &Options) -> Result<Video> {
    options.files.writes("--annotate", path)?;
    ensure!(
        path.extension().is_none_or(|end| end.eq_ignore_ascii_case("mp4")),
        crate::bad_usage(&format!("--annotate writes an MP4, so {} must end in .mp4", path.display()))
    );
    Video::new(path.to_owned())
}

/// Writes every decision, and then fails if a recording was damaged. However it ends, the exhibits
/// cover what was scored.
pub fn score(
    model: &Model,
    cameras: Cameras,
    policy: &Policy,
    mut output: Output,
    mut exhibits: Option<Exhibits>,
) -> Result<()> {
    let mut monitor = policy.trip(model, cameras.rig, cameras.is_live)?;
    let bar = cameras.length.map(|length| progress::bar("scoring", Tick::of(length).0 as usize + 1));
    let mut spans = Spans::default();
    let first_shown = Tick(if cameras.only_stills { WINDOW as u64 - 1 } else { 0 }).time();
    let mut write = |decisions: Vec<Decision>, exhibits: &mut Option<Exhibits>| {
        decisions.into_iter().filter(|decision| decision.time >= first_shown).try_for_each(|decision| {
            bar.iter().for_each(|bar| bar.inc(1));
            exhibits.iter_mut().try_for_each(|exhibits| exhibits.add(&decision))?;
            spans.add(&decision, &mut output)?;
            policy.record(decision, &mut output)
        })
    };

    let (mut damage, mut dropped) = (None, [0; 3]);
    let mut events = cameras.events;
    let outcome = events.try_for_each(|event| {
        interrupt::check()?;
        match event {
            Ok(Event::Frame(view, shot)) => {
                shot.notices()
                    .iter()
                    .for_each(|text| progress::notice(&format!("the {view} camera: {text}")));
                let decisions = monitor.push(view, &shot.frame()?)?;
                if let Some(exhibits) = &mut exhibits {
                    exhibits.shots.add(view, shot);
                }
                write(decisions, &mut exhibits)?;
            }
            Ok(Event::Time(time)) => write(monitor.advance(time)?, &mut exhibits)?,
            Ok(Event::Dropped(view)) => dropped[view as usize] += 1,
            Ok(Event::Waiting) => {}
            Err(error) if matches!(error.innermost(), Error::CameraLost(_)) => {
                progress::notice(&error.to_string())
            }
            Err(error) => {
                damage.replace(error).into_iter().for_each(|earlier| progress::failure(&earlier.into()))
            }
        }
        Ok(())
    });
    let outcome = outcome.and_then(|()| write(monitor.flush()?, &mut exhibits));
    let road_checks = monitor.road_checks();
    let is_whole = outcome.is_ok() && damage.is_none();
    exhibits.map_or(Ok(()), |exhibits| exhibits.save(road_checks, is_whole))?;
    let finished = spans.finish(road_checks, &mut output);
    for (view, count) in View::ALL.into_iter().zip(dropped).filter(|&(_, count)| count > 0) {
        progress::notice(&format!("{count} stale frames of the {view} camera were dropped"));
    }
    match (outcome.and(finished), damage) {
        (Ok(()), damage) => damage.map_or(Ok(()), |error| Err(error.into())),
        (Err(error), damage) => {
            damage.into_iter().for_each(|earlier| progress::failure(&earlier.into()));
            Err(error)
        }
    }
}
