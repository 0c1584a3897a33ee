//! One camera's frames through perception and the encoder.

use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::{Camera, Rig, Tick};
use crate::encoder::Memory;
use crate::frame::{Frame, Picture};
use crate::kernels::on_workers;
use crate::perception::{Observation, Seat};
use crate::{Error, Model, Result, Side, View};

/// Frames are checked as this many cells across and down, which averages out noise.
const CELLS: usize = 48;
/// With no two cells further apart than this, the lens is covered or there is no light.
const MIN_CONTRAST: u8 = 10;

/// What one frame showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sighting {
    /// Nothing: it is black, or one even grey.
    Dark,
    /// Nothing new: it repeats the one before.
    Frozen,
    /// A live picture.
    Live {
        /// What perception found in it.
        observation: Box<Observation>,
        /// The encoder's features; empty with no encoder.
        encoding: Vec<f32>,
    },
}

/// Follows one camera. It holds the state of that stream; the networks are shared.
#[derive(Debug)]
pub struct Watcher {
    model: Model,
    view: View,
    camera: Camera,
    /// Every network sees a left-hand-drive car, so a mirrored car gets exactly the same score.
    mirrors: bool,
    seat: Seat,
    cells: Option<Picture>,
    encoding: Encoding,
    still: Option<(Picture, Sighting)>,
}

impl Watcher {
    /// For one camera of a rig.
    pub fn new(model: &Model, rig: &Rig, view: View) -> Result<Self> {
        model.observer()?;
        rig.check()?;
        Ok(Self {
            model: model.clone(),
            view,
            camera: rig.cameras[view].ok_or(Error::NoSuchCamera(view))?,
            mirrors: rig.driver_side == Some(Side::Right),
            seat: Seat::new(view, rig.driver_side.is_some()),
            cells: None,
            encoding: Encoding::default(),
            still: None,
        })
    }

    /// What perception finds in a frame, whatever its state.
    pub fn observe(&mut self, frame: &Frame) -> Result<Observation> {
        on_workers(|| {
            let picture = self.picture(frame)?;
            self.observe_picture(&picture)
        })
    }

    /// Looks at the frame of a tick. Ticks must rise from one call to the next.
    pub fn see(&mut self, tick: Tick, frame: &Frame) -> Result<Sighting> {
        self.see_picture(tick, self.picture(frame)?)
    }

    /// The same for what [`Watcher::picture`] made of the frame.
    pub(super) fn see_picture(&mut self, tick: Tick, picture: Picture) -> Result<Sighting> {
        on_workers(|| {
            if let Some((_, sighting)) = self.still.as_ref().filter(|(still, _)| *still == picture) {
                return Ok(sighting.clone());
            }
            let sighting = match self.fault(&picture) {
                Some(fault) => fault,
                None => {
                    let (model, mut stream) = (self.model.clone(), std::mem::take(&mut self.encoding));
                    let (observation, encoding) = rayon::join(
                        || self.observe_picture(&picture),
                        || stream.next(&model, tick, &picture),
                    );
                    self.encoding = stream;
                    Sighting::Live { observation: observation?.into(), encoding: encoding? }
                }
            };
            self.still = self.camera.still.then(|| (picture, sighting.clone()));
            Ok(sighting)
        })
    }

    pub(super) fn picture(&self, frame: &Frame) -> Result<Picture> {
        let upright = self.camera.upright(frame)?;
        let picture = if self.mirrors { upright.mirrored() } else { upright };
        picture.upload(self.model.device())?;
        Ok(picture)
    }

    fn fault(&mut self, picture: &Picture) -> Option<Sighting> {
        let cells = picture.shrunk(CELLS, CELLS);
        let greens = || cells.pixels().iter().map(|pixel| pixel[1]);
        if greens().max()? - greens().min()? < MIN_CONTRAST {
            return Some(Sighting::Dark);
        }
        // Not exact equality: a frozen picture still flickers by a level once it has been through a
        // codec. The comparison is with the last live frame, so slow movement adds up.
        let repeats =
            |last: &Picture| last.as_bytes().iter().zip(cells.as_bytes()).all(|(a, b)| a.abs_diff(*b) <= 1);
        if !self.camera.still && self.cells.as_ref().is_some_and(repeats) {
            return Some(Sighting::Frozen);
        }
        self.cells = Some(cells);
        None
    }

    fn observe_picture(&mut self, picture: &Picture) -> Result<Observation> {
        let wheel = self
            .camera
            .wheel
            .map(|wheel| if self.mirrors { wheel.mirrored(picture.bounds().right) } else { wheel });
        let observation = self.model.observer()?.observe(picture, self.view, wheel, &mut self.seat)?;
        Ok(if self.mirrors { observation.mirrored() } else { observation })
    }
}

/// Where the encoder is in one camera's stream.
#[derive(Debug, Default)]
struct Encoding {
    memory: Memory,
    last: Option<(Tick, Tensor)>,
}

impl Encoding {
    fn next(&mut self, model: &Model, tick: Tick, picture: &Picture) -> Result<Vec<f32>> {
        let Some(encoder) = model.encoder() else { return Ok(Vec::new()) };
        let frame = encoder.prepare(picture)?;
        // The encoder's steps are ticks, so the last frame stands in for any that had none.
        let mut frames = Vec::new();
        if let Some((last_tick, last)) = self.last.replace((tick, frame.clone())) {
            let missed = tick.0.saturating_sub(last_tick.0 + 1) as usize;
            frames = vec![last; missed.min(encoder.config().history())];
        }
        frames.push(frame);
        let features = encoder.features_after(&mut self.memory, &Tensor::cat(&frames, 1)?)?;
        Ok(features.get(0)?.get(frames.len() - 1)?.to_vec1()?)
    }
}
