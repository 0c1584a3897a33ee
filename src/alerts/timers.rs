//! Measuring how long something has gone on, from evidence that comes at any rate.

use std::collections::VecDeque;
use std::time::Duration;

/// One unbroken stretch of something.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spell {
    since: Option<Duration>,
    lapsed_since: Option<Duration>,
}

impl Spell {
    /// It ends once it has been seen not to hold for `grace`. Not knowing changes nothing.
    pub(super) fn observe(&mut self, time: Duration, holds: Option<bool>, grace: Duration) {
        self.lapsed_since = self.lapsed_since.or(Some(time).filter(|_| holds == Some(false)));
        if self.lapsed_since.is_some_and(|lapsed| time - lapsed >= grace) {
            self.since = None;
        }
        self.lapsed_since.take_if(|_| holds != Some(false));
        self.since = self.since.or(Some(time).filter(|_| holds == Some(true)));
    }

    pub(super) fn length(&self, time: Duration) -> Option<Duration> {
        self.since.map(|since| time - since)
    }
}

/// The stretches of something within the last half minute.
#[derive(Clone, Debug, Default)]
pub(super) struct Accumulated(VecDeque<(Duration, Option<Duration>)>);

impl Accumulated {
    const WINDOW: Duration = Duration::from_secs(30);

    pub(super) fn observe(&mut self, time: Duration, holds: bool) {
        match (self.0.back_mut(), holds) {
            (Some((_, end @ None)), false) => *end = Some(time),
            (None | Some((_, Some(_))), true) => self.0.push_back((time, None)),
            _ => {}
        }
        while self.0.pop_front_if(|(_, end)| end.is_some_and(|end| time - end > Self::WINDOW)).is_some() {}
    }

    pub(super) fn total(&self, time: Duration) -> Duration {
        let from = time.saturating_sub(Self::WINDOW);
        self.0.iter().map(|&(start, end)| end.unwrap_or(time).saturating_sub(start.max(from))).sum()
    }
}
