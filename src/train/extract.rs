//! One camera's windows from its recording, decoding only what they need.

use std::collections::BTreeSet;

use super::Extraction;
use super::cache::{self, Cache};
use super::source::{Kind, Source, read_observations};
use crate::camera::Tick;
use crate::error::in_file;
use crate::perception::{Perception, Reading};
use crate::video::DecodedFrame;
use crate::window::Track;
use crate::{Model, Result, Rig, View};

/// Ticks watched before a window even with no encoder, so that it is known who sits where.
const MIN_LEAD_IN: usize = 10;

/// Is given each window's last tick and track.
type Deliver<'a> = &'a mut dyn FnMut(Tick, Track) -> Result<()>;

/// A recording as one camera of a rig.
pub(super) struct Extractor<'a> {
    pub model: &'a Model,
    pub cache: &'a Cache,
    pub settings: &'a Extraction,
    pub source: &'a Source,
    pub content: &'a str,
    pub rig: Rig,
    pub view: View,
}

impl Extractor<'_> {
    /// Delivers the windows that end at `ends`, in any order.
    pub(super) fn extract(&self, ends: &BTreeSet<Tick>, deliver: Deliver) -> Result<()> {
        if let Kind::Observations(_) = self.source.kind {
            return self.read(ends, deliver);
        }
        let path = |end| self.cache.path(self.content, &self.rig, self.view, end);
        let mut missing = BTreeSet::new();
        for &end in ends {
            match cache::load(&path(end)) {
                Some(track) => deliver(end, track)?,
                None => drop(missing.insert(end)),
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        self.watch(&missing, &mut |end, track| {
            cache::store(&path(end), &track).and_then(|()| deliver(end, track))
        })
    }

    /// Observations have no pictures, so their windows lack the Context Block's branch.
    fn read(&self, ends: &BTreeSet<Tick>, deliver: Deliver) -> Result<()> {
        let (camera, mut last) = (self.rig.cameras[self.view].unwrap_or_default(), None);
        let readings = read_observations(&self.source.path)?.into_iter().filter_map(|(time, observation)| {
            let tick = camera.tick(time).filter(|&tick| last.replace(tick) != Some(tick))?;
            Some(Ok((tick, Reading::of(observation))))
        });
        cut_windows(readings, ends, deliver)
    }

    fn watch(&self, ends: &BTreeSet<Tick>, deliver: Deliver) -> Result<()> {
        let recording = self.settings.recording(&self.source.path)?;
        let mut perception = Perception::new(self.model.clone(), self.rig.with_views([self.view]))?;
        perception.expect_recording();
        let mut read = |tick: Tick, shot: &DecodedFrame| {
            in_file(&self.source.path, || {
                let picture = self.rig.left_hand_picture(self.view, &shot.frame()?)?;
                let mut readings = perception.read(&[(self.view, (tick, picture))].into_iter().collect())?;
                Ok(readings[self.view].take().map_or(Reading::Dark, |(_, reading)| reading))
            })
        };
        if let Some(shot) = recording.still() {
            let reading = read(Tick(0), shot)?;
            return ends.iter().try_for_each(|&end| {
                let ticks =
                    (end.back(Track::SPAN - 1).0..=end.0).map(|tick| Ok((Tick(tick), reading.clone())));
                cut_windows(ticks, &BTreeSet::from([end]), deliver)
            });
        }

        // The encoder's features equal those of a whole run once it has seen its history.
        let history = self.model.encoder().map_or(0, |encoder| encoder.config().history() + Track::HOLD);
        let reach = Track::SPAN - 1 + history.max(MIN_LEAD_IN);
        let (camera, wanted) = (self.rig.cameras[self.view].unwrap_or_default(), ends.clone());
        let shots = recording.ticks_among(camera, move |tick| {
            wanted.range(tick..).next().is_some_and(|end| end.back(reach) <= tick)
        });
        let readings = shots.map(|shot| {
            let shot = shot?;
            let tick = camera.tick(shot.time).unwrap_or_default();
            Ok((tick, read(tick, &shot)?))
        });
        cut_windows(readings, ends, deliver)
    }
}

/// Delivers each window as soon as it is complete, and reads no further than the last.
fn cut_windows(
    mut readings: impl Iterator<Item = Result<(Tick, Reading)>>,
    ends: &BTreeSet<Tick>,
    deliver: Deliver,
) -> Result<()> {
    let (mut track, mut reached) = (Track::default(), None);
    for &end in ends {
        while reached < Some(end) {
            let Some((tick, reading)) = readings.next().transpose()? else { break };
            track.push(tick, reading);
            track.forget_before(end);
            reached = Some(tick);
        }
        deliver(end, track.until(end))?;
    }
    Ok(())
}
