//! Following one belief through time, and joining its spells into events.

use std::time::Duration;

use super::{Event, EventKind};
use crate::camera::Tick;
use crate::driver::Belief;

/// An unbroken stretch in which a belief holds.
#[derive(Clone, Copy, Debug)]
struct Spell {
    /// When the belief says that it began, and when it began to count.
    origin: Tick,
    start: Tick,
    end: Tick,
    is_raised: bool,
}

/// The sum of some ticks' confidences, and how many they are.
#[derive(Clone, Copy, Debug, Default)]
struct Confidences(f64, u32);

/// The episodes of one belief. A spell counts once it is raised, and those that come close together are one event.
#[derive(Clone, Debug, Default)]
pub(super) struct Episodes {
    spell: Option<Spell>,
    /// No spell reaches back before this.
    counts_from: Tick,
    open: Option<Event>,
    last_end: Duration,
    of_event: Confidences,
    /// Of the part of the spell that is not yet in the event.
    pending: Confidences,
}

impl Episodes {
    /// Takes the belief at a tick, and whether it `counts` there. Returns it without what did not count.
    pub(super) fn follow(&mut self, now: Tick, belief: Belief<bool>, counts: bool) -> Belief<bool> {
        self.counts_from = if counts { self.counts_from } else { now.next() };
        let Some(held_s) = belief.true_for().filter(|_| counts) else {
            (self.spell, self.pending) = (None, Confidences::default());
            return Belief { value: belief.value.map(|_| false), ..belief };
        };
        // A belief outlasts its evidence by a moment, in which its length stands still.
        let held = (10.0 * held_s).round().max(1.0) as usize;
        let origin = now.next().back(held).min(self.spell.map_or(now, |spell| spell.origin));
        let start = origin.max(self.counts_from).min(now);
        let end = Tick(origin.0.saturating_add(held as u64)).clamp(start.next(), now.next());
        if end > now {
            self.pending = Confidences(self.pending.0 + f64::from(belief.confidence), self.pending.1 + 1);
        }
        self.spell =
            Some(Spell { origin, start, end, is_raised: self.spell.is_some_and(|old| old.is_raised) });
        Belief { held_s: end.seconds_since(start), ..belief }
    }

    /// The spell is an event of this kind, or more of the open one, which takes the graver kind of the two.
    pub(super) fn raise(&mut self, now: Tick, kind: EventKind, speed_kmh: Option<f32>) {
        let Some(spell) = &mut self.spell else { return };
        spell.is_raised = true;
        let (start, end) = (spell.start.time().max(self.last_end), spell.end.time());
        let event = self.open.get_or_insert(Event {
            kind,
            start,
            end,
            raised: now.time(),
            confidence: 0.0,
            speed_kmh,
        });
        event.kind = event.kind.min(kind);
    }

    /// The open event began as early as this, unless the one before it had not ended by then.
    pub(super) fn date_from(&mut self, start: Duration) {
        self.open.iter_mut().for_each(|event| event.start = event.start.min(start.max(self.last_end)));
    }

    /// Ends the tick. Returns the open event if nothing has followed it within `join`.
    pub(super) fn settle(&mut self, now: Tick, join: Duration) -> Option<Event> {
        let event = self.open.as_mut()?;
        if let Some(spell) = self.spell.filter(|spell| spell.is_raised) {
            let Confidences(sum, count) = std::mem::take(&mut self.pending);
            self.of_event = Confidences(self.of_event.0 + sum, self.of_event.1 + count);
            let mean = self.of_event.0 / f64::from(self.of_event.1.max(1));
            (event.end, event.confidence) =
                (event.end.max(spell.end.time()), (100.0 * mean).round() as f32 / 100.0);
            return None;
        }
        let next = self.spell.map_or(now, |spell| spell.start).time();
        if next > event.end.saturating_add(join) { self.close() } else { None }
    }

    pub(super) fn close(&mut self) -> Option<Event> {
        self.of_event = Confidences::default();
        self.open.take().inspect(|event| self.last_end = event.end)
    }

    pub(super) fn open(&self) -> Option<&Event> {
        self.open.as_ref()
    }

    /// When the spell began, if there is one.
    pub(super) fn spell_start(&self) -> Option<Duration> {
        self.spell.map(|spell| spell.start.time())
    }
}
