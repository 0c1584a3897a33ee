//! The options that name a rig and its recordings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use drivernet::camera::Tick;
use drivernet::readiness::WINDOW;
use drivernet::video::{self, DecodedFrame, Event, Opener, Recording};
use drivernet::{PerView, Rig, Side, View};

#[derive(clap::Args)]
pub struct RigArgs {
    /// The cameras' settings, as TOML
    #[arg(long, value_name = "FILE")]
    pub rig: Option<PathBuf>,
    /// The side of the car that the driver sits on; needed when there is a passenger
    #[arg(long, value_name = "left|right")]
    driver_side: Option<Side>,
}

impl RigArgs {
    pub fn load(&self) -> Result<Rig> {
        let rig = self.rig.as_ref().map(Rig::open).transpose()?.unwrap_or_default();
        Ok(self.driver_side.map_or(rig, |side| rig.with_driver_side(side)))
    }
}

#[derive(clap::Args)]
pub struct FolderRate {
    /// The frames a second of a recording that does not state them, such as a folder of pictures
    #[arg(long, default_value_t = video::FOLDER_RATE, value_name = "RATE", value_parser = frame_rate)]
    pub fps: f64,
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.01..=10_000.0).contains(rate))
        .ok_or("expected a number from 0.01 to 10000")
}

#[derive(clap::Args)]
pub struct CameraArgs {
    /// The camera that faces the driver: a video (FILE#2 is its second track), a picture, a folder of
    /// numbered pictures, a device such as /dev/video0, or Y4M on a named pipe or on standard input (-)
    #[arg(long, value_name = "FILE")]
    front: Option<PathBuf>,
    /// The camera beside the driver
    #[arg(long, value_name = "FILE")]
    side: Option<PathBuf>,
    /// The camera behind the driver
    #[arg(long, value_name = "FILE")]
    shoulder: Option<PathBuf>,
    /// Take pipes as recordings, not live cameras: wait for every frame and drop none
    #[arg(long)]
    recorded: bool,
    #[command(flatten)]
    pub rate: FolderRate,
}

/// Opened cameras, and the rig that they make.
pub struct Cameras {
    pub rig: Rig,
    /// The frames in order of time, with each still picture repeated at every tick.
    pub events: Box<dyn Iterator<Item = drivernet::Result<Event>>>,
    pub only_stills: bool,
    pub is_live: bool,
    /// When the last one ends, if that is known.
    pub length: Option<Duration>,
}

impl CameraArgs {
    pub fn paths(&self) -> PerView<PathBuf> {
        View::ALL
            .into_iter()
            .zip([&self.front, &self.side, &self.shoulder])
            .filter_map(|(view, path)| Some((view, path.clone()?)))
            .collect()
    }

    /// Opens `paths` with these options.
    pub fn open(&self, paths: &PerView<PathBuf>, rig: Rig) -> Result<Cameras> {
        ensure!(!paths.is_empty(), crate::bad_usage("give at least one of --front, --side and --shoulder"));
        ensure!(
            paths.iter().filter(|(_, path)| is_stdin(path)).count() < 2,
            crate::bad_usage("only one camera can be on standard input")
        );
        let is_pipe = |path: &Path| is_stdin(path) || (path.exists() && !path.is_file() && !path.is_dir());
        let is_live = !self.recorded && paths.iter().any(|(_, path)| is_pipe(path));

        let mut rig = rig.with_views(paths.views());
        let (mut stills, mut moving, mut length) = (Vec::new(), Vec::new(), Some(Duration::ZERO));
        for ((view, path), (_, camera)) in paths.iter().zip(rig.cameras.iter_mut()) {
            let open = opener(path.clone(), self.rate.fps);
            if is_pipe(path) {
                length = None;
                moving.push((view, *camera, open));
                continue;
            }
            let recording = open()?;
            if let Some(rate) = recording.assumed_rate() {
                crate::progress::notice(&format!(
                    "{}: taken as {rate} frames a second; --fps gives another rate",
                    path.display()
                ));
            }
            length = length.zip(recording.last_time()).map(|(longest, own)| longest.max(own));
            match recording.still() {
                Some(shot) => {
                    (camera.still, camera.offset_s) = (true, 0.0);
                    stills.push((view, shot.clone()));
                }
                None => moving.push((view, *camera, Box::new(move || Ok(recording)))),
            }
        }

        let only_stills = moving.is_empty();
        let events: Box<dyn Iterator<Item = _>> = match (only_stills, is_live) {
            (true, _) => Box::new((0..WINDOW as u64).map(|tick| Ok(Event::Time(Tick(tick).time())))),
            (false, true) => Box::new(video::live(moving)),
            (false, false) => Box::new(video::merged(moving)),
        };
        Ok(Cameras { rig, events: Box::new(with_stills(events, stills, rig)), only_stills, is_live, length })
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn opener(path: PathBuf, folder_rate: f64) -> Opener {
    Box::new(move || {
        if is_stdin(&path) {
            Recording::from_y4m(std::io::stdin(), "standard input")
        } else {
            crate::ffmpeg::open(&path, folder_rate)
        }
    })
}

/// Puts the still pictures before the first event of each tick.
fn with_stills(
    events: impl Iterator<Item = drivernet::Result<Event>>,
    stills: Vec<(View, DecodedFrame)>,
    rig: Rig,
) -> impl Iterator<Item = drivernet::Result<Event>> {
    let mut last = None;
    events.flat_map(move |event| {
        let tick = match &event {
            Ok(Event::Frame(view, shot)) => rig.cameras[*view].and_then(|camera| camera.tick(shot.time)),
            Ok(Event::Time(time)) => Some(Tick::of(*time)),
            _ => None,
        };
        let new = tick.filter(|_| tick > last);
        last = last.max(tick);
        let repeats = new.into_iter().flat_map(|tick| {
            stills.iter().map(move |(view, shot)| Ok(Event::Frame(*view, shot.clone().at(tick.time()))))
        });
        repeats.chain([event]).collect::<Vec<_>>()
    })
}
