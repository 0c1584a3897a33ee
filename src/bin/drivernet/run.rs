//! `drivernet run`

use std::path::PathBuf;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::readiness::WINDOW;
use drivernet::video::Event;
use drivernet::{Decision, Error, Model, View};

use crate::batch::Shard;
use crate::cameras::{CameraArgs, Cameras, RigArgs};
use crate::options::Options;
use crate::output::Output;
use crate::policy::{Policy, PolicyArgs};
use crate::report::Report;
use crate::spans::Spans;
use crate::{interrupt, progress};

/// Decides every 100 ms whether the driver could take over
///
/// A still picture counts as a driver holding still for one window, and gives one decision.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cameras: CameraArgs,
    #[command(flatten)]
    rig: RigArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Also write a page that shows the decisions and what the cameras saw
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Leave the cameras' pictures out of the page
    #[arg(long, requires = "report")]
    no_pictures: bool,
    /// Score every row of a CSV with front, side, shoulder and rig columns, each into a file of its
    /// own in the folder -o. Rows that are already done are skipped
    #[arg(long, value_name = "FILE", conflicts_with_all = ["front", "side", "shoulder", "report", "signals"])]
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
    let cameras = args.cameras.open(&paths, args.rig.load()?)?;
    let report = page.map(|page| Report::new(page, !args.no_pictures, cameras.rig, &paths));
    interrupt::defer()?;
    score(&options.model()?, cameras, &args.policy.load(options)?, output, report)
}

/// Writes every decision, and then fails if a recording was damaged. However it ends, the report
/// covers what was scored.
pub fn score(
    model: &Model,
    cameras: Cameras,
    policy: &Policy,
    mut output: Output,
    mut report: Option<Report>,
) -> Result<()> {
    let mut monitor = policy.trip(model, cameras.rig)?;
    let bar = cameras.length.map(|length| progress::bar("scoring", Tick::of(length).0 as usize + 1));
    let mut spans = Spans::default();
    let first_shown = Tick(if cameras.only_stills { WINDOW as u64 - 1 } else { 0 }).time();
    let mut write = |decisions: Vec<Decision>, report: &mut Option<Report>| {
        decisions.into_iter().filter(|decision| decision.time >= first_shown).try_for_each(|decision| {
            bar.iter().for_each(|bar| bar.inc(1));
            report.iter_mut().for_each(|report| report.add_decision(&decision));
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
                report.iter_mut().try_for_each(|report| report.add_shot(view, &shot))?;
                write(monitor.push(view, &shot.frame()?)?, &mut report)?;
            }
            Ok(Event::Time(time)) => write(monitor.advance(time)?, &mut report)?,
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
    let outcome = outcome.and_then(|()| write(monitor.flush()?, &mut report));
    let road_checks = monitor.road_checks();
    report.filter(|report| !report.is_empty()).map_or(Ok(()), |report| report.save(road_checks))?;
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
