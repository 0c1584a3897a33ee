//! `drivernet detect`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use drivernet::View;
use drivernet::perception::{Observation, Perception};
use drivernet::video::open_picture;
use serde::Serialize;

use crate::cameras::RigArgs;
use crate::options::Options;
use crate::output::list;
use crate::progress;

/// Shows what perception sees of the driver, one line a picture
#[derive(clap::Args)]
pub struct Args {
    /// The camera that took the pictures
    #[arg(long, value_name = "front|side|shoulder")]
    view: View,
    /// JPEG, PNG, WebP, BMP or GIF files
    #[arg(required = true, value_name = "PICTURE")]
    pictures: Vec<PathBuf>,
    #[command(flatten)]
    rig: RigArgs,
}

#[derive(Serialize)]
struct Line {
    file: String,
    #[serde(flatten)]
    observation: Observation,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let mut output = options.results(args.pictures.iter().chain(&args.rig.rig))?;
    let perception = Perception::new(options.model()?, args.rig.load()?.with_views([args.view]))?
        .with_config(options.config()?)?;
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    for path in progress::bar("detecting", args.pictures.len()).wrap_iter(args.pictures.iter()) {
        let observe = || -> Result<_> {
            let picture = open_picture(path)?;
            perception
                .observe(args.view, &picture.as_frame(Duration::ZERO))
                .with_context(|| path.display().to_string())
        };
        match observe() {
            Ok(observation) => {
                let line = Line { file: path.display().to_string(), observation };
                output.record(&line)?;
                rows.push(summary(line));
            }
            Err(error) => failures.push(error),
        }
    }
    if !rows.is_empty() {
        output.table(
            &["file", "driver", "yaw, pitch, roll", "eyes", "joints", "hands", "objects", "behaviours"],
            rows,
        )?;
    }
    let Some(last) = failures.pop() else { return Ok(()) };
    failures.iter().for_each(progress::failure);
    bail!(last)
}

fn summary(Line { file, observation }: Line) -> Vec<String> {
    let name = |debug: String| debug.to_lowercase();
    let hands = observation.hands.iter().map(|hand| {
        let place = hand.on_wheel.map_or("", |on| if on { " on the wheel" } else { " off the wheel" });
        name(format!("{:?}{place}", hand.side))
    });
    let objects = observation
        .objects
        .iter()
        .map(|object| name(format!("{:?}{}", object.kind, if object.held { " (held)" } else { "" })));
    let scores =
        observation.behaviours.iter().chain(observation.second_opinion.iter().flat_map(|it| &it.behaviours));
    vec![
        file,
        name(format!("{:?}", observation.driver)),
        list(
            observation
                .head
                .iter()
                .flat_map(|head| [head.yaw, head.pitch, head.roll])
                .map(|angle| angle.round() as i32),
        ),
        observation.has_eyes_shut().map_or("", |shut| if shut { "shut" } else { "open" }).to_owned(),
        observation
            .pose
            .map_or(0, |pose| (0..pose.0.len()).filter_map(|index| pose.point(index)).count())
            .to_string(),
        list(hands),
        list(objects),
        list(BTreeSet::from_iter(scores.filter(|&(_, &score)| score > 0.5).map(|(behaviour, _)| behaviour))),
    ]
}
