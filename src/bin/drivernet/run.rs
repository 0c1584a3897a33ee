//! `drivernet run`

use std::path::PathBuf;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::readiness::WINDOW;
use drivernet::video::Event;
use drivernet::{Decision, Model, Monitor, View};

use crate::batch::Shard;
use crate::cameras::{CameraArgs, Cameras, RigArgs};
use crate::options::Options;
use crate::output::Output;
use crate::policy::PolicyArgs;
use crate::progress;
use crate::report::Report;
use crate::spans::Spans;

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
    #[arg(long, value_name = "FILE", conflicts_with_all = ["front", "side", "shoulder", "report"])]
    manifest: Option<PathBuf>,
    /// Score only the Ith of N parts of the manifest
    #[arg(long, value_name = "I/N", requires = "manifest")]
    shard: Option<Shard>,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    if let Some(list) = &args.manifest {
        return crate::batch::run(list, args.shard, &args.cameras, args.rig.load()?, &args.policy, options);
    }
    let paths = args.cameras.paths();
    let inputs = || paths.iter().map(|(_, path)| path).chain(&args.rig.rig);
    let output = options.results(inputs())?;
    let page = args.report.as_ref().map(|page| options.report_path(page, inputs())).transpose()?;
    let cameras = args.cameras.open(&paths, args.rig.load()?)?;
    let report = page.map(|page| Report::new(page, !args.no_pictures, cameras.rig, &paths));
    score(&options.model()?, cameras, &args.policy, output, report)
}

/// Writes every decision up to any damage in a recording, and then fails with that.
pub fn score(
    model: &Model,
    cameras: Cameras,
    policy: &PolicyArgs,
    mut output: Output,
    mut report: Option<Report>,
) -> Result<()> {
    let mut monitor = Monitor::new(model.clone(), cameras.rig)?;
    let bar = cameras.length.map(|length| progress::bar("scoring", Tick::of(length).0 as usize + 1));
    let (mut spans, mut watch) = (Spans::default(), policy.watch());
    let first_shown = Tick(if cameras.only_stills { WINDOW as u64 - 1 } else { 0 }).time();
    let mut write = |decisions: Vec<Decision>, report: &mut Option<Report>| {
        let lines = decisions.iter().map(|decision| watch.line(decision));
        lines.filter(|line| line.decision.time >= first_shown).try_for_each(|line| {
            bar.iter().for_each(|bar| bar.inc(1));
            report.iter_mut().for_each(|report| report.add_line(&line));
            output.record(&line)?;
            spans.add(line, &mut output)
        })
    };

    let (mut damage, mut dropped) = (None, [0; 3]);
    for event in cameras.events {
        match event {
            Ok(Event::Frame(view, shot)) => {
                report.iter_mut().try_for_each(|report| report.add_shot(view, &shot))?;
                write(monitor.push(view, &shot.frame()?)?, &mut report)?;
            }
            Ok(Event::Time(time)) => write(monitor.advance(time)?, &mut report)?,
            Ok(Event::Dropped(view)) => dropped[view as usize] += 1,
            Err(error) => {
                damage.replace(error).into_iter().for_each(|earlier| progress::failure(&earlier.into()))
            }
        }
    }
    write(monitor.finish()?, &mut report)?;
    let road_checks = watch.alerts.road_checks();
    report.filter(|_| !spans.is_empty()).map_or(Ok(()), |report| report.save(road_checks))?;
    spans.finish(road_checks, &mut output)?;
    for (view, count) in View::ALL.into_iter().zip(dropped).filter(|&(_, count)| count > 0) {
        progress::notice(&format!("{count} stale frames of the {view} camera were dropped"));
    }
    damage.map_or(Ok(()), |error| Err(error.into()))
}
