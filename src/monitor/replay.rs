//! What a monitor would have believed and decided at the end of one stored window.

use super::{Decision, scorer};
use crate::driver::{DriverFilter, Inference};
use crate::window::Window;
use crate::{Config, Model, Result, Signals};

/// The filter after every tick of a window, and whether that can be scored.
fn replayed(window: &Window, config: Config) -> (DriverFilter, bool) {
    let (mut filter, mut can_be_scored) =
        (DriverFilter::new(window.rig.with_views(window.tracks.views()), config), false);
    for (tick, readings) in window.readings() {
        can_be_scored = filter.observe(tick, readings, Signals::default()).visibility.can_be_scored;
    }
    (filter, can_be_scored)
}

pub(crate) fn can_be_scored(window: &Window) -> bool {
    replayed(window, Config::DEFAULT).1
}

pub(crate) fn decide(model: &Model, window: &Window, config: Config) -> Result<Decision> {
    let (mut filter, can_be_scored) = replayed(window, config);
    let inference = if can_be_scored { scorer::score(model, window)? } else { Inference::default() };
    Ok(Decision::new(window.end, filter.conclude(inference).clone(), &config))
}
