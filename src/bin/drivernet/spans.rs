//! `run`'s table for people: spans of one state with what happened in each, and then a summary.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use drivernet::activity::Activity;
use drivernet::alerts::{Advice, Alert, Engagement, RoadChecks};
use drivernet::perception::{Behaviour, Cue};
use drivernet::{Decision, Reason, State};

use crate::output::{Output, list};

#[derive(Default)]
pub struct Spans {
    current: Option<Span>,
    /// Ready, not ready and unknown.
    ticks: [u32; 3],
    never_seen: Option<Vec<Cue>>,
    alerts: Vec<Alert>,
    advice: Option<Advice>,
    behaviours: Vec<Behaviour>,
}

struct Span {
    start: Duration,
    end: Duration,
    state: State,
    total_readiness: f64,
    ticks: u32,
    reasons: Vec<Reason>,
    activities: BTreeMap<Option<Activity>, u32>,
}

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.ticks == [0; 3]
    }

    pub fn add(&mut self, decision: &Decision, output: &mut Output) -> Result<()> {
        if self.is_empty() {
            output.text(&format!(
                "{:>8} {:>8}  {:<9}  {:>9}  {:<13}  reasons",
                "from", "to", "state", "readiness", "activity"
            ))?;
        }
        let started = decision.behaviours.iter().filter(|behaviour| !self.behaviours.contains(behaviour));
        let raised = decision.alerts.iter().filter(|alert| !self.alerts.contains(alert));
        let advised = decision.advice.filter(|_| decision.advice != self.advice);
        let events: Vec<_> = started
            .map(|behaviour| format!("behaviour: {behaviour}"))
            .chain(raised.map(|alert| format!("alert: {alert}")))
            .chain(advised.map(|advice| format!("take-over request: {advice}")))
            .chain(decision.road_check.then(|| "road check".into()))
            .collect();
        (self.alerts, self.advice, self.behaviours) =
            (decision.alerts.clone(), decision.advice, decision.behaviours.clone());
        // An event ends a span, so that a live camera's alert is shown at once and in its place.
        if let Some(span) = self.current.take_if(|span| span.state != decision.state || !events.is_empty()) {
            span.write(output)?;
        }
        let Decision { time, state, .. } = *decision;
        events.iter().try_for_each(|event| output.text(&format!("{:>8} {:>8}  {event}", clock(time), "")))?;

        let span = self.current.get_or_insert(Span {
            start: time,
            end: time,
            state,
            total_readiness: 0.0,
            ticks: 0,
            reasons: Vec::new(),
            activities: BTreeMap::new(),
        });
        (span.end, span.ticks) = (time, span.ticks + 1);
        span.total_readiness += f64::from(decision.readiness.unwrap_or_default());
        *span.activities.entry(decision.activity).or_default() += 1;
        for reason in &decision.reasons {
            span.reasons.extend((!span.reasons.contains(reason)).then_some(*reason));
        }
        self.ticks[state as usize] += 1;
        self.never_seen
            .get_or_insert_with(|| decision.unseen.clone())
            .retain(|cue| decision.unseen.contains(cue));
        Ok(())
    }

    pub fn finish(self, road_checks: &RoadChecks, output: &mut Output) -> Result<()> {
        let Some(span) = self.current else { return Ok(()) };
        span.write(output)?;
        let total: u32 = self.ticks.iter().sum();
        let shares = [State::Ready, State::NotReady, State::Unknown].map(|state| {
            format!("{:.0} % {state}", 100.0 * f64::from(self.ticks[state as usize]) / f64::from(total))
        });
        output.text(&format!("\n{total} decision{}: {}", if total == 1 { "" } else { "s" }, list(shares)))?;
        engagements(road_checks).try_for_each(|text| output.text(&text))?;
        self.never_seen
            .filter(|cues| !cues.is_empty())
            .map_or(Ok(()), |cues| output.text(&format!("never seen: {}", list(cues))))
    }
}

/// The paper's Table 2, for each activity that lasted a second.
pub fn engagements(road_checks: &RoadChecks) -> impl Iterator<Item = String> {
    let lasting = road_checks.by_activity().iter().filter(|(_, engagement)| engagement.time.as_secs() > 0);
    lasting.map(|(activity, engagement @ Engagement { time, checks })| match engagement.period() {
        Some(period) => format!(
            "{activity}: {}, with a road check every {} ({checks} in all)",
            clock(*time),
            clock(period)
        ),
        None => format!("{activity}: {}, with no road check", clock(*time)),
    })
}

fn clock(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64())
}

impl Span {
    fn write(&self, output: &mut Output) -> Result<()> {
        let readiness = if self.state == State::Unknown {
            "-".into()
        } else {
            format!("{:.2}", self.total_readiness / f64::from(self.ticks))
        };
        let commonest =
            self.activities.iter().max_by_key(|&(_, ticks)| ticks).and_then(|(activity, _)| *activity);
        let activity = commonest.map_or("-".into(), |activity| activity.to_string());
        let (start, end, state) = (clock(self.start), clock(self.end), self.state);
        output.text(
            format!(
                "{start:>8} {end:>8}  {state:<9}  {readiness:>9}  {activity:<13}  {}",
                list(&self.reasons)
            )
            .trim_end(),
        )
    }
}
