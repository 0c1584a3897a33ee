//! Taking each tick's pictures through every step.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::round::Round;
use super::scene::{Memory, Scene, is_turn};
use super::second_opinion::Pace;
use super::{Observation, Part, Presence, ROUNDS};
use crate::camera::{Health, Lifeless, Pictures, Tick};
use crate::frame::{Frame, Picture};
use crate::kernels::working_for;
use crate::opaque::opaque_debug;
use crate::{Config, Error, Model, PerView, Result, Rig, View};

/// What one frame showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reading {
    /// Nothing: it is black, or one even grey.
    Dark,
    /// Nothing new: it repeats the one before.
    Repeated,
    /// A picture that was looked at.
    Live {
        /// What perception found in it.
        observation: Box<Observation>,
        /// The encoder's features; empty with no encoder.
        encoding: Vec<f32>,
        /// False if the driver's head is just where it was, as in a frozen picture under noise.
        moved: bool,
    },
}

impl Reading {
    /// A live frame of which only the observation is known.
    #[cfg(any(test, feature = "train"))]
    pub(crate) fn of(observation: Observation) -> Self {
        Self::Live { observation: observation.into(), encoding: Vec::new(), moved: true }
    }
}

/// Each camera's reading for a tick, with the tick that its frame was taken at.
pub(crate) type Readings = PerView<(Tick, Reading)>;

struct Stream {
    health: Health,
    memory: Memory,
    /// A still picture is looked at only once.
    still: Option<(Picture, Reading)>,
}

impl Stream {
    /// The reading of a picture that needs no network.
    fn without_looking(&mut self, picture: &Picture, is_still: bool, config: &Config) -> Option<Reading> {
        let known = self.still.as_ref().filter(|(before, _)| before == picture);
        known.map(|(_, reading)| reading.clone()).or_else(|| {
            Some(match self.health.check(picture, is_still, &config.cameras)? {
                Lifeless::Dark => Reading::Dark,
                Lifeless::Repeated => Reading::Repeated,
            })
        })
    }
}

/// Finds the driver and their cues in pictures. It judges nothing, and remembers only where to look next.
///
/// ```no_run
/// # use drivernet::{Frame, Model, Rig, View, perception::Perception};
/// # fn look(frame: Frame) -> drivernet::Result<()> {
/// let seen = Perception::new(Model::embedded()?, Rig::front_only())?.observe(View::Front, &frame)?;
/// println!("{:?} {:?}", seen.head, seen.eyes_shut);
/// # Ok(()) }
/// ```
pub struct Perception {
    model: Model,
    rig: Rig,
    config: Config,
    /// The last part that is measured.
    depth: Part,
    pace: Pace,
    streams: PerView<Stream>,
}

opaque_debug!(Perception, rig);

impl Perception {
    /// Fails if the model has no detectors.
    pub fn new(model: Model, rig: Rig) -> Result<Self> {
        model.check_detectors()?;
        rig.check()?;
        if rig.cameras.is_empty() {
            return Err(Error::Invalid("a rig needs at least one camera".into()));
        }
        let mut perception = Self {
            model,
            rig,
            config: Config::DEFAULT,
            depth: Part::Context,
            pace: Pace::Live,
            streams: PerView::default(),
        };
        perception.restart(Config::DEFAULT, Part::Context);
        Ok(perception)
    }

    /// The same with these settings. Fails if one is out of its range, or needs the large model.
    pub fn with_config(mut self, config: Config) -> Result<Self> {
        self.restart(self.model.accept(config)?, self.depth);
        Ok(self)
    }

    /// From now on a tick waits for the large model, so that every run gives the same.
    pub(crate) fn expect_recording(&mut self) {
        self.pace = Pace::Recording;
    }

    /// Forgets every picture, and goes on with these settings.
    pub(crate) fn restart(&mut self, config: Config, depth: Part) {
        let stream = |view| {
            let memory = Memory::new(view, self.rig.driver_side.is_some());
            (view, Stream { health: Health::default(), memory, still: None })
        };
        (self.streams, self.config, self.depth) =
            (self.rig.cameras.views().map(stream).collect(), config, depth);
    }

    /// What is in one frame, taken by itself.
    pub fn observe(&self, view: View, frame: &Frame) -> Result<Observation> {
        let picture = self.rig.left_hand_picture(view, frame)?;
        let mut memory = Memory::new(view, self.rig.driver_side.is_some());
        let mut scenes =
            [scene(view, (Tick(0), Pace::Still), &picture, &self.rig, &self.config, &mut memory)];
        working_for(self.model.device(), || measure(&self.model, self.depth.min(Part::Body), &mut scenes))?;
        let [Scene { seen, .. }] = scenes;
        Ok(if self.rig.is_mirrored() { seen.mirrored() } else { seen })
    }

    /// Looks at a tick's pictures. Each camera's ticks must rise from one call to the next.
    pub(crate) fn read(&mut self, pictures: &Pictures) -> Result<Readings> {
        working_for(&self.model.device().clone(), || self.read_here(pictures))
    }

    fn read_here(&mut self, pictures: &Pictures) -> Result<Readings> {
        let Self { model, rig, config, depth, pace, streams } = self;
        let (mut readings, mut scenes, mut rest) = (Readings::default(), Vec::new(), Vec::new());
        let is_still = |view| rig.cameras[view].is_some_and(|camera: crate::Camera| camera.still);
        let mut due: Vec<_> = streams
            .iter_mut()
            .filter_map(|(view, stream)| Some((view, stream, pictures[view].as_ref()?)))
            .collect();
        let known: Vec<_> = due
            .par_iter_mut()
            .map(|(view, stream, (_, picture))| stream.without_looking(picture, is_still(*view), config))
            .collect();
        for ((view, stream, (tick, picture)), known) in due.into_iter().zip(known) {
            let Stream { health, memory, still } = stream;
            readings[view] = known.map(|reading| (*tick, reading));
            if readings[view].is_none() {
                let pace = if is_still(view) { Pace::Still } else { *pace };
                scenes.push(scene(view, (*tick, pace), picture, rig, config, memory));
                rest.push((health, is_still(view).then_some(still)));
            }
        }

        measure(model, *depth, &mut scenes)?;
        for (scene, (health, still)) in scenes.into_iter().zip(rest) {
            let head = scene.head().filter(|_| still.is_none() && scene.seen.driver == Presence::Present);
            // From behind, a head is mostly hair or out of the picture.
            let region = head.map(|head| if scene.seen.face.is_some() { head } else { head.squared(2.0) });
            let moved = region.is_none_or(|region| health.has_moved(scene.picture, region, &config.cameras));
            let observation = Box::new(if rig.is_mirrored() { scene.seen.mirrored() } else { scene.seen });
            let reading =
                Reading::Live { observation, encoding: scene.memory.encoding.features.clone(), moved };
            still.into_iter().for_each(|still| *still = Some((scene.picture.clone(), reading.clone())));
            readings[scene.view] = Some((scene.tick, reading));
        }
        Ok(readings)
    }
}

fn scene<'a>(
    view: View,
    (tick, pace): (Tick, Pace),
    picture: &'a Picture,
    rig: &Rig,
    config: &'a Config,
    memory: &'a mut Memory,
) -> Scene<'a> {
    let (width, height) = (picture.bounds().right, picture.bounds().bottom);
    let wheel = rig.cameras[view].and_then(|camera| camera.wheel);
    let wheel = wheel.map(|wheel| if rig.is_mirrored() { wheel.mirrored(width) } else { wheel });
    Scene {
        view,
        tick,
        pace,
        picture,
        config,
        is_searched: false,
        is_body_due: pace == Pace::Still
            || is_turn(tick, memory.body.settled, config.cameras.body_every_s, view as usize),
        memory,
        faces: Vec::new(),
        bodies: None,
        driver: None,
        others: Vec::new(),
        landmarks: None,
        seen: Observation { width, height, wheel, ..Observation::default() },
    }
}

fn measure<'a>(model: &'a Model, depth: Part, scenes: &mut [Scene<'a>]) -> Result<()> {
    let mut round = Round::new(model);
    for steps in ROUNDS {
        steps.iter().filter(|(part, _)| *part <= depth).try_for_each(|(_, step)| step(&mut round, scenes))?;
        round.answer(scenes)?;
    }
    for scene in scenes.iter_mut() {
        let is_alone = scene.seen.driver == Presence::Present && scene.others.is_empty();
        let looked = if scene.is_body_due { Some(scene.tick) } else { scene.memory.body.settled };
        // A hand that has left the wheel may be doing something quick.
        let is_busy = scene.seen.hands.iter().any(|hand| hand.on_wheel == Some(false));
        scene.memory.body.settled = looked.filter(|_| is_alone && !is_busy);
    }
    Ok(())
}
