//! The moments when control changes hands.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::{Route, Trigger};

const MIN_ROWS: usize = 10;
const DEBOUNCE_S: f64 = 1.0;
/// The shortest episode that counts: manual, then assisted.
const MIN_EPISODE_S: [f64; 2] = [1.0, 2.0];
const MIN_GAP_S: f64 = 2.0;

/// Which way control goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Transition {
    /// From the driver to the automation. BATON's tables call it an activation.
    Handover,
    /// From the automation to the driver, whichever of them wanted it.
    Takeover,
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["handover", "takeover"][*self as usize])
    }
}

/// A change of control.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    /// Of the first row after it, on the route's clock.
    pub time_s: f64,
    /// Which way.
    pub transition: Transition,
    /// How much of the route lies before it, and how much after.
    pub context_s: [f64; 2],
    /// What set a takeover off; `None` for a handover.
    pub trigger: Option<Trigger>,
}

/// Each run of equal values.
pub(super) fn runs(states: &[bool]) -> Vec<(bool, Range<usize>)> {
    let mut end = 0;
    let run = |run: &[bool]| {
        end += run.len();
        (run[0], end - run.len()..end)
    };
    states.chunk_by(|a, b| a == b).map(run).collect()
}

impl Route {
    /// Its handovers and takeovers in order, without flickers, short episodes and quick repeats.
    pub fn events(&self) -> Vec<Event> {
        let (start, end) = self.span();
        let event = |(time_s, transition)| Event {
            time_s,
            transition,
            context_s: [time_s - start, end - time_s],
            trigger: (transition == Transition::Takeover).then(|| Trigger::of(self, time_s)),
        };
        changes(&self.series[0].times, self.assisted_rows()).into_iter().map(event).collect()
    }
}

/// BATON counts rows at an assumed 100 Hz. A log at another rate is counted at its own.
fn rows_per_second(times: &[f64]) -> f64 {
    let mut steps: Vec<_> =
        times.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect();
    steps.sort_by(f64::total_cmp);
    let rate = steps.get(steps.len() / 2).map_or(100.0, |step| step.recip());
    [100.0, 50.0, 20.0, 10.0].into_iter().find(|usual| (rate / usual - 1.0).abs() < 0.15).unwrap_or(rate)
}

fn changes(times: &[f64], mut assisted: Vec<bool>) -> Vec<(f64, Transition)> {
    if times.len() < MIN_ROWS {
        return Vec::new();
    }
    let rate = rows_per_second(times);
    let seconds = |rows: &Range<usize>| rows.len() as f64 / rate;
    for (_, rows) in runs(&assisted) {
        if seconds(&rows) < DEBOUNCE_S && rows.start > 0 && rows.end < times.len() {
            let before = assisted[rows.start - 1];
            assisted[rows].fill(before);
        }
    }

    let mut episodes = runs(&assisted);
    episodes.retain(|(state, rows)| seconds(rows) >= MIN_EPISODE_S[usize::from(*state)]);
    episodes.dedup_by_key(|(state, _)| *state);

    let mut kept: Vec<(f64, Transition)> = Vec::new();
    for (assisted, rows) in episodes.iter().skip(1) {
        let (time_s, transition) =
            (times[rows.start], if *assisted { Transition::Handover } else { Transition::Takeover });
        let last = kept.iter().rfind(|(_, own)| *own == transition);
        if last.is_none_or(|(last_s, _)| time_s - last_s >= MIN_GAP_S) {
            kept.push((time_s, transition));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tenths of a second in each state, manual first.
    fn times_of_events(lengths: &[usize]) -> Vec<f64> {
        let states = lengths
            .iter()
            .enumerate()
            .flat_map(|(index, &len)| vec![index % 2 == 1; len])
            .collect::<Vec<_>>();
        let times: Vec<_> = (0..states.len()).map(|row| row as f64 / 10.0).collect();
        changes(&times, states).iter().map(|&(time_s, _)| time_s).collect()
    }

    #[test]
    fn flickers_and_short_episodes_are_no_events() {
        assert_eq!(times_of_events(&[30, 20, 10]), [3.0, 5.0]);
        assert!(times_of_events(&[30, 19, 30]).is_empty());
        assert_eq!(times_of_events(&[30, 30, 9, 30]), [3.0]);
        assert_eq!(times_of_events(&[30, 5, 5, 5, 5, 30]), [5.0]);
        assert!(times_of_events(&[9, 30, 9]).is_empty());
    }
}
