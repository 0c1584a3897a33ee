//! Following one belief through time, and joining its spells into events.

use std::time::Duration;

use super::{Event, EventKind};
use crate::camera::Tick;
use crate::driver::Belief;

/// Nothing is taken to have gone on unseen for longer.
const LONGEST_WAIT_S: f32 = 10.0;

/// An unbroken stretch in which a belief holds.
#[derive(Clone, Copy, Debug)]
struct Spell {
    /// When the belief says that it began, and when it began to count.
    origin: Tick,
    start: Tick,
    end: Tick,
    is_raised: bool,
    is_waiting: bool,
}

/// The sum of some ticks' confidences, and how many they are.
#[derive(Clone, Copy, Debug, Default)]
struct Confidences(f64, u64);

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
    ///
    /// While the driver `is_hidden` a spell waits. It goes on only if it is soon seen to hold still.
    pub(super) fn follow(
        &mut self,
        now: Tick,
        belief: Belief<bool>,
        counts: bool,
        is_hidden: bool,
    ) -> Belief<bool> {
        let unheld = Belief { value: belief.value.map(|_| false), ..belief };
        let held =
            belief.true_for().filter(|_| counts).map(|held_s| (10.0 * held_s).round().max(1.0) as usize);
        // A belief outlasts its evidence by a moment, in which its length stands still.
        let origin = now.next().back(held.unwrap_or(1)).min(self.spell.map_or(now, |spell| spell.origin));
        let reach = Tick(origin.0.saturating_add(held.unwrap_or(0) as u64));
        let is_seen_to_hold = reach > now && belief.age_s == 0.0;
        let is_waiting = is_hidden || (self.spell.is_some_and(|spell| spell.is_waiting) && !is_seen_to_hold);
        match &mut self.spell {
            Some(spell) if held.is_some() && is_waiting && now.seconds_since(spell.end) < LONGEST_WAIT_S => {
                spell.is_waiting = true;
                return unheld;
            }
            _ if held.is_none() || is_waiting => {
                self.counts_from = if counts && !is_waiting { self.counts_from } else { now.next() };
                (self.spell, self.pending) = (None, Confidences::default());
                return unheld;
            }
            _ => {}
        }

        let start = origin.max(self.counts_from).min(now);
        let end = reach.clamp(start.next(), now.next());
        if end > now {
            let ticks = self.spell.map_or(1, |spell| end.0.saturating_sub(spell.end.0));
            self.pending = Confidences(self.pending.0 + f64::from(belief.confidence), self.pending.1 + ticks);
        }
        let is_raised = self.spell.is_some_and(|spell| spell.is_raised);
        self.spell = Some(Spell { origin, start, end, is_raised, is_waiting: false });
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
            let mean = self.of_event.0 / self.of_event.1.max(1) as f64;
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
