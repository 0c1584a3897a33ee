//! What the large model makes of the driver. A look takes longer than a tick, so its scores come later.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Behaviour;
use super::behaviours::{CLOSE, Framing, best_due, crop};
use super::round::Round;
use super::scene::Scene;
use crate::camera::Tick;
use crate::{Error, Model, Result};

/// A described thing may be in the lap or on the head.
const WIDE: Framing = Framing { side: 6.0, below_face: 1.2 };
/// A look's scores are due this long after its picture.
const DELAY_S: f32 = 0.5;
/// Ticks that come more than twice as fast as a camera gives them are from a recording, and so can wait.
const HURRIED: Duration = Duration::from_millis(250);
/// Scores of an older picture are dropped.
const STALE_S: f32 = 3.0;

/// The large model's scores for one picture, each from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecondOpinion {
    /// Over a half, a behaviour was seen.
    pub behaviours: BTreeMap<Behaviour, f32>,
    /// Over a half, the driver looks more attentive than distracted.
    pub attention: f32,
}

/// Whether a tick may wait for a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// There is no later tick, so the scores come at once.
    Still,
    /// The scores come at the same tick on every run.
    Recording,
    /// The look is in the background. Scores that are late come with a later tick.
    Live,
}

/// A look that is under way, or whose scores are not yet due.
#[derive(Clone, Debug)]
pub(super) struct Look {
    tick: Tick,
    started: Instant,
    scores: Arc<OnceLock<Result<SecondOpinion, String>>>,
}

impl Look {
    /// `None` if they are not due, or not to be waited for.
    fn scores_at(&self, now: Tick, pace: Pace) -> Option<Result<SecondOpinion>> {
        if pace != Pace::Still && now.seconds_since(self.tick) < DELAY_S - 1e-3 {
            return None;
        }
        let scores = if self.started.elapsed() < HURRIED { self.scores.wait() } else { self.scores.get()? };
        Some(scores.clone().map_err(Error::Invalid))
    }
}

pub(super) fn consult(&mut Round { model, .. }: &mut Round, scenes: &mut [Scene]) -> Result<()> {
    if model.siglip().is_none() {
        return Ok(());
    }
    scenes.iter_mut().try_for_each(collect)?;
    let is_busy = scenes.iter().any(|scene| scene.memory.look.is_some());
    let best =
        best_due(scenes, |memory| memory.consulted, |settings| settings.large_every_s).filter(|_| !is_busy);
    let Some(scene) = scenes.iter_mut().find(|scene| Some(scene.view) == best) else { return Ok(()) };
    (scene.memory.look, scene.memory.consulted) = (start(model, scene)?, Some(scene.tick));
    collect(scene)
}

fn start(model: &Model, scene: &Scene) -> Result<Option<Look>> {
    let (Some(large), Some(close), Some(wide)) = (model.siglip(), crop(scene, CLOSE), crop(scene, WIDE))
    else {
        return Ok(None);
    };
    let look = Look { tick: scene.tick, started: Instant::now(), scores: Arc::default() };
    let (own, picture, described, scores) =
        (large.clone(), scene.picture.clone(), scene.config.described, look.scores.clone());
    // Landmarks show a yawn better, and at every tick.
    let needs_yawns = scene.seen.mouth_opening.is_none();
    let work = move || {
        let mut found = own.judge(&picture, [close, wide], &described).map_err(|error| error.to_string());
        if let Ok(found) = &mut found {
            found.behaviours.retain(|&behaviour, score| {
                score.is_finite() && (needs_yawns || behaviour != Behaviour::Yawning)
            });
        }
        scores.get_or_init(|| found);
    };
    if scene.pace == Pace::Live {
        large.background()?.spawn(work);
    } else {
        work();
    }
    Ok(Some(look))
}

fn collect(scene: &mut Scene) -> Result<()> {
    let Some(look) = &scene.memory.look else { return Ok(()) };
    let Some(scores) = look.scores_at(scene.tick, scene.pace) else { return Ok(()) };
    let is_fresh = scene.tick.seconds_since(look.tick) <= STALE_S;
    scene.memory.look = None;
    scene.seen.second_opinion = Some(scores?).filter(|opinion| is_fresh && opinion.attention.is_finite());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_live_tick_never_waits_and_a_hurried_one_gets_its_scores_when_they_are_due() {
        let scores = SecondOpinion { behaviours: [(Behaviour::Smoking, 0.9)].into(), attention: 0.5 };
        let begun = |started| Look { tick: Tick(10), started, scores: Arc::default() };

        let live = begun(Instant::now() - 2 * HURRIED);
        assert!(live.scores_at(Tick(15), Pace::Live).is_none());
        live.scores.get_or_init(|| Ok(scores.clone()));
        assert!(live.scores_at(Tick(14), Pace::Live).is_none());
        assert_eq!(live.scores_at(Tick(16), Pace::Live).unwrap().unwrap(), scores);

        let hurried = begun(Instant::now() + Duration::from_secs(3600));
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| hurried.scores_at(Tick(15), Pace::Live));
            hurried.scores.get_or_init(|| Ok(scores.clone()));
            assert_eq!(waiting.join().unwrap().unwrap().unwrap(), scores);
        });
    }
}
