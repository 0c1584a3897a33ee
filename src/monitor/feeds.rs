//! Running the two-feed recogniser on a monitor's pictures.

use candle_core::Tensor;

use crate::activity::{Activity, Feed, TwoFeed};
use crate::camera::{Pictures, Tick};
use crate::frame::Picture;
use crate::kernels::exclusively;
use crate::model::Role;
use crate::window::{Track, Window};
use crate::{Model, Result, Rig};

/// The ticks that an answer stands for: about one of the paper's clips.
const EVERY: usize = 5;

/// The pictures of the recogniser's next clips.
#[derive(Default)]
pub(super) struct Feeds {
    /// For each feed, its camera's latest upright pictures, with their times.
    recent: [Vec<(f64, Picture)>; 2],
    /// The latest scores, and when they were worked out.
    scored: Option<(Tick, Vec<f32>)>,
}

/// The model's, if it has one and the rig has both of its cameras.
pub(super) fn recogniser<'a>(model: &'a Model, rig: &Rig) -> Option<&'a TwoFeed> {
    model.network(Role::TwoFeed).filter(|_| Feed::ALL.iter().all(|feed| rig.cameras[feed.view()].is_some()))
}

impl Feeds {
    pub(super) fn push(&mut self, network: &TwoFeed, rig: &Rig, now: Tick, mut pictures: Pictures) {
        let oldest_s = now.back(Track::HOLD).time().as_secs_f64() - Feed::FRAMES as f64 / network.rate();
        for (feed, recent) in Feed::ALL.into_iter().zip(&mut self.recent) {
            recent.retain(|&(taken_s, _)| taken_s >= oldest_s);
            // It learnt from pictures as they were taken, and not mirrored to one side.
            recent.extend(pictures[feed.view()].take().map(|(taken, picture)| {
                (taken.time().as_secs_f64(), if rig.is_mirrored() { picture.mirrored() } else { picture })
            }));
        }
    }

    /// The activity at the window's end. `None` if it is unsure, or one of its cameras shows nothing.
    pub(super) fn recognise(
        &mut self,
        network: &TwoFeed,
        window: &Window,
    ) -> Result<Option<(Activity, f32)>> {
        if self.scored.as_ref().is_none_or(|&(tick, _)| tick <= window.end.back(EVERY)) {
            self.scored = None;
            let [head, hands] = Feed::ALL.map(|feed| self.clip(network, feed, window));
            if let Some((head, hands)) = head?.zip(hands?) {
                self.scored = Some((
                    window.end,
                    exclusively(head.device(), || -> Result<_> {
                        Ok(network.scores(&head, &hands)?.get(0)?.to_vec1()?)
                    })?,
                ));
            }
        }
        Ok(self.scored.as_ref().and_then(|(_, scores)| Activity::likely(scores)))
    }

    fn clip(&self, network: &TwoFeed, feed: Feed, window: &Window) -> Result<Option<Tensor>> {
        let is_live = window.tracks[feed.view()].as_ref().is_some_and(|track| track.at(window.end).is_some());
        let (end_s, face) = (window.end.time().as_secs_f64(), window.last_face(feed.view()));
        let pictures = Feed::clip(&self.recent[feed as usize], end_s, Feed::FRAMES, network.rate());
        let Some(pictures) = pictures.filter(|_| is_live) else { return Ok(None) };
        let frames = pictures.into_iter().map(|picture| network.prepare(&feed.crop(picture, face)));
        Ok(Some(Tensor::cat(&frames.collect::<Result<Vec<_>>>()?, 1)?))
    }
}
