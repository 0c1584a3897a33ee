//! `drivernet calibrate`

use std::time::Duration;

use anyhow::Result;
use drivernet::perception::Perception;
use drivernet::video::Event;
use drivernet::{PerView, write_atomically};

use crate::cameras::{CameraArgs, RigArgs};
use crate::options::Options;

/// Writes a rig file from a few seconds in which the driver watches the road
///
/// It records the head's pose on the road ahead, and the wheel's place if the model finds wheels.
/// Every other setting of --rig is kept.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cameras: CameraArgs,
    #[command(flatten)]
    rig: RigArgs,
    /// How much of the start of the recording to use
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(2..=120))]
    seconds: u64,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let (paths, mut rig) = (args.cameras.paths(), args.rig.load()?);
    let mut output = options.results(paths.iter().map(|(_, path)| path).chain(&args.rig.rig))?;
    let (cameras, model) = (args.cameras.open(&paths, rig)?, options.model()?);
    let perception = Perception::new(model, cameras.rig)?;
    let mut seen: PerView<_> = paths.views().map(|view| (view, Vec::new())).collect();

    for event in cameras.events {
        match event? {
            Event::Time(time) | Event::Frame(_, drivernet::video::DecodedFrame { time, .. })
                if time >= Duration::from_secs(args.seconds) =>
            {
                break;
            }
            Event::Frame(view, shot) => {
                if let Some(observations) = &mut seen[view] {
                    observations.push(perception.observe(view, &shot.frame()?)?);
                }
            }
            _ => {}
        }
    }
    for (view, observations) in seen.iter() {
        rig.cameras[view] = Some(rig.cameras[view].unwrap_or_default().calibrated(view, observations)?);
    }
    let text = rig.to_toml()?;
    match &options.output {
        Some(path) => Ok(write_atomically(path, |file| Ok(file.write_all(text.as_bytes())?))?),
        None => output.line(text.trim_end()),
    }
}
