//! `run`'s table for people: spans of one state, and then a summary.

use std::time::Duration;

use anyhow::Result;
use drivernet::perception::Cue;
use drivernet::{Decision, Reason, State};

use crate::output::{Output, list};

#[derive(Default)]
pub struct Spans {
    current: Option<Span>,
    /// Ready, not ready and unknown.
    ticks: [u32; 3],
    never_seen: Option<Vec<Cue>>,
}

struct Span {
    start: Duration,
    end: Duration,
    state: State,
    total_readiness: f64,
    ticks: u32,
    reasons: Vec<Reason>,
}

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.ticks == [0; 3]
    }

    pub fn add(&mut self, decision: &Decision, output: &mut Output) -> Result<()> {
        if self.is_empty() {
            output
                .text(&format!("{:>8} {:>8}  {:<9}  {:>9}  reasons", "from", "to", "state", "readiness"))?;
        }
        if let Some(span) = self.current.take_if(|span| span.state != decision.state) {
            span.write(output)?;
        }
        let Decision { time, state, .. } = *decision;
        let span = self.current.get_or_insert(Span {
            start: time,
            end: time,
            state,
            total_readiness: 0.0,
            ticks: 0,
            reasons: Vec::new(),
        });
        (span.end, span.ticks) = (time, span.ticks + 1);
        span.total_readiness += f64::from(decision.readiness.unwrap_or_default());
        for reason in &decision.reasons {
            span.reasons.extend((!span.reasons.contains(reason)).then_some(*reason));
        }
        self.ticks[state as usize] += 1;
        self.never_seen
            .get_or_insert_with(|| decision.unseen.clone())
            .retain(|cue| decision.unseen.contains(cue));
        Ok(())
    }

    pub fn finish(self, output: &mut Output) -> Result<()> {
        let Some(span) = self.current else { return Ok(()) };
        span.write(output)?;
        let total: u32 = self.ticks.iter().sum();
        let shares = [State::Ready, State::NotReady, State::Unknown].map(|state| {
            format!("{:.0} % {state}", 100.0 * f64::from(self.ticks[state as usize]) / f64::from(total))
        });
        output.text(&format!("\n{total} decision{}: {}", if total == 1 { "" } else { "s" }, list(shares)))?;
        self.never_seen
            .filter(|cues| !cues.is_empty())
            .map_or(Ok(()), |cues| output.text(&format!("never seen: {}", list(cues))))
    }
}

impl Span {
    fn write(&self, output: &mut Output) -> Result<()> {
        let readiness = if self.state == State::Unknown {
            "-".into()
        } else {
            format!("{:.2}", self.total_readiness / f64::from(self.ticks))
        };
        let [start, end] = [self.start, self.end].map(|time| format!("{:.1} s", time.as_secs_f64()));
        output.text(
            format!("{start:>8} {end:>8}  {:<9}  {readiness:>9}  {}", self.state, list(&self.reasons))
                .trim_end(),
        )
    }
}
