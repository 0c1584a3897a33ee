//! The tasks, and the labelled windows of each.

use std::fmt;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::events::runs;
use super::series::interpolate;
use super::window::{RATE, SECONDS};
use super::{Channel, Route, Transition};
use crate::{Error, Result};

pub(super) const STEP_S: f64 = 0.5;
pub(super) const NEGATIVE_STEP_S: f64 = 2.0;
/// No negative ends this near to an event's horizon.
const MARGIN_S: f64 = 2.0;
const NEGATIVES_PER_POSITIVE: usize = 15;
const MAX_NEGATIVES: usize = 1000;
/// An anticipation ends this long before the driver's first touch of a control, which is looked
/// for from 3 s before the event.
const BUFFER_S: f64 = 1.0;
const ONSET_SEARCH_S: f64 = 3.0;

/// What is predicted from five seconds of signals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Task 1: which of seven things the car is doing.
    Action,
    /// Task 2: whether the driver is about to engage the automation.
    Handover,
    /// Task 3-D: whether they are about to take over.
    #[default]
    Takeover,
    /// Task 3-A: the same, before they have touched a pedal or the wheel.
    Anticipation,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["action", "handover", "takeover", "anticipation"][*self as usize])
    }
}

impl Task {
    pub(super) fn classes(self) -> usize {
        if self == Self::Action { super::Action::ALL.len() } else { 2 }
    }

    /// Whether the task asks anything of a window that ends in this state.
    pub fn applies(self, assisted: bool) -> bool {
        self == Self::Action || assisted == (self != Self::Handover)
    }
}

/// A task and its settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Protocol {
    /// What is predicted.
    pub task: Task,
    /// How far ahead, in seconds. BATON has 1, 3 and 5.
    pub horizon_s: u8,
    /// Whether the signals that give the label away are withheld.
    pub leak_safe: bool,
}

impl Default for Protocol {
    fn default() -> Self {
        Self { task: Task::default(), horizon_s: 3, leak_safe: true }
    }
}

/// A labelled window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// It starts five seconds before this.
    pub end_s: f64,
    /// The index of an [`Action`](super::Action), or 1 if an event follows.
    pub class: usize,
    /// When that event is.
    pub event_s: Option<f64>,
}

/// From `first`, in steps, while under `end`. Steps are multiplied out, so that no error adds up.
pub(super) fn steps(first: f64, end: f64, step: f64) -> impl Iterator<Item = f64> {
    (0u32..).map(move |index| first + f64::from(index) * step).take_while(move |&time| time < end - 1e-6)
}

impl Protocol {
    pub(super) fn check(&self) -> Result<()> {
        let wrong =
            || Error::Invalid(format!("the horizon is {} s, and must be from 1 to 30", self.horizon_s));
        (1..=30).contains(&self.horizon_s).then_some(()).ok_or_else(wrong)
    }

    /// The channels that a model may read.
    pub fn channels(self) -> impl Iterator<Item = Channel> {
        let withheld = move |channel: Channel| match self.task {
            Task::Action => channel.is_in_action_rules(),
            Task::Handover | Task::Takeover => channel.is_automation(),
            Task::Anticipation => channel.is_automation() || channel.is_override(),
        };
        Channel::all().filter(move |&channel| !(self.leak_safe && withheld(channel)))
    }

    /// A route's labelled windows, in order of time.
    pub fn samples(&self, route: &Route) -> Vec<Sample> {
        let mut samples =
            if self.task == Task::Action { action_samples(route) } else { self.transition_samples(route) };
        samples.sort_by(|a, b| a.end_s.total_cmp(&b.end_s));
        samples
    }

    fn transition_samples(&self, route: &Route) -> Vec<Sample> {
        let (horizon, (start, end)) = (f64::from(self.horizon_s), route.span());
        let wanted = if self.task == Task::Handover { Transition::Handover } else { Transition::Takeover };
        let events: Vec<_> = route
            .events()
            .iter()
            .filter(|event| event.transition == wanted)
            .map(|event| event.time_s)
            .collect();
        if end - start < SECONDS + horizon + 1.0 {
            return Vec::new();
        }

        let positives = events.iter().flat_map(|&event| {
            let onset = first_touch(route, event).filter(|_| self.task == Task::Anticipation);
            steps((start + SECONDS).max(event - horizon), event, STEP_S)
                .filter(move |&end_s| {
                    self.task.applies(route.is_assisted_at(end_s))
                        && onset.is_none_or(|onset| end_s <= onset - BUFFER_S + 1e-6)
                })
                .map(move |end_s| Sample { end_s, class: 1, event_s: Some(event) })
        });

        let times = &route.series[0].times;
        let stretches =
            runs(&route.assisted_rows()).into_iter().filter(|&(assisted, _)| self.task.applies(assisted));
        let is_clear = |end_s: &f64| {
            let next = events.partition_point(|&event| event < end_s - MARGIN_S);
            events.get(next).is_none_or(|&event| event > end_s + horizon + MARGIN_S)
        };
        let mut negatives: Vec<_> = stretches
            .flat_map(|(_, rows)| {
                steps(times[rows.start] + SECONDS, times[rows.end - 1] - horizon, NEGATIVE_STEP_S)
            })
            .filter(is_clear)
            .map(|end_s| Sample { end_s, class: 0, event_s: None })
            .collect();
        negatives.shuffle(&mut ChaCha8Rng::seed_from_u64(42));
        negatives.truncate(
            (NEGATIVES_PER_POSITIVE * 2 * usize::from(self.horizon_s) * events.len()).min(MAX_NEGATIVES),
        );
        positives.chain(negatives).collect()
    }
}

fn first_touch(route: &Route, event: f64) -> Option<f64> {
    let presses = Channel::PRESSES.map(|channel| route.channel(channel));
    let first = route.span().0 + ((event - ONSET_SEARCH_S - route.span().0).max(0.0) * RATE).round() / RATE;
    steps(first, event + 2e-6, RATE.recip())
        .find(|&time| presses.iter().flatten().any(|(times, values)| interpolate(times, values, time) >= 0.5))
}

/// Each window has its commonest action, and of those the one met first.
fn action_samples(route: &Route) -> Vec<Sample> {
    let (actions, (start, end)) = (route.actions(), route.span());
    let sample = |end_s: f64| {
        let [first, last] =
            [end_s - SECONDS, end_s].map(|bound| actions.partition_point(|&(time, _)| time < bound - 1e-6));
        let inside = || actions[first..last].iter().map(|&(_, action)| action);
        let commonest =
            inside().rev().max_by_key(|&action| inside().filter(|&other| other == action).count())?;
        Some(Sample { end_s, class: commonest as usize, event_s: None })
    };
    steps(start + SECONDS, end + 2e-6, STEP_S).filter_map(sample).collect()
}
